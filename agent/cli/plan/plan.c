#include "cli/plan/plan.h"

#include <string.h>
#include <sys/mman.h>

#include "base/json.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/pen.h"
#include "cli/plan/print.h"
#include "kernel/hwloc.h"
#include "settings/settings.h"

#define MAX_DEVICES 64

struct arguments {
	const char *topology, *state, *node, *output;
	const char *devices[MAX_DEVICES];
	size_t device_count;
	char *const *files;
	bool json;
};

static void clear_plan(struct cw_plan *plan)
{
	for (size_t i = 0; i < plan->devices.count; i++)
		free((char *)plan->devices.items[i].resource);
	free(plan->devices.items);
	cw_ledger_free(&plan->ledger);
	json_decref(plan->pods);
	json_decref(plan->uids);
	json_decref(plan->notes);
}

static int add_device(struct cw_plan *plan, const char *topology, const char *pair,
		      struct cw_error *error)
{
	struct cw_device *device = &plan->devices.items[plan->devices.count];
	size_t length = strcspn(pair, "=");
	int r;

	if (!pair[length] || !memchr(pair, '/', length))
		return cw_fail(
			error, -EINVAL,
			"--device %s: write RESOURCE=ADDRESS, as in nvidia.com/gpu=0000:3b:00.0",
			pair);
	r = cw_hwloc_device_nodes(topology, pair + length + 1, &device->nodes, error);
	if (r < 0)
		return r;
	device->resource = strndup(pair, length);
	plan->devices.count++;
	return device->resource ? 0 : cw_fail_oom(error);
}

static int set_up(struct cw_plan *plan, const struct arguments *arguments,
		  const struct cw_setting_flags *flags, struct cw_error *error)
{
	CW_AUTO_FREE struct cw_topology *topology = NULL;
	struct cw_settings settings;
	int r;

	*plan = (struct cw_plan){
		.devices.items = calloc(MAX_DEVICES, sizeof(*plan->devices.items)),
		.node = arguments->node,
		.json = arguments->json,
		.colour = cw_wants_colour(stdout),
		.pods = json_object(),
		.uids = json_object(),
		.notes = json_object(),
	};
	if (!plan->devices.items || !plan->pods || !plan->uids || !plan->notes)
		return cw_fail_oom(error);

	r = cw_settings_resolve(flags, NULL, NULL, &settings, error);
	if (r == 0 && arguments->topology && settings.policy.exclusive_cpus_are_isolated)
		r = cw_fail(error, -EINVAL,
			    "--exclusive-cpus isolated means this machine's CPUs, and --topology "
			    "describes another; give a list");
	if (r == 0)
		r = cw_hwloc_load(arguments->topology, &topology, error);
	if (r == 0)
		r = cw_ledger_new(topology, &settings.policy, &plan->ledger, error);
	for (size_t i = 0; r == 0 && i < arguments->device_count; i++)
		r = add_device(plan, arguments->topology, arguments->devices[i], error);
	if (r < 0)
		return r;
	cw_plan_note_settings(plan, &settings);
	if (arguments->topology)
		cw_plan_note_topology(plan, arguments->topology);
	return arguments->state ? cw_plan_restore(plan, arguments->state, error) : 0;
}

static int play(struct cw_plan *plan, const struct cw_manifest *manifest, struct cw_error *error)
{
	int r = 0;

	if (!plan->json)
		cw_plan_print_heading(plan->out, plan->ledger);
	for (size_t i = 0; r == 0 && i < manifest->count; i++) {
		const struct cw_manifest_entry *entry = &manifest->entries[i];

		if (cw_manifest_lists_children(manifest, entry))
			cw_plan_note(plan,
				     "skipped %s %s/%s, because what it made is listed too; to try "
				     "it out, remove its uid",
				     entry->kind, entry->namespace, entry->name);
		else
			r = cw_plan_apply(plan, entry, error);
	}
	if (r < 0 || plan->json)
		return r;
	if (plan->steps)
		fputc('\n', plan->out);
	cw_plan_print_map(plan->out, plan->ledger, plan->pods, plan->colour);
	return 0;
}

static int copy_out(FILE *held, struct cw_error *error)
{
	char block[BUFSIZ];
	size_t size;

	rewind(held);
	while ((size = fread(block, 1, sizeof(block), held)) > 0)
		fwrite(block, 1, size, stdout);
	return ferror(held) ? cw_fail(error, -EIO, "cannot read the plan back: %m") : 0;
}

/*
 * The output is held back until the last pod has been read, so bad input prints none of it. It is
 * held in a file, as open_memstream() drops what it has no memory for and reports no error.
 */
