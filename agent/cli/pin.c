/* `pin`, `unpin` and `reload`. */
#include "model/pin.h"

#include "base/json.h"
#include "base/log.h"
#include "cli/client.h"
#include "cli/tuning_flags.h"
#include "settings/node_settings.h"

#define TARGETS "TARGET is unit/NAME, docker/NAME, podman/NAME, vm/NAME or cgroup/PATH."

static void print_cpus(FILE *out, const json_t *pin, const char *verb)
{
	fprintf(out, "%s %s CPUs %s%s\n", CW_PRINTABLE(cw_json_text(pin, "target")), verb,
		cw_json_text(pin, "cpus"),
		json_is_true(cw_json_at(pin, "running")) ? "" : ", and is not running now");
}

static void print_pinned(FILE *out, const json_t *pin)
{
	print_cpus(out, pin, "has");
}

static void print_tried(FILE *out, const json_t *pin)
{
	print_cpus(out, pin, "would get");
}

static void print_unpinned(FILE *out, const json_t *pin)
{
	fprintf(out, "%s is no longer pinned\n", CW_PRINTABLE(cw_json_text(pin, "target")));
}

static int read_target(int first, int argc, char **argv, struct cw_pin_workload *workload,
		       struct cw_error *error)
{
	if (first != argc - 1)
		return cw_fail(error, -EINVAL, "give one target; see 'cpuwarden %s --help'",
			       argv[0]);
	return cw_pin_workload_parse(argv[first], workload, error);
}

int cw_command_pin(int argc, char **argv)
{
	const char *socket = NULL, *format = NULL, *cpus = NULL, *cpuset = NULL;
	const char *force = NULL, *dry_run = NULL;
	const char *devices[CW_MAX_DEVICES];
	struct cw_tuning_flags tuning;
	size_t device_count = 0;
	const struct cw_option options[] = {
		{ "cpus", "N", "how many whole CPUs", .value = &cpus },
		{ "cpuset", "LIST", "exactly these CPUs, such as 2-3", .value = &cpuset },
		{ "device", "DEVICE", "a PCI address or interface to stay near; may repeat",
		  devices, .count = &device_count, .limit = CW_MAX_DEVICES },
		CW_OPTION_FORCE(&force),
		{ "dry-run", NULL, "say what it would do, and change nothing", .value = &dry_run },
		CW_OPTION_OUTPUT(&format),
		CW_OPTION_SOCKET(&socket),
		{ 0 },
	};
	const struct cw_usage usage = {
		.synopsis = "pin TARGET --cpus N|--cpuset LIST [OPTION]...",
		.summary = "Gives CPUs to something that another manager runs, in its own cgroup, "
			   "now and at\neach later start. " TARGETS,
		.examples = "  sudo cpuwarden pin unit/redis-server --cpus 2\n"
			    "  sudo cpuwarden pin docker/feed --cpuset 6-7\n",
		.tables = (const struct cw_option *const[]){ options, cw_tuning_flags_init(&tuning),
							     NULL },
	};
	int first = cw_options_parse(&usage, argc, argv), r;
	struct cw_pin_spec spec = { 0 };
	struct cw_error error;
	bool is_trial = false;
	json_t *request;

	if (first <= 0)
		return CW_OPTIONS_EXIT(first);
	r = read_target(first, argc, argv, &spec.workload, &error);
	if (r == 0)
		r = cw_pin_spec_read_cpus(&spec, "--", cpus, cpuset, &error);
	if (r == 0)
		r = cw_pin_spec_read_force(&spec, "--", force, &error);
	if (r == 0)
		r = cw_options_parse_switch("dry-run", dry_run, &is_trial, &error);
	if (r == 0)
		r = cw_tuning_flags_read(&tuning, &spec.demand.tuning, &error);
	for (size_t i = 0; r == 0 && i < device_count; i++)
		r = cw_pin_spec_add_device(&spec, devices[i], &error);
	if (r < 0) {
		cw_log_error("%s", error.message);
		return CW_EXIT_USAGE;
	}
	request = cw_pin_spec_to_json(&spec);
	(void)json_object_set_new(request, "command", json_string(is_trial ? "try-pin" : "pin"));
	return cw_client_call(socket, request, format, is_trial ? print_tried : print_pinned);
}

int cw_command_unpin(int argc, char **argv)
{
	const char *socket = NULL, *format = NULL;
	const struct cw_option options[] = { CW_OPTION_OUTPUT(&format),
					     CW_OPTION_SOCKET(&socket),
					     { 0 } };
	const struct cw_usage usage = {
		.synopsis = "unpin TARGET [OPTION]...",
		.summary = "Forgets a pin, and puts back what was changed for it.\n" TARGETS,
		.examples = "  sudo cpuwarden unpin unit/redis-server\n",
		.tables = (const struct cw_option *const[]){ options, NULL },
	};
	int first = cw_options_parse(&usage, argc, argv);
	struct cw_pin_workload workload;
	struct cw_error error;

	if (first <= 0)
		return CW_OPTIONS_EXIT(first);
	if (read_target(first, argc, argv, &workload, &error) < 0) {
		cw_log_error("%s", error.message);
		return CW_EXIT_USAGE;
	}
	return cw_client_call(socket,
			      json_pack("{ss ss}", "command", "unpin", "target", workload.text),
			      format, print_unpinned);
}

int cw_command_reload(int argc, char **argv)
{
	static const struct cw_usage usage = {
		.synopsis = "reload [OPTION]...",
		.summary = "Has the agent read its --workloads again, as SIGHUP does, and fails if "
			   "they are\nbad. It takes the agent's flags, to find its socket.",
		.examples = "  sudo cpuwarden reload\n",
	};
	CW_AUTO(cw_node_settings_clear) struct cw_node_settings settings = { 0 };
	int r = cw_node_settings_parse(&settings, usage, argc, argv);

	if (r <= 0)
		return CW_OPTIONS_EXIT(r);
	return cw_client_call(settings.socket, json_pack("{ss}", "command", "reload"),
			      settings.output, NULL);
}
