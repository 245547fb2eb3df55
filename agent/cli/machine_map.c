/*
 * Each L3 cache is a block, under its socket and NUMA node. A column is a core and its rows are
 * its threads, so that a core with two owners stands out:
 *
 *   Socket 0, NUMA node 0
 *     L3 0    0*   1A   2B   3.
 *             8*   9A  10.  11.
 */
#include "cli/machine_map.h"

#include <string.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/text.h"

#define PAGE_WIDTH 80
#define LABEL_WIDTH 9
#define MAX_NAME_WIDTH 56 /* longer names do not widen the legend */
#define LETTERS 26

#define RESERVED (-1)
#define SHARED (-2)
#define ISOLATED (-3)

struct canvas {
	FILE *out;
	const struct cw_machine_map *map;
	int owner_of[CW_MAX_CPUS]; /* an index into the owners, or one of the three above */
	int digits, symbol_width;
};

struct symbol {
	char text[8];
};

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

void cw_machine_describe(FILE *out, const struct cw_topology *topology)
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

/* Colour only repeats what the symbol says. */
static void paint(const struct canvas *canvas, int owner, const char *text)
{
	static const char *const palette[] = {
		"30;42", "30;46", "30;43", "97;45", "97;44", "97;41"
	};

	if (!canvas->map->colour || owner == SHARED || owner == ISOLATED)
		fputs(text, canvas->out);
	else
		fprintf(canvas->out, "\033[%sm%s\033[0m",
			owner == RESERVED ? "7" : palette[owner % CW_ARRAY_SIZE(palette)], text);
}

static int cell_width(const struct canvas *canvas)
{
	return 2 + canvas->digits + canvas->symbol_width;
}

/* Draws the lowest CPU that each core still has in `left`, and takes it out. */
static void draw_row(const struct canvas *canvas, const int *cores, int count,
		     struct cw_cpuset *left, int gap)
{
	for (int i = 0; i < count; i++) {
		int cpu = cw_cpuset_next(left, -1), length;
		char cell[32];

		while (cpu >= 0 && canvas->map->topology->cpus[cpu].core != cores[i])
			cpu = cw_cpuset_next(left, cpu);
		gap += cell_width(canvas);
		if (cpu < 0)
			continue;
		cw_cpuset_remove(left, cpu);
		length = snprintf(cell, sizeof(cell), "%*d%s", canvas->digits, cpu,
				  symbol_of(canvas->owner_of[cpu]).text);
		fprintf(canvas->out, "%*s", gap - canvas->digits - canvas->symbol_width, "");
		paint(canvas, canvas->owner_of[cpu], cell);
		gap = canvas->digits + canvas->symbol_width - length;
	}
	fputc('\n', canvas->out);
}

/* As many cores as fit side by side. Returns how many rows they took. */
static int draw_band(const struct canvas *canvas, const char *label, const int *cores, int count,
		     const struct cw_cpuset *block)
{
	struct cw_cpuset left = { 0 };
	int rows = 0;

	cw_cpuset_foreach(cpu, block)
		for (int i = 0; i < count; i++)
			if (canvas->map->topology->cpus[cpu].core == cores[i])
				cw_cpuset_add(&left, cpu);
	for (; !cw_cpuset_is_empty(&left); rows++) {
		int used = fprintf(canvas->out, "%s", rows ? "" : label);

		draw_row(canvas, cores, count, &left, MAX(LABEL_WIDTH - used, 0));
	}
	return rows;
}

static void draw_block(const struct canvas *canvas, int l3, const struct cw_cpuset *block)
{
	int fit = (PAGE_WIDTH - LABEL_WIDTH) / cell_width(canvas), bands, per_band;
	int cores[CW_MAX_CPUS], count = 0;
	struct cw_cpuset seen = { 0 };
	char label[32];

	cw_cpuset_foreach(cpu, block) {
		int core = canvas->map->topology->cpus[cpu].core;

		if (!cw_cpuset_has(&seen, core))
			cores[count++] = core;
		cw_cpuset_add(&seen, core);
	}
	bands = MAX(howmany(count, fit), 1);
	per_band = howmany(count, bands);
	snprintf(label, sizeof(label), "  L3 %d", l3);
	for (int first = 0; first < count; first += per_band) {
		int rows = draw_band(canvas, first ? "" : label, cores + first,
				     MIN(per_band, count - first), block);

		/* Or the next band would look like more threads of these cores. */
		if (rows > 1 && first + per_band < count)
			fputc('\n', canvas->out);
	}
}