static int print_plan(struct cw_plan *plan, const struct cw_manifest *manifest,
		      struct cw_error *error)
{
	CW_AUTO_CLOSE int fd = memfd_create("plan", MFD_CLOEXEC);
	CW_AUTO_FCLOSE FILE *held = fd < 0 ? NULL : fdopen(fd, "w+");
	int r;

	if (!held)
		return cw_fail(error, -ENOMEM, "cannot make room for the plan: %m");
	(void)CW_TAKE_FD(fd);
	plan->out = held;
	r = play(plan, manifest, error);
	if (r < 0)
		return r;
	if (fflush(held) != 0 || ferror(held))
		return cw_fail(error, -ENOMEM, "cannot make room for the plan: %m");

	cw_plan_note_input(plan, manifest);
	cw_plan_log_notes(plan);
	return copy_out(held, error);
}

static int run(const struct arguments *arguments, const struct cw_setting_flags *flags)
{
	CW_AUTO(cw_manifest_clear) struct cw_manifest manifest = { 0 };
	CW_AUTO(clear_plan) struct cw_plan plan = { 0 };
	struct cw_error error;
	int r = set_up(&plan, arguments, flags, &error);

	plan.manifest = &manifest;
	for (char *const *file = arguments->files; r == 0 && *file; file++)
		r = cw_manifest_read(&manifest, *file, &error);
	/* Most likely the command that should have produced the input has failed. */
	if (r == 0 && !manifest.has_objects && !arguments->state)
		r = cw_fail(&error, -EINVAL, "%s is empty; give at least one manifest",
			    strcmp(arguments->files[0], "-") == 0 ? "standard input"
								  : arguments->files[0]);
	if (r == 0)
		r = print_plan(&plan, &manifest, &error);
	if (r == 0)
		return plan.any_refused ? CW_EXIT_FAILURE : CW_EXIT_OK;
	cw_log_error("%s", error.message);
	return r == -ENOMEM ? CW_EXIT_FAILURE : CW_EXIT_USAGE;
}

/* Returns as cw_options_parse() does. */
static int parse(int argc, char **argv, struct arguments *arguments, struct cw_setting_flags *flags)
{
	const struct cw_option options[] = {
		{ .name = "topology",
		  .argument = "XML|DESCRIPTION",
		  .help = "the machine, as hwloc describes it (this one)",
		  .value = &arguments->topology },
		{ .name = "state",
		  .argument = "FILE",
		  .help = "start from kubelet's cpu_manager_state",
		  .value = &arguments->state },
		{ .name = "node",
		  .argument = "NAME",
		  .help = "leave out the pods of other nodes",
		  .value = &arguments->node },
		{ .name = "device",
		  .argument = "RESOURCE=ADDRESS",
		  .help = "a resource's PCI address or interface name",
		  .value = arguments->devices,
		  .count = &arguments->device_count,
		  .limit = MAX_DEVICES },
		CW_OPTION_OUTPUT(&arguments->output),
		{ 0 },
	};
	const struct cw_option *const tables[] = { options, cw_setting_flags_options(flags), NULL };
	const struct cw_usage usage = {
		.synopsis = "plan [OPTION]... FILE...",
		.summary = "Says which CPUs a node would give these pods, and changes nothing. "
			   "A FILE is\n"
			   "YAML or JSON as kubectl reads or prints it, "
			   "a folder of such files, or '-'.",
		.examples =
			"  cpuwarden plan --topology 'pack:2 [numa] l3:2 core:4 pu:2' pods.yaml\n"
			"  kubectl get pods -A -o json | "
			"cpuwarden plan --node w1 --config config.yaml -\n",
		.tables = tables,
	};

	return cw_options_parse(&usage, argc, argv);
}

int cw_command_plan(int argc, char **argv)
{
	CW_AUTO(cw_setting_flags_free) struct cw_setting_flags *flags = NULL;
	struct arguments arguments = { 0 };
	int first;

	if (cw_setting_flags_new(&flags) < 0) {
		cw_log_error("out of memory");
		return CW_EXIT_FAILURE;
	}
	first = parse(argc, argv, &arguments, flags);
	if (first == 0)
		return CW_EXIT_OK;
	if (first < 0 || cw_options_wants_json(arguments.output, &arguments.json) < 0)
		return CW_EXIT_USAGE;
	if (first == argc && !arguments.state) {
		cw_log_error("no pods given; name a manifest, or '-' for standard input");
		return CW_EXIT_USAGE;
	}
	arguments.files = argv + first;
	return run(&arguments, flags);
}
