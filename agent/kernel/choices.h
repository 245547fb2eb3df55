/* Finds what has chosen CPUs or memory nodes. Each function returns 0 or -errno. */
#pragma once

#include "cgroup/hierarchy.h"
#include "cgroup/unit.h"
#include "model/choice.h"

struct cw_choice_search {
	const struct cw_hierarchy *hierarchy;
	bool with_threads;
	pid_t except; /* a thread to pass over, or 0 */
	bool (*should_enter)(const char *cgroup, void *context);
	/* Replaces a cpuset that the agent has written by what it was before. */
	void (*recall)(const char *cgroup, struct cw_cpuset *cpus, void *context);
	/* What people call the container in that cgroup, or NULL. */
	const char *(*name)(const char *cgroup, void *context);
	void *context;
};

/*
 * Finds cpusets and affinities. Add the units' choices first, since a unit's settings explain its
 * threads' affinities.
 */
int cw_choices_find(struct cw_choices *choices, const struct cw_choice_search *search);

/*
 * Call this after cw_choices_find(). For each cpuset above `cgroup`, it adds a choice for another
 * workload that the same cpuset confines.
 */
int cw_choices_find_siblings(struct cw_choices *choices, const struct cw_choice_search *search,
			     const char *cgroup);

/* Finds the NUMA nodes that one workload's memory is bound to, or that hold most of it. */
int cw_choices_find_memory(struct cw_choices *choices, const struct cw_choice_search *search,
			   const char *cgroup);

int cw_choices_add_unit(struct cw_choices *choices, const char *name, const char *cgroup,
			const struct cw_unit_cpus *settings);

/* The CPUs of those NUMA nodes, by the kernel's ids. */
struct cw_cpuset cw_kernel_cpus_of_nodes(const struct cw_cpuset *nodes);

/* The nodes to which a process's memory policy keeps it. Empty if it has no such policy. */
struct cw_cpuset cw_process_memory_nodes(pid_t pid);
