/*
 * The machine, by NUMA node, with a gap between L3 caches. Where there is room, a column is a core
 * and each of its threads has its number, owner and load:
 *
 *   node 0   0*   3%  1A 100%  2.  40%
 *            3*   1%  4A  97%  5.  35%
 *
 * Otherwise a column is one character for one CPU or several, with the load beneath:
 *
 *   node 0 **AAbbbb cc......
 *   load   00999988 99434452
 */
#include <math.h>
#include <sys/param.h>

#include "base/json.h"
#include "cli/machine_map.h"
#include "cli/top/parts.h"

#define LETTERS 26
#define LOAD_WIDTH 5
#define CELL_GAP 2

struct marks {
	const struct cw_top_frame *frame;
	const struct cw_top_row *owners[CW_MAX_CPUS];
	struct cw_cpuset reserved;
	struct cw_cpuset unshared; /* isolated or exclusive, even with no owner running */
	int digits;
};

struct cw_top_text cw_top_percent(double load)
{
	struct cw_top_text percent = { "-" };

	if (!isnan(load))
		snprintf(percent.text, sizeof(percent.text), "%.0f%%", 100 * load);
	return percent;
}

void cw_top_draw_letter(struct cw_pen *pen, const struct cw_top_row *row)
{
	static const char *const palette[] = { "32", "36", "35", "94" };
	bool victim = row->stolen_rate >= CW_TOP_NOTABLE_RATE;

	if (row->position < 0)
		cw_pen_put(pen, CW_STYLE_PLAIN, "?");
	else
		cw_pen_print(pen,
			     victim ? "1;97;41" : palette[row->position % CW_ARRAY_SIZE(palette)],
			     "%c", (victim ? 'A' : 'a') + row->position % LETTERS);
}

/* If a column has several owners, the worst victim is shown, which is the earliest row. */
static void draw_owner(struct cw_pen *pen, const struct marks *marks, const int *cpus, int count)
{
	const struct cw_top_row *worst = NULL;
	bool reserved = false, unshared = false;

	for (int i = 0; i < count; i++) {
		const struct cw_top_row *owner = marks->owners[cpus[i]];

		if (owner && (!worst || owner < worst))
			worst = owner;
		reserved |= cw_cpuset_has(&marks->reserved, cpus[i]);
		unshared |= cw_cpuset_has(&marks->unshared, cpus[i]);
	}
	if (worst)
		cw_top_draw_letter(pen, worst);
	else
		cw_pen_put(pen, CW_STYLE_PLAIN, reserved ? "*" : unshared ? "-" : ".");
}

static void draw_bar(struct cw_pen *pen, const struct marks *marks, const int *cpus, int count)
{
	static const char *const bars[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	const int levels = CW_ARRAY_SIZE(bars);
	double load = NAN;

	for (int i = 0; i < count; i++)
		load = fmax(load, marks->frame->load[cpus[i]]);
	if (isnan(load))
		cw_pen_put(pen, CW_STYLE_FAINT, "-");
	else if (pen->utf8)
		cw_pen_put(pen, CW_STYLE_FAINT, bars[MIN((int)(load * levels), levels - 1)]);
	else
		cw_pen_print(pen, CW_STYLE_FAINT, "%d", MIN((int)(load * 10), 9));
}

static void draw_column(struct cw_pen *pen, const struct cw_map *map, const int *cpus, int count,
			int line)
{
	const struct marks *marks = map->context;

	if (map->scale) {
		(line ? draw_bar : draw_owner)(pen, marks, cpus, count);
		return;
	}
	cw_pen_print(pen, CW_STYLE_PLAIN, "%*d", CELL_GAP + marks->digits, cpus[line]);
	draw_owner(pen, marks, &cpus[line], 1);
	cw_pen_print(pen, CW_STYLE_FAINT, "%*s", LOAD_WIDTH,
		     cw_top_percent(marks->frame->load[cpus[line]]).text);
}

static void draw_label(struct cw_pen *pen, const struct cw_map *map, int cpu, int line)
{
	if (line == 0 && map->grouped)
		cw_pen_print(pen, CW_STYLE_TITLE, "node %d",
			     cw_topology_node_id(map->topology, map->topology->cpus[cpu].node));
	else if (line == 0)
		cw_pen_put(pen, CW_STYLE_TITLE, "owner");
	else if (map->scale)
		cw_pen_put(pen, CW_STYLE_FAINT, "load");
}

/* Each scale is tried with groups and then without, since they take room. */
static bool draw_what_fits(struct cw_pen *pen, struct cw_map *map, int height)
{
	while (!cw_map_draw(pen, map, pen->width, height)) {
		map->column_width = 1;
		map->grouped = !map->scale || !map->grouped;
		if (map->grouped)
			map->scale = 2 * map->scale ?: 1;
		if (map->scale > map->cpu_count)
			return false;
	}
	return true;
}

void cw_top_draw_map(struct cw_pen *pen, const struct cw_top_frame *frame, int height)
{
	const struct cw_topology *topology = frame->topology;
	const json_t *status = frame->sample->status;
	struct marks marks = { .frame = frame };
	int order[CW_MAX_CPUS];
	struct cw_map map = { topology,
			      order,
			      cw_machine_order(topology, order),
			      .grouped = true,
			      .draw_label = draw_label,
			      draw_column,
			      &marks };
	struct cw_cpuset isolated = { 0 };

	(void)cw_json_to_cpuset(cw_json_at(status, "reserved"), &marks.reserved);
	(void)cw_json_to_cpuset(cw_json_at(status, "exclusive"), &marks.unshared);
	(void)cw_json_to_cpuset(cw_json_at(status, "isolated"), &isolated);
	marks.unshared = cw_cpuset_or(&marks.unshared, &isolated);
	cw_cpuset_foreach(cpu, &topology->online) {
		int node = cw_topology_node_id(topology, topology->cpus[cpu].node);

		marks.digits = snprintf(NULL, 0, "%d", cpu);
		map.label_width = MAX(map.label_width, snprintf(NULL, 0, "node %d ", node));
	}
	map.column_width = CELL_GAP + marks.digits + 1 + LOAD_WIDTH;
	for (size_t i = frame->row_count; i--;)
		cw_cpuset_foreach(cpu, &frame->rows[i].cpus)
			marks.owners[cpu] = &frame->rows[i];

	if (!map.cpu_count || !draw_what_fits(pen, &map, height - 1))
		return;
	if (map.scale > 1)
		cw_pen_print(pen, CW_STYLE_FAINT, "A column is %d CPUs, and shows their worst. ",
			     map.scale);
	cw_pen_print(pen, CW_STYLE_FAINT, "Capitals lose %.0f ms/s or more.",
		     1000 * CW_TOP_NOTABLE_RATE);
	cw_pen_end_line(pen);
}
