#include "cli/plan/print.h"

#include <limits.h>
#include <string.h>

#include "base/json.h"
#include "cli/table.h"

#define MAX_NAME_COLUMN 28

bool cw_plan_step_is_refusal(const struct cw_plan_step *step)
{
	return step->outcome == CW_PLAN_REFUSED || step->outcome == CW_PLAN_RESIZE_REFUSED;
}

static bool is_release(const struct cw_plan_step *step)
{
	return step->outcome == CW_PLAN_DELETED || step->outcome == CW_PLAN_FINISHED;
}

static int collect_containers(const struct cw_plan_step *step, json_t *assignments, json_t *sharing)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < step->container_count; i++) {
		const struct cw_plan_container *container = &step->containers[i];

		if (*container->why_shared.message)
			r = json_object_set_new(sharing, container->spec->name,
						json_string(container->why_shared.message));
		else if (!cw_cpuset_is_empty(&container->cpus))
			r = json_object_set_new(assignments, container->spec->name,
						cw_json_from_cpuset(&container->cpus));
	}
	return r;
}

int cw_plan_print_json(FILE *out, const struct cw_plan_step *step, const struct cw_ledger *ledger)
{
	struct cw_cpuset shared = cw_ledger_shared(ledger), reserved = cw_ledger_reserved(ledger);
	json_auto_t *assignments = json_object(), *sharing = json_object(), *line = NULL;
	bool refused = cw_plan_step_is_refusal(step);

	if (collect_containers(step, assignments, sharing) < 0)
		return -ENOMEM;
	/* A star leaves the key out where the value is NULL. */
	line = json_pack("{s:s, s:s, s:s*, s:b, s:s*, s:s*, s:O, s:O*, s:s, s:s}", "namespace",
			 step->namespace,                                                         //
			 "pod", step->pod,                                                        //
			 "event", step->event,                                                    //
			 is_release(step) ? "released" : "admitted", !refused,                    //
			 "reason", refused ? cw_refusal_reason_name(step->refusal.reason) : NULL, //
			 "message", refused ? CW_PRINTABLE(step->refusal.error.message) : NULL,   //
			 "assignments", assignments,                                              //
			 "sharing", json_object_size(sharing) ? sharing : NULL,                   //
			 "shared", CW_CPULIST(&shared),                                           //
			 "reserved", CW_CPULIST(&reserved));
	if (!line || json_dumpf(line, out, JSON_COMPACT | JSON_ENSURE_ASCII) < 0)
		return -ENOMEM;
	fputc('\n', out);
	return 0;
}

static int count_distinct(const struct cw_topology *topology, size_t member)
{
	int seen[CW_MAX_CPUS], count = 0;

	cw_cpuset_foreach(cpu, &topology->online) {
		int i = 0;

		memcpy(&seen[count], (const char *)&topology->cpus[cpu] + member, sizeof(*seen));
		while (seen[i] != seen[count])
			i++;
		count += i == count;
	}
	return count;
}

static void describe_machine(FILE *out, const struct cw_topology *topology)
{
	const struct {
		const char *noun;
		int count;
	} parts[] = {
		{ "CPU", cw_cpuset_count(&topology->online) },
		{ "core", count_distinct(topology, offsetof(struct cw_cpu, core)) },
		{ "L3 cache", count_distinct(topology, offsetof(struct cw_cpu, l3)) },
		{ "NUMA node", __builtin_popcountll(topology->nodes) },
		{ "socket", count_distinct(topology, offsetof(struct cw_cpu, socket)) },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(parts); i++)
		fprintf(out, "%s%d %s%s", i ? ", " : "", parts[i].count, parts[i].noun,
			parts[i].count == 1 ? "" : "s");
	fputc('\n', out);
}

