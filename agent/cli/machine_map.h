/* Draws CPUs in columns, which wrap into bands as words do into lines. */
#pragma once

#include "cli/pen.h"
#include "policy/topology.h"

struct cw_map {
	const struct cw_topology *topology;
	const int *cpus; /* all or a part of cw_machine_order() */
	int cpu_count;
	int scale; /* CPUs per two-line column; 0 draws a core per column and a thread per line */
	bool grouped; /* by NUMA node, and with a gap between L3 caches */
	bool spaced;  /* an empty line follows each band of several lines */
	int label_width, column_width;
	/* Each draws one line: of the label before a node's first CPU, or of a column. */
	void (*draw_label)(struct cw_pen *pen, const struct cw_map *map, int cpu, int line);
	void (*draw_column)(struct cw_pen *pen, const struct cw_map *map, const int *cpus,
			    int count, int line);
	const void *context;
};

/* Lists the online CPUs by socket, NUMA node, L3 cache and core, and returns their number. */
int cw_machine_order(const struct cw_topology *topology, int order[CW_MAX_CPUS]);

/* Returns false, and draws nothing, if it does not fit. */
bool cw_map_draw(struct cw_pen *pen, const struct cw_map *map, int width, int height);
