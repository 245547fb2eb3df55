#include "cli/status.h"

#include <string.h>

#include "base/json.h"
#include "cli/client.h"
#include "cli/table.h"
#include "report/memory.h"
#include "report/problems.h"
#include "report/status.h"

static const char *format_state(const json_t *running)
{
	return json_is_true(running) ? "running" : "stopped";
}

static const struct cw_table container_table = {
	.columns = { { "NAMESPACE", .key = "namespace" },
		     { "POD", .key = "pod" },
		     { "CONTAINER", .key = "name" },
		     { "QOS", .key = "qos" },
		     { "PLACEMENT", .key = "placement" },
		     { "CPUS", .key = "cpus" },
		     { "WHY IT SHARES", .key = "reason" } },
};

static const struct cw_table workload_table = {
	.columns = { { "WORKLOAD", .key = "short_name" },
		     { "PLACEMENT", .key = "placement" },
		     { "CPUS", .key = "cpus" },
		     { "WHY IT SHARES", .key = "reason" } },
};

static const struct cw_table pin_table = {
	.columns = { { "PIN", .key = "target" },
		     { "ORIGIN", .key = "origin" },
		     { "STATE", "running", .format = format_state },
		     { "CPUS", .key = "cpus" } },
};

static void print_pins(FILE *out, const json_t *pins)
{
	if (!json_array_size(pins))
		return;
	fputc('\n', out);
	cw_table_print(out, pin_table, pins);
}

static void print_counts(FILE *out, const char *title, const json_t *counts)
{
	fprintf(out, "%-12s", title);
	for (int kind = 0; kind < CW_VIOLATION_KINDS; kind++)
		fprintf(out, "%s%s %lld", kind ? ", " : "", cw_kind_name(kind),
			json_integer_value(cw_json_at(counts, cw_kind_name(kind))));
	fputc('\n', out);
}

static void print_pool(FILE *out, const char *title, const char *cpus)
{
	fprintf(out, "%-12s%s\n", title, *cpus ? cpus : "none");
}

static void print_withheld(FILE *out, const json_t *holders)
{
	const json_t *holder;
	size_t i;

	json_array_foreach(holders, i, holder)
		fprintf(out, "%-12s%s, by %s\n", i ? "" : "Withheld", cw_json_text(holder, "cpus"),
			json_string_value(cw_json_at(holder, "cgroup")) ?: "some other cpuset");
}

static void print_shields(FILE *out, const json_t *shields)
{
	const char *fallback =
		cw_json_text(shields, cw_shield_name(CW_SHIELD_PARTITION), "fallback");
	const char *separator = "";

	fprintf(out, "%-12s", "Shields");
	for (int i = 0; i < CW_SHIELD_COUNT; i++) {
		const json_t *shield = cw_json_at(shields, cw_shield_name(i));
		json_int_t unmovable = json_integer_value(cw_json_at(shield, "unmovable"));

		if (!json_is_true(cw_json_at(shield, "enabled")))
			continue;
		fprintf(out, "%s%s", CW_TAKE(separator, ", "), cw_shield_name(i));
		if (unmovable)
			fprintf(out, " (%lld unmovable)", unmovable);
		if (json_is_true(cw_json_at(shield, "irqbalance")))
			fputs(" (irqbalance is running)", out);
	}
	fputs(*separator ? "\n" : "none\n", out);
	if (*fallback)
		fprintf(out, "%-12s" CW_FALLBACK_NOTICE "\n", "", fallback);
}

static void print_shield_faults(FILE *out, const json_t *faults)
{
	const json_t *each;
	size_t i;

	json_array_foreach(faults, i, each)
		fprintf(out, "%-12sshield %s %s %s\n", "", cw_json_text(each, "shield"),
			strcmp(cw_json_text(each, "fault"), "undone") == 0 ? "had to redo"
									   : "cannot move",
			CW_PRINTABLE(cw_json_text(each, "name")));
}

/* What an owner has beside its CPUs. */
static void print_tuning(FILE *out, const json_t *container)
{
	json_t *tuning = cw_json_at(container, "tuning"), *value;
	const struct {
		const char *title, *key;
	} details[] = {
		{ "partition", "partition" },
		{ cw_json_at(tuning, "cpu-shared") ? "mixed CPUs" : "shared CPUs", "mixed_cpus" },
		{ "housekeeping CPUs", "housekeeping_cpus" },
		{ "idle siblings", "idle_cpus" },
	};
	const struct cw_identity identity = cw_identity_from_json(container);
	struct cw_error name, line = { "" };
	const char *key;

	cw_error_format(&name, "%s", CW_SHORT_NAME(&identity));
	for (size_t i = 0; i < CW_ARRAY_SIZE(details); i++)
		if (*cw_json_text(container, details[i].key))
			cw_error_format(&line, "%s; %s %s", line.message, details[i].title,
					cw_json_text(container, details[i].key));
	json_object_foreach(tuning, key, value)
		cw_error_format(&line, "%s; %s=%s", line.message, key,
				json_string_value(value) ?: "");
	if (*line.message)
		fprintf(out, "%s:%s\n", CW_PRINTABLE(name.message), line.message + 1);
	if (json_array_size(cw_json_at(container, "memory")))
		fprintf(out, "%s: memory %s\n", CW_PRINTABLE(name.message),
			cw_memory_describe(cw_json_at(container, "memory")).message);
}