void cw_plan_print_heading(FILE *out, const struct cw_ledger *ledger)
{
	const struct cw_policy_config *config = cw_ledger_config(ledger);
	const struct {
		bool is_on;
		const char *name;
	} options[] = {
		{ config->full_pcpus_only, "full-pcpus-only" },
		{ config->distribute_cpus_across_numa, "distribute-cpus-across-numa" },
		{ config->distribute_cpus_across_cores, "distribute-cpus-across-cores" },
		{ config->align_by_socket, "align-by-socket" },
		{ config->prefer_align_cpus_by_uncorecache, "prefer-align-cpus-by-uncorecache" },
		{ config->strict_cpu_reservation, "strict-cpu-reservation" },
	};

	fputs("Machine   ", out);
	describe_machine(out, cw_ledger_topology(ledger));
	fprintf(out, "Policy    %s", cw_cpu_policy_name(config->cpu_policy));
	for (size_t i = 0; i < CW_ARRAY_SIZE(options); i++)
		if (options[i].is_on)
			fprintf(out, ", %s", options[i].name);
	if (config->topology_policy != CW_TOPOLOGY_NONE)
		fprintf(out, "\nTopology  %s, %s scope%s",
			cw_topology_policy_name(config->topology_policy),
			cw_topology_scope_name(config->topology_scope),
			config->prefer_closest_numa_nodes ? ", prefer-closest-numa-nodes" : "");
	fputs("\n\n", out);
}

static void finish_paragraph(struct cw_pen *pen, const char *text)
{
	cw_pen_wrap(pen, text, pen->column, CW_PLAN_WIDTH, INT_MAX);
	cw_pen_end_line(pen);
}

struct cw_plan_name cw_plan_name(const char *pod, const char *container,
				 enum cw_container_kind kind)
{
	struct cw_plan_name name;

	snprintf(name.text, sizeof(name.text), "%s%s%s%s", pod, *pod ? " " : "", container,
		 kind == CW_CONTAINER_INIT      ? " (init)"
		 : kind == CW_CONTAINER_SIDECAR ? " (sidecar)"
						: "");
	return name;
}

static void print_containers(struct cw_pen *pen, const struct cw_plan_step *step)
{
	struct cw_table table = { pen, CW_PLAN_INDENT, .columns[0].max_width = MAX_NAME_COLUMN };

	for (size_t i = 0; i < step->container_count; i++) {
		const struct cw_container_spec *spec = step->containers[i].spec;

		cw_table_widen(&table, 0, cw_plan_name("", spec->name, spec->kind).text);
	}
	for (size_t i = 0; i < step->container_count; i++) {
		const struct cw_plan_container *container = &step->containers[i];
		const char *why_shared = container->why_shared.message;

		if (cw_cpuset_is_empty(&container->cpus) && !*why_shared)
			continue;
		cw_table_put(&table, 0, CW_STYLE_PLAIN,
			     cw_plan_name("", container->spec->name, container->spec->kind).text);
		cw_table_put(&table, 1, CW_STYLE_PLAIN,
			     *why_shared ? "shared - " : CW_CPULIST(&container->cpus));
		finish_paragraph(pen, why_shared);
	}
}

void cw_plan_print_step(FILE *out, const struct cw_plan_step *step, bool colour)
{
	static const char *const words[] = {
		[CW_PLAN_ADMITTED] = "admitted",
		[CW_PLAN_RESIZED] = "resized",
		[CW_PLAN_UNCHANGED] = "keeps its CPUs",
		[CW_PLAN_REFUSED] = "refused",
		[CW_PLAN_RESIZE_REFUSED] = "resize refused",
		[CW_PLAN_DELETED] = "deleted",
		[CW_PLAN_FINISHED] = "finished",
	};
	struct cw_pen pen = cw_pen_unbounded(out, colour);

	fprintf(out, "%s/%s: ", CW_PRINTABLE(step->namespace), CW_PRINTABLE(step->pod));
	if (cw_plan_step_is_refusal(step)) {
		cw_pen_print(&pen, CW_STYLE_ALARM, "%s (%s)", words[step->outcome],
			     cw_refusal_reason_name(step->refusal.reason));
		cw_pen_end_line(&pen);
		cw_pen_move(&pen, CW_PLAN_INDENT);
		finish_paragraph(&pen, step->refusal.error.message);
	} else {
		fprintf(out, "%s\n", words[step->outcome]);
	}
	print_containers(&pen, step);
}