static int compare_blocks(const struct cw_cpu *a, const struct cw_cpu *b)
{
	if (a->socket != b->socket)
		return a->socket < b->socket ? -1 : 1;
	if (a->node != b->node)
		return a->node < b->node ? -1 : 1;
	return (a->l3 > b->l3) - (a->l3 < b->l3);
}

static int compare_cpus(const void *left, const void *right, void *topology)
{
	const struct cw_cpu *cpus = ((const struct cw_topology *)topology)->cpus;
	int a = *(const int *)left, b = *(const int *)right;
	int order = compare_blocks(&cpus[a], &cpus[b]);

	if (order)
		return order;
	return cpus[a].core != cpus[b].core ? cpus[a].core - cpus[b].core : a - b;
}

int cw_machine_order(const struct cw_topology *topology, int order[CW_MAX_CPUS])
{
	int count = 0;

	cw_cpuset_foreach(cpu, &topology->online)
		order[count++] = cpu;
	qsort_r(order, count, sizeof(*order), compare_cpus, (void *)topology);
	return count;
}

static void draw_blocks(const struct canvas *canvas)
{
	const struct cw_cpu *cpus = canvas->map->topology->cpus, *previous = NULL;
	struct cw_cpuset left = canvas->map->topology->online;

	while (!cw_cpuset_is_empty(&left)) {
		const struct cw_cpu *first = &cpus[cw_cpuset_next(&left, -1)];
		struct cw_cpuset block = { 0 };

		cw_cpuset_foreach(cpu, &left)
			if (compare_blocks(&cpus[cpu], first) < 0)
				first = &cpus[cpu];
		cw_cpuset_foreach(cpu, &left)
			if (compare_blocks(&cpus[cpu], first) == 0)
				cw_cpuset_add(&block, cpu);
		if (!previous || previous->socket != first->socket || previous->node != first->node)
			fprintf(canvas->out, "Socket %d, NUMA node %d\n", first->socket,
				cw_topology_node_id(canvas->map->topology, first->node));
		draw_block(canvas, first->l3, &block);
		left = cw_cpuset_minus(&left, &block);
		previous = first;
	}
}

static void draw_key(const struct canvas *canvas, int owner, const char *name, int name_width,
		     const struct cw_cpuset *cpus)
{
	struct symbol symbol = symbol_of(owner);

	fputs("  ", canvas->out);
	paint(canvas, owner, symbol.text);
	fprintf(canvas->out, "%*s  %-*s  %s\n", canvas->symbol_width - (int)strlen(symbol.text), "",
		name_width, CW_PRINTABLE(name),
		cw_cpuset_is_empty(cpus) ? "none" : CW_CPULIST(cpus));
}

static void draw_legend(const struct canvas *canvas)
{
	const struct cw_machine_map *map = canvas->map;
	struct cw_cpuset shared = { 0 };
	size_t width = strlen("reserved");

	cw_cpuset_foreach(cpu, &map->topology->online)
		if (canvas->owner_of[cpu] == SHARED)
			cw_cpuset_add(&shared, cpu);
	for (size_t i = 0; i < map->owner_count; i++)
		width = MAX(width, MIN(strlen(map->owners[i].name), MAX_NAME_WIDTH));

	draw_key(canvas, RESERVED, "reserved", (int)width, &map->reserved);
	draw_key(canvas, SHARED, "shared", (int)width, &shared);
	if (!cw_cpuset_is_empty(&map->isolated))
		draw_key(canvas, ISOLATED, "isolated", (int)width, &map->isolated);
	for (size_t i = 0; i < map->owner_count; i++)
		draw_key(canvas, (int)i, map->owners[i].name, (int)width, &map->owners[i].cpus);
}

void cw_machine_map_draw(FILE *out, const struct cw_machine_map *map)
{
	struct canvas canvas = { .out = out, .map = map };

	cw_cpuset_foreach(cpu, &map->topology->online) {
		canvas.owner_of[cpu] = cw_cpuset_has(&map->reserved, cpu)   ? RESERVED
				       : cw_cpuset_has(&map->isolated, cpu) ? ISOLATED
									    : SHARED;
		canvas.digits = snprintf(NULL, 0, "%d", cpu);
	}
	for (size_t i = 0; i < map->owner_count; i++)
		cw_cpuset_foreach(cpu, &map->owners[i].cpus)
			canvas.owner_of[cpu] = (int)i;
	canvas.symbol_width = (int)strlen(symbol_of((int)map->owner_count - 1).text);

	draw_blocks(&canvas);
	fputc('\n', out);
	draw_legend(&canvas);
}