/* If none of the containers is in a pod, there are no namespaces or classes to show. */
static void print_containers(FILE *out, const json_t *containers)
{
	json_auto_t *rows = json_array();
	bool has_pods = false;
	json_t *each;
	size_t i;

	json_array_foreach(containers, i, each) {
		const struct cw_identity identity = cw_identity_from_json(each);
		json_t *row = json_copy(each);

		has_pods |= strcmp(identity.namespace, CW_HOST_NAMESPACE) != 0;
		(void)json_object_set_new(row, "short_name", json_string(CW_SHORT_NAME(&identity)));
		(void)json_array_append_new(rows, row);
	}
	if (json_array_size(rows))
		cw_table_print(out, has_pods ? container_table : workload_table, rows);
	else
		fputs("No containers.\n", out);
	json_array_foreach(containers, i, each)
		print_tuning(out, each);
}

static void print_problems(FILE *out, const json_t *status)
{
	json_auto_t *problems = cw_status_problems(status);
	const json_t *each;
	size_t i;

	json_array_foreach(problems, i, each)
		fprintf(out, "%-12s%s\n", i ? "" : "Problems",
			CW_PRINTABLE(cw_json_text(each, "text")));
	if (json_array_size(problems))
		fputc('\n', out);
}

void cw_status_print(FILE *out, const json_t *status)
{
	print_problems(out, status);
	fprintf(out, "%-12s%s, allocated by %s, %s\n", "Policy", cw_json_text(status, "policy"),
		cw_json_text(status, "allocator"), cw_json_text(status, "mode"));
	if (*cw_json_text(status, "mismatch"))
		fprintf(out, "%-12s%s\n", "Because", cw_json_text(status, "mismatch"));
	if (*cw_json_text(status, "bad_settings"))
		fprintf(out, "%-12sthe last good ones, because %s\n", "Settings",
			cw_json_text(status, "bad_settings"));
	print_pool(out, "Reserved", cw_json_text(status, "reserved"));
	if (*cw_json_text(status, "reserved_waiting"))
		fprintf(out, "%-12s%s, to be reserved when their owners have gone\n", "Waiting",
			cw_json_text(status, "reserved_waiting"));
	print_pool(out, "Shared", cw_json_text(status, "shared"));
	print_pool(out, "Exclusive", cw_json_text(status, "exclusive"));
	if (*cw_json_text(status, "isolated"))
		print_pool(out, "Isolated", cw_json_text(status, "isolated"));
	if (*cw_json_text(status, "mixed"))
		print_pool(out, "Mixed", cw_json_text(status, "mixed"));
	print_withheld(out, cw_json_at(status, "withheld"));
	print_shields(out, cw_json_at(status, "shields"));
	print_shield_faults(out, cw_json_at(status, "shield_faults"));
	if (json_is_true(cw_json_at(status, "gate", "in_force")))
		fprintf(out, "%-12sin force\n", "Gate");
	print_counts(out, "Violations", cw_json_at(status, "violations"));
	print_counts(out, "Repairs", cw_json_at(status, "repairs"));

	fputc('\n', out);
	print_containers(out, cw_json_at(status, "containers"));
	print_pins(out, cw_json_at(status, "pins"));
}

int cw_command_status(int argc, char **argv)
{
	const char *socket = NULL, *format = NULL;
	const struct cw_option options[] = { { "output", "text|json|kubelet-state",
					       "the last is a cpu_manager_state for kubelet",
					       .value = &format, .letter = 'o' },
					     CW_OPTION_SOCKET(&socket),
					     { 0 } };
	const struct cw_usage usage = {
		.synopsis = "status [OPTION]...",
		.summary = "Shows what is wrong, the CPU pools, and each workload with its CPUs.",
		.examples = "  sudo cpuwarden status\n"
			    "  sudo cpuwarden status -o json |"
			    " jq '.containers[] | select(.exclusive)'\n",
		.tables = (const struct cw_option *const[]){ options, NULL },
	};
	int r = cw_options_parse_only(&usage, argc, argv);

	if (r <= 0)
		return CW_OPTIONS_EXIT(r);
	if (strcmp(format ?: "", "kubelet-state") == 0)
		return cw_client_call(socket, json_pack("{ss}", "command", format), "json", NULL);
	return cw_client_call(socket, json_pack("{ss}", "command", "status"), format,
			      cw_status_print);
}
