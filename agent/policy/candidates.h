/* CPUs to choose from, and kubelet's order of preference among the groups that hold them. */
#pragma once

#include "policy/layout.h"

struct cw_candidates {
	const struct cw_layout *layout;
	struct cw_cpuset cpus;
	uint16_t count[CW_LEVEL_COUNT][CW_MAX_CPUS]; /* how many of each group's CPUs are left */
};

struct cw_group_list {
	int length;
	uint16_t groups[CW_MAX_CPUS];
};

void cw_candidates_init(struct cw_candidates *pool, const struct cw_layout *layout,
			const struct cw_cpuset *cpus);
void cw_candidates_remove(struct cw_candidates *pool, int cpu);

/* The CPUs that a group still has in the pool. */
struct cw_cpuset cw_candidates_group_cpus(const struct cw_candidates *pool, enum cw_level level,
					  int group);

/* Nodes and sockets: the outer level is the one with fewer groups, and nodes on a tie. */
enum cw_level cw_outer_level(const struct cw_layout *layout);
enum cw_level cw_inner_level(const struct cw_layout *layout);

/*
 * Lists the groups that have CPUs left: parent by parent, and within a parent by fewest CPUs left,
 * then by id. Using up the fullest groups first keeps the others whole.
 */
void cw_candidates_list(const struct cw_candidates *pool, enum cw_level level,
			struct cw_group_list *list);
