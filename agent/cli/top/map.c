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
#define NODE_GAP 2

enum boundary {
	NO_BOUNDARY,
	NEW_L3,
	NEW_NODE,
};

struct column {
	int first, count; /* within the order */
	enum boundary starts;
	int band, x;
};

struct map {
	const struct cw_top_frame *frame;
	const struct cw_top_row *owners[CW_MAX_CPUS];
	struct cw_cpuset reserved;
	struct cw_cpuset unshared; /* isolated or exclusive, even with no owner running */
	int order[CW_MAX_CPUS], cpu_count;
	int digits, label_width;

	int scale;    /* CPUs in a column; 0 for a numbered core */
	bool grouped; /* by node and cache, which takes room */
	struct column columns[CW_MAX_CPUS];
	int column_count, column_width, band_height;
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

static const struct cw_cpu *cpu_at(const struct map *map, int index)
{
	return &map->frame->topology->cpus[map->order[index]];
}

static enum boundary boundary_before(const struct map *map, int index)
{
	if (index == 0)
		return NEW_NODE;
	if (!map->grouped)
		return NO_BOUNDARY;
	if (cpu_at(map, index)->node != cpu_at(map, index - 1)->node)
		return NEW_NODE;
	return cpu_at(map, index)->l3 != cpu_at(map, index - 1)->l3 ? NEW_L3 : NO_BOUNDARY;
}

static void make_columns(struct map *map)
{
	struct column *column = map->columns;

	map->column_count = 0;
	map->column_width = map->scale ? 1 : CELL_GAP + map->digits + 1 + LOAD_WIDTH;
	map->band_height = map->scale ? 2 : 1;
	for (int i = 0; i < map->cpu_count; i++) {
		enum boundary starts = boundary_before(map, i);

		if (starts || (map->scale ? column->count == map->scale
					  : cpu_at(map, i)->core != cpu_at(map, i - 1)->core)) {
			column = &map->columns[map->column_count++];
			*column = (struct column){ .first = i, .starts = starts };
		}
		column->count++;
		if (!map->scale)
			map->band_height = MAX(map->band_height, column->count);
	}
}

/* The width of the node, cache or single column that starts at `index`. */
static int group_width(const struct map *map, int index)
{
	enum boundary level = map->columns[index].starts;
	int width = map->column_width;

	while (++index < map->column_count && map->columns[index].starts < level)
		width += map->column_width + (map->columns[index].starts == NEW_L3);
	return width;
}

/* Wraps the columns into bands as words into lines, keeping groups whole. Returns how many. */
static int wrap(struct map *map, int width)
{
	int band = -1, x = width;

	for (int i = 0; i < map->column_count; i++) {
		struct column *column = &map->columns[i];

		x += column->starts == NEW_NODE ? NODE_GAP + map->label_width
						: column->starts == NEW_L3;
		if (x + group_width(map, i) > width) {
			band++;
			x = map->label_width;
		}
		column->band = band;
		column->x = x;
		x += map->column_width;
	}
	return band + 1;
}

static bool lay_out(struct map *map, int scale, bool grouped, int width, int height)
{
	int bands, narrowest;

	map->scale = scale;
	map->grouped = grouped;
	make_columns(map);
	narrowest = map->label_width + map->column_width;
	bands = wrap(map, width);
	if (width < narrowest || bands * map->band_height > height)
		return false;
	/* The least width that takes no more bands makes them even. */
	while (width > narrowest && wrap(map, width - 1) <= bands)
		width--;
	wrap(map, width);
	return true;
}

static bool choose_layout(struct map *map, int width, int height)
{
	if (lay_out(map, 0, true, width, height))
		return true;
	for (int scale = 1; scale <= map->cpu_count; scale *= 2)
		if (lay_out(map, scale, true, width, height) ||
		    lay_out(map, scale, false, width, height))
			return true;
	return false;
}

/* Of several owners the worst victim is shown, which is the earliest row. */
static void draw_owner(struct cw_pen *pen, const struct map *map, const int *cpus, int count)
{
	const struct cw_top_row *worst = NULL;
	bool reserved = false, unshared = false;

	for (int i = 0; i < count; i++) {
		const struct cw_top_row *owner = map->owners[cpus[i]];

		if (owner && (!worst || owner < worst))
			worst = owner;
		reserved |= cw_cpuset_has(&map->reserved, cpus[i]);
		unshared |= cw_cpuset_has(&map->unshared, cpus[i]);
	}
	if (worst)
		cw_top_draw_letter(pen, worst);
	else
		cw_pen_put(pen, CW_STYLE_PLAIN, reserved ? "*" : unshared ? "-" : ".");
}

static void draw_bar(struct cw_pen *pen, const struct map *map, const int *cpus, int count)
{
	static const char *const bars[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	const int levels = CW_ARRAY_SIZE(bars);
	double load = NAN;

	for (int i = 0; i < count; i++)
		load = fmax(load, map->frame->load[cpus[i]]);
	if (isnan(load))
		cw_pen_put(pen, CW_STYLE_FAINT, "-");
	else if (pen->utf8)
		cw_pen_put(pen, CW_STYLE_FAINT, bars[MIN((int)(load * levels), levels - 1)]);
	else
		cw_pen_print(pen, CW_STYLE_FAINT, "%d", MIN((int)(load * 10), 9));
}

static void draw_thread(struct cw_pen *pen, const struct map *map, int cpu)
{
	cw_pen_print(pen, CW_STYLE_PLAIN, "%*d", CELL_GAP + map->digits, cpu);
	draw_owner(pen, map, &cpu, 1);
	cw_pen_print(pen, CW_STYLE_FAINT, "%*s", LOAD_WIDTH,
		     cw_top_percent(map->frame->load[cpu]).text);
}

static void draw_label(struct cw_pen *pen, const struct map *map, int index, int line)
{
	if (line == 0 && map->grouped)
		cw_pen_print(pen, CW_STYLE_TITLE, "node %d",
			     cw_topology_node_id(map->frame->topology, cpu_at(map, index)->node));
	else if (line == 0)
		cw_pen_put(pen, CW_STYLE_TITLE, "owner");
	else if (map->scale)
		cw_pen_put(pen, CW_STYLE_FAINT, "load");
}

static void draw_line(struct cw_pen *pen, const struct map *map, int band, int line)
{
	for (const struct column *column = map->columns; column < map->columns + map->column_count;
	     column++) {
		const int *cpus = &map->order[column->first];

		if (column->band != band)
			continue;
		cw_pen_move(pen, column->x - map->label_width);
		if (column->starts == NEW_NODE)
			draw_label(pen, map, column->first, line);
		cw_pen_move(pen, column->x);
		if (map->scale)
			(line ? draw_bar : draw_owner)(pen, map, cpus, column->count);
		else if (line < column->count)
			draw_thread(pen, map, cpus[line]);
	}
	cw_pen_end_line(pen);
}

static void draw_caption(struct cw_pen *pen, const struct map *map)
{
	if (map->scale > 1)
		cw_pen_print(pen, CW_STYLE_FAINT, "A column is %d CPUs, and shows their worst. ",
			     map->scale);
	cw_pen_print(pen, CW_STYLE_FAINT, "Capitals lose %.0f ms/s or more.",
		     1000 * CW_TOP_NOTABLE_RATE);
	cw_pen_end_line(pen);
}

void cw_top_draw_map(struct cw_pen *pen, const struct cw_top_frame *frame, int height)
{
	struct map map = { .frame = frame };
	struct cw_cpuset isolated = { 0 };

	map.cpu_count = cw_machine_order(frame->topology, map.order);
	(void)cw_json_to_cpuset(cw_json_at(frame->sample->status, "reserved"), &map.reserved);
	(void)cw_json_to_cpuset(cw_json_at(frame->sample->status, "exclusive"), &map.unshared);
	(void)cw_json_to_cpuset(cw_json_at(frame->sample->status, "isolated"), &isolated);
	map.unshared = cw_cpuset_or(&map.unshared, &isolated);
	cw_cpuset_foreach(cpu, &frame->topology->online) {
		int node = cw_topology_node_id(frame->topology, frame->topology->cpus[cpu].node);

		map.digits = snprintf(NULL, 0, "%d", cpu);
		map.label_width = MAX(map.label_width, snprintf(NULL, 0, "node %d ", node));
	}
	for (size_t i = frame->row_count; i--;)
		cw_cpuset_foreach(cpu, &frame->rows[i].cpus)
			map.owners[cpu] = &frame->rows[i];

	if (!map.cpu_count || !choose_layout(&map, pen->width, height - 1))
		return;
	for (int band = 0; band <= map.columns[map.column_count - 1].band; band++)
		for (int line = 0; line < map.band_height; line++)
			draw_line(pen, &map, band, line);
	draw_caption(pen, &map);
}
