#include "cpuwarden/report/status.h"

#include <string.h>

#include "cpuwarden/base/json.h"

static json_t *container_json(const struct cw_container_view *view, const char *mount)
{
	const struct cw_identity *identity = &view->identity;

	return json_pack("{ss ss ss ss ss so sb ss ss+}", "namespace", identity->namespace, "pod",
			 identity->pod, "name", identity->name, "pod_uid", identity->pod_uid, "qos",
			 cw_qos_name(view->qos), "cpus", cw_json_from_cpuset(&view->cpus),
			 "exclusive", view->placement == CW_PLACEMENT_EXCLUSIVE, "placement",
			 cw_placement_name(view->placement), "cgroup", mount, view->cgroup);
}

static json_t *counts_json(const uint64_t counts[CW_VIOLATION_KINDS])
{
	json_t *object = json_object();

	for (int kind = 0; kind < CW_VIOLATION_KINDS; kind++)
		(void)json_object_set_new(object, cw_kind_name(kind),
					  json_integer((json_int_t)counts[kind]));
	return object;
}

json_t *cw_status_json(const struct cw_snapshot *snapshot, const struct cw_hierarchy *hierarchy)
{
	const char *mount = hierarchy->mounts[CW_CONTROLLER_CPUSET].path;
	json_auto_t *containers = json_array();

	for (size_t i = 0; i < snapshot->container_count; i++)
		if (json_array_append_new(containers,
					  container_json(&snapshot->containers[i], mount)))
			return NULL;
	return json_pack(
		"{ss ss ss so so so so so sO}", "policy", cw_cpu_policy_name(snapshot->policy),
		"allocator", snapshot->following ? "kubelet" : "agent", "mode",
		cw_mode_name(snapshot->mode), "reserved", cw_json_from_cpuset(&snapshot->reserved),
		"shared", cw_json_from_cpuset(&snapshot->shared), "exclusive",
		cw_json_from_cpuset(&snapshot->exclusive), "violations",
		counts_json(snapshot->counters.violations), "repairs",
		counts_json(snapshot->counters.repairs), "containers", containers);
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
	print_counts(out, "Violations", cw_json_at(status, "violations"));
	print_counts(out, "Repairs", cw_json_at(status, "repairs"));

	fputs(count ? "\n" : "\nNo containers.\n", out);
	for (size_t row = 0; row <= count; row++)
		print_row(NULL, containers, row, widths);
	for (size_t row = 0; count && row <= count; row++)
		print_row(out, containers, row, widths);
}
