#include "cli/machine_map.h"

#include <sys/param.h>

#define NODE_GAP 2

struct column {
	const int *cpus;
	int count, lines, x, y;
	enum boundary {
		NO_BOUNDARY,
		NEW_L3,
		NEW_NODE
	} starts;
};

struct layout {
	const struct cw_map *map;
	struct column columns[CW_MAX_CPUS], *end;
	int height;
};

static int compare_cpus(const void *left, const void *right, void *topology)
{
	const struct cw_cpu *cpus = ((const struct cw_topology *)topology)->cpus;
	const struct cw_cpu *a = &cpus[*(const int *)left], *b = &cpus[*(const int *)right];

	if (a->socket != b->socket)
		return a->socket < b->socket ? -1 : 1;
	if (a->node != b->node)
		return a->node < b->node ? -1 : 1;
	if (a->l3 != b->l3)
		return a->l3 < b->l3 ? -1 : 1;
	return a->core - b->core ?: (int)(a - b);
}

int cw_machine_order(const struct cw_topology *topology, int order[CW_MAX_CPUS])
{
	int count = 0;

	cw_cpuset_foreach(cpu, &topology->online)
		order[count++] = cpu;
	qsort_r(order, count, sizeof(*order), compare_cpus, (void *)topology);
	return count;
}

static void make_columns(struct layout *layout)
{
	const struct cw_map *map = layout->map;
	struct column *column = layout->end = layout->columns;

	for (int i = 0; i < map->cpu_count; i++) {
		const struct cw_cpu *cpu = &map->topology->cpus[map->cpus[i]];
		const struct cw_cpu *last = &map->topology->cpus[map->cpus[MAX(i - 1, 0)]];
		enum boundary starts = NO_BOUNDARY;

		if (i == 0 || (map->grouped && cpu->node != last->node))
			starts = NEW_NODE;
		else if (map->grouped && cpu->l3 != last->l3)
			starts = NEW_L3;
		if (starts ||
		    (map->scale ? column->count == map->scale : cpu->core != last->core)) {
			column = layout->end++;
			*column = (struct column){ &map->cpus[i], .starts = starts };
		}
		column->count++;
		column->lines = map->scale ? 2 : column->count;
	}
}

/* The width of the node, cache or single column that starts with `first`. */
static int group_width(const struct layout *layout, const struct column *first)
{
	int width = layout->map->column_width;

	for (const struct column *it = first + 1; it < layout->end && it->starts < first->starts;
	     it++)
		width += layout->map->column_width + (it->starts == NEW_L3);
	return width;
}

/* Places the columns, keeping groups whole. Returns how many bands they take. */
static int wrap(struct layout *layout, int width)
{
	const struct cw_map *map = layout->map;
	int bands = 0, x = width, y = 0;

	layout->height = 0;
	for (struct column *it = layout->columns; it < layout->end; it++) {
		x += it->starts == NEW_NODE ? NODE_GAP + map->label_width : it->starts == NEW_L3;
		if (x + group_width(layout, it) > width) {
			bands++;
			x = map->label_width;
			y = layout->height + (map->spaced && layout->height - y > 1);
		}
		it->x = x;
		it->y = y;
		x += map->column_width;
		layout->height = MAX(layout->height, y + it->lines);
	}
	return bands;
}

static void draw_line(struct cw_pen *pen, const struct layout *layout, int y)
{
	const struct cw_map *map = layout->map;

	for (const struct column *it = layout->columns; it < layout->end; it++) {
		if (y < it->y || y >= it->y + it->lines)
			continue;
		cw_pen_move(pen, it->x - map->label_width);
		if (it->starts == NEW_NODE)
			map->draw_label(pen, map, it->cpus[0], y - it->y);
		cw_pen_move(pen, it->x);
		map->draw_column(pen, map, it->cpus, it->count, y - it->y);
	}
	cw_pen_end_line(pen);
}

bool cw_map_draw(struct cw_pen *pen, const struct cw_map *map, int width, int height)
{
	int narrowest = map->label_width + map->column_width, bands;
	struct layout layout = { .map = map };

	make_columns(&layout);
	bands = wrap(&layout, width);
	if (width < narrowest || layout.height > height)
		return false;
	/* The narrowest width that needs no more bands makes the bands even. */
	while (width > narrowest && wrap(&layout, width - 1) <= bands && layout.height <= height)
		width--;
	wrap(&layout, width);
	for (int y = 0; y < layout.height; y++)
		draw_line(pen, &layout, y);
	return true;
}
