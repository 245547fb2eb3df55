/*
 * Each L3 cache is a block, under its socket and NUMA node. A column is a core and its rows are
 * its threads, so that a core with two owners stands out:
 *
 *   Socket 0, NUMA node 0
 *     L3 0    0*   1A   2B   3.
 *             8*   9A  10.  11.
 */
#include <limits.h>

#include "base/json.h"
#include "cli/machine_map.h"
#include "cli/plan/print.h"
#include "cli/table.h"

#define LABEL_WIDTH 9
#define MAX_NAME_WIDTH 56 /* longer names do not widen the legend */
#define LETTERS 26

/* An owner is the index of an assignment, or one of these. */
enum {
	RESERVED = -3,
	SHARED,
	ISOLATED
};

struct owners {
	int of[CW_MAX_CPUS];
	int digits; /* of the highest CPU */
};

struct symbol {
	char text[8];
};

/* A to Z, then AA, as in a spreadsheet. */
static struct symbol symbol_of(int owner)
{
	struct symbol symbol = { { owner == RESERVED ? '*' : owner == ISOLATED ? '-' : '.' } };
	int length = 0;

	for (int rest = owner; rest >= 0; rest = rest / LETTERS - 1)
		length++;
	for (int rest = owner; rest >= 0; rest = rest / LETTERS - 1)
		symbol.text[--length] = (char)('A' + rest % LETTERS);
	return symbol;
}

static const char *style_of(int owner)
{
	static const char *const palette[] = {
		"30;42", "30;46", "30;43", "97;45", "97;44", "97;41"
	};

	if (owner < 0)
		return owner == RESERVED ? CW_STYLE_BAR : CW_STYLE_PLAIN;
	return palette[owner % CW_ARRAY_SIZE(palette)];
}

static void draw_label(struct cw_pen *pen, const struct cw_map *map, int cpu, int line)
{
	if (line == 0)
		cw_pen_print(pen, CW_STYLE_PLAIN, "  L3 %d", map->topology->cpus[cpu].l3);
}

static void draw_core(struct cw_pen *pen, const struct cw_map *map, const int *cpus,
		      CW_UNUSED int count, int line)
{
	const struct owners *owners = map->context;
	int owner = owners->of[cpus[line]];

	cw_pen_move(pen, pen->column + CW_TABLE_GAP);
	cw_pen_print(pen, style_of(owner), "%*d%s", owners->digits, cpus[line],
		     symbol_of(owner).text);
}

static void draw_blocks(struct cw_pen *pen, const struct cw_topology *topology,
			const struct owners *owners, int symbol_width)
{
	int order[CW_MAX_CPUS], count = cw_machine_order(topology, order);
	struct cw_map block = { topology,
				order,
				.spaced = true,
				LABEL_WIDTH,
				CW_TABLE_GAP + owners->digits + symbol_width,
				draw_label,
				draw_core,
				owners };

	for (int i = 0; i < count; i++) {
		const struct cw_cpu *cpu = &topology->cpus[order[i]];
		const struct cw_cpu *first = &topology->cpus[block.cpus[0]];
		bool is_new_node =
			i == 0 || cpu->socket != first->socket || cpu->node != first->node;

		if (is_new_node || cpu->l3 != first->l3) {
			(void)cw_map_draw(pen, &block, CW_PLAN_WIDTH, INT_MAX);
			block.cpus += CW_TAKE(block.cpu_count, 0);
		}
		if (is_new_node)
			fprintf(pen->out, "Socket %d, NUMA node %d\n", cpu->socket,
				cw_topology_node_id(topology, cpu->node));
		block.cpu_count++;
	}
	(void)cw_map_draw(pen, &block, CW_PLAN_WIDTH, INT_MAX);
	cw_pen_end_line(pen);
}

static void draw_key(const struct cw_table *legend, int owner, const char *name,
		     const struct cw_cpuset *cpus)
{
	cw_table_put(legend, 0, style_of(owner), symbol_of(owner).text);
	cw_table_put(legend, 1, CW_STYLE_PLAIN, name);
	cw_table_put(legend, 2, CW_STYLE_PLAIN,
		     cw_cpuset_is_empty(cpus) ? "none" : CW_CPULIST(cpus));
	cw_pen_end_line(legend->pen);
}

static struct cw_plan_name name_owner(const json_t *pods, const struct cw_assignment *owner)
{
	const char *pod = json_string_value(cw_json_at(pods, owner->pod_uid, "name"));

	return cw_plan_name(pod ?: owner->pod_uid, owner->container, owner->kind);
}

void cw_plan_print_map(FILE *out, const struct cw_ledger *ledger, const json_t *pods, bool colour)
{
	const struct cw_topology *topology = cw_ledger_topology(ledger);
	struct cw_cpuset reserved = cw_ledger_reserved(ledger), shared = { 0 };
	struct cw_cpuset isolated = cw_ledger_isolated(ledger);
	struct cw_pen pen = cw_pen_unbounded(out, colour);
	struct cw_table legend = { &pen, CW_PLAN_INDENT, .columns[1].max_width = MAX_NAME_WIDTH };
	struct owners owners = { 0 };
	size_t count;
	const struct cw_assignment *assignments = cw_ledger_assignments(ledger, &count);

	cw_cpuset_foreach(cpu, &topology->online) {
		owners.of[cpu] = cw_cpuset_has(&reserved, cpu)   ? RESERVED
				 : cw_cpuset_has(&isolated, cpu) ? ISOLATED
								 : SHARED;
		owners.digits = snprintf(NULL, 0, "%d", cpu);
	}
	cw_table_widen(&legend, 0, symbol_of((int)count - 1).text);
	cw_table_widen(&legend, 1, "reserved");
	/* A CPU that is in several assignments is drawn as the last one's. */
	for (size_t i = 0; i < count; i++) {
		cw_table_widen(&legend, 1, name_owner(pods, &assignments[i]).text);
		cw_cpuset_foreach(cpu, &assignments[i].cpus)
			owners.of[cpu] = (int)i;
	}
	cw_cpuset_foreach(cpu, &topology->online)
		if (owners.of[cpu] == SHARED)
			cw_cpuset_add(&shared, cpu);

	draw_blocks(&pen, topology, &owners, legend.columns[0].width);
	draw_key(&legend, RESERVED, "reserved", &reserved);
	draw_key(&legend, SHARED, "shared", &shared);
	if (!cw_cpuset_is_empty(&isolated))
		draw_key(&legend, ISOLATED, "isolated", &isolated);
	for (size_t i = 0; i < count; i++)
		draw_key(&legend, (int)i, name_owner(pods, &assignments[i]).text,
			 &assignments[i].cpus);
}
