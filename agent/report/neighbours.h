/* Finds who else can run on each exclusive CPU. */
#pragma once

#include "cgroup/trees.h"
#include "model/snapshot.h"
#include "model/subject.h"

struct cw_conditions_input {
	const struct cw_hierarchy *hierarchy;
	const struct cw_trees *trees;
	const struct cw_snapshot *snapshot;
	bool shields_host;
	const struct cw_topology *topology;
};

/* Set `input`, and zero the rest. */
struct cw_neighbours {
	const struct cw_conditions_input *input;
	int result;               /* -errno if some could not be looked at */
	struct cw_cpuset pending; /* the CPUs that have no intruder so far */
	/* For each other CPU, a sentence about its first intruder. */
	json_t *intruders[CW_MAX_CPUS];
};

void cw_neighbours_find(struct cw_neighbours *neighbours, const struct cw_subjects *subjects);
void cw_neighbours_clear(struct cw_neighbours *neighbours);

/* A sentence about an intruder that can run on the subject's CPUs, or NULL. */
const char *cw_neighbours_intruder(const struct cw_neighbours *neighbours,
				   const struct cw_subject *subject);
