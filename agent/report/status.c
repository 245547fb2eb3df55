#include "report/status.h"

#include <string.h>

#include "base/json.h"

static json_t *losses_json(const struct cw_container_view *view)
{
	json_t *stolen = json_object();

	for (int by = 0; by < CW_INTRUDER_COUNT; by++)
		(void)json_object_set_new(stolen, cw_intruder_name(by),
					  cw_json_from_duration(view->losses.stolen_ns[by]));
	return json_pack("{si so sI so}", "missing_cpus", view->missing_cpus, "stolen_seconds",
			 stolen, "interrupts", (json_int_t)view->losses.interrupts,
			 "interrupt_seconds", cw_json_from_duration(view->losses.interrupt_ns));
}

static json_t *container_json(const struct cw_container_view *view, const char *mount)
{
	const struct cw_identity *identity = &view->identity;
	json_t *container =
		json_pack("{ss ss ss ss ss so sb ss ss+}", "namespace", identity->namespace, "pod",
			  identity->pod, "name", identity->name, "pod_uid", identity->pod_uid,
			  "qos", cw_qos_name(view->qos), "cpus", cw_json_from_cpuset(&view->cpus),
			  "exclusive", view->placement == CW_PLACEMENT_EXCLUSIVE, "placement",
			  cw_placement_name(view->placement), "cgroup", mount, view->cgroup);

	if (view->placement == CW_PLACEMENT_EXCLUSIVE)
		(void)json_object_update_new(container, losses_json(view));
	return container;
}

static json_t *shields_json(const struct cw_shield_status *shields)
{
	return json_pack("{s{sb si} s{sb si sb}}", cw_shield_name(CW_SHIELD_HOST), "enabled",
			 shields->enabled[CW_SHIELD_HOST], "unmovable",
			 shields->unmovable[CW_SHIELD_HOST], cw_shield_name(CW_SHIELD_IRQ),
			 "enabled", shields->enabled[CW_SHIELD_IRQ], "unmovable",
			 shields->unmovable[CW_SHIELD_IRQ], "irqbalance", shields->irqbalance);
}

static json_t *counts_json(const uint64_t counts[CW_VIOLATION_KINDS])
{
	json_t *object = json_object();

	for (int kind = 0; kind < CW_VIOLATION_KINDS; kind++)
		(void)json_object_set_new(object, cw_kind_name(kind),
					  json_integer((json_int_t)counts[kind]));
	return object;
}

json_t *cw_status_json(const struct cw_snapshot *snapshot, const struct cw_hierarchy *hierarchy,
		       const struct cw_shield_status *shields)
{
	const char *mount = hierarchy->mounts[CW_CONTROLLER_CPUSET].path;
	json_auto_t *containers = json_array();

	for (size_t i = 0; i < snapshot->container_count; i++)
		if (json_array_append_new(containers,
					  container_json(&snapshot->containers[i], mount)))
			return NULL;
	return json_pack(
		"{ss ss ss so so so so so so sO}", "policy", cw_cpu_policy_name(snapshot->policy),
		"allocator", snapshot->following ? "kubelet" : "agent", "mode",
		cw_mode_name(snapshot->mode), "reserved", cw_json_from_cpuset(&snapshot->reserved),
		"shared", cw_json_from_cpuset(&snapshot->shared), "exclusive",
		cw_json_from_cpuset(&snapshot->exclusive), "violations",
		counts_json(snapshot->counters.violations), "repairs",
		counts_json(snapshot->counters.repairs), "shields", shields_json(shields),
		"containers", containers);
}

static const struct {
	const char *title, *key;
} columns[] = {
	{ "NAMESPACE", "namespace" }, { "POD", "pod" },   { "CONTAINER", "name" }, { "QOS", "qos" },
	{ "PLACEMENT", "placement" }, { "CPUS", "cpus" },
};

/* In characters, not bytes. */
static int width_of(const char *text)
{
	int width = 0;

	for (; *text; text++)
		width += (*text & 0xc0) != 0x80;
	return width;
}

/* Row 0 has the titles. With no `out` it only measures. */
static void print_row(FILE *out, const json_t *containers, size_t row, int widths[])
{
	for (size_t i = 0; i < CW_ARRAY_SIZE(columns); i++) {
		char cell[sizeof(struct cw_cpulist)];
		int width = width_of(cw_text_escape(
			cell, sizeof(cell),
			row ? cw_json_text(json_array_get(containers, row - 1), columns[i].key)
			    : columns[i].title));

		if (width > widths[i])
			widths[i] = width;
		if (out && i + 1 < CW_ARRAY_SIZE(columns))
			fprintf(out, "%s%*s", cell, widths[i] - width + 2, "");
		else if (out)
			fprintf(out, "%s\n", cell);
	}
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

static void print_shields(FILE *out, const json_t *shields)
{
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
}

void cw_status_print(FILE *out, const json_t *status)
{
	const json_t *containers = cw_json_at(status, "containers");
	int widths[CW_ARRAY_SIZE(columns)] = { 0 };
	size_t count = json_array_size(containers);

	fprintf(out, "%-12s%s, allocated by %s, %s\n", "Policy", cw_json_text(status, "policy"),
		cw_json_text(status, "allocator"), cw_json_text(status, "mode"));
	print_pool(out, "Reserved", cw_json_text(status, "reserved"));
	print_pool(out, "Shared", cw_json_text(status, "shared"));
	print_pool(out, "Exclusive", cw_json_text(status, "exclusive"));
	print_shields(out, cw_json_at(status, "shields"));
	print_counts(out, "Violations", cw_json_at(status, "violations"));
	print_counts(out, "Repairs", cw_json_at(status, "repairs"));

	fputs(count ? "\n" : "\nNo containers.\n", out);
	for (size_t row = 0; row <= count; row++)
		print_row(NULL, containers, row, widths);
	for (size_t row = 0; count && row <= count; row++)
		print_row(out, containers, row, widths);
}
