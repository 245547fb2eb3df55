/*
 * A change of cpusets can widen a thread's affinity to the whole cpuset. Before Linux 6.2 that
 * befalls every thread. Since then it befalls only those that have never asked for any, but those
 * include all that isolcpus= keeps off its CPUs. These functions keep affinities as they were.
 */
#pragma once

#include "cgroup/trees.h"
#include "kernel/threads.h"

/* { 0 } has none. */
struct cw_affinities {
	const char *except; /* a cgroup whose threads are to lose theirs, or NULL */
	const struct cw_hierarchy *hierarchy; /* NULL until they are saved */
	struct cw_affinity_note *notes;
	size_t count;
};

/*
 * Before a change to the host's cgroups. It passes over `trees`, which may be NULL, and does
 * nothing a second time. Only one thread may call it.
 */
void cw_affinities_save(struct cw_affinities *affinities, const struct cw_hierarchy *hierarchy,
			const struct cw_trees *trees);

/* The same before a cgroup is made, which may enable the cpuset controller for all. */
void cw_affinities_save_for_controller(struct cw_affinities *affinities,
				       const struct cw_hierarchy *hierarchy,
				       const struct cw_trees *trees);

/*
 * After a save, and just before the write to one cgroup: adds what a service that is starting there
 * has chosen since. Returns false if it is about to choose, so that the write had better wait.
 */
bool cw_affinities_save_new(struct cw_affinities *affinities, const char *cgroup);

/* Whether a service that is starting in that cgroup may be about to set its affinity. */
bool cw_affinity_is_being_chosen(const struct cw_hierarchy *hierarchy, const char *cgroup);

/* After it: gives each thread as much of its choice as its cpuset now allows. */
void cw_affinities_restore(struct cw_affinities *affinities);

/* True before Linux 6.2, unless the change was backported. */
bool cw_kernel_forgets_affinities(void);

/* Whether it is only what isolcpus= gives every thread. */
bool cw_affinity_is_the_kernels(const struct cw_thread *thread);

/* What PID 1 passes on to all that it starts. It is empty if that is any CPU. */
struct cw_cpuset cw_affinity_of_init(const struct cw_hierarchy *hierarchy);

/* Gives `cpus` to each thread in and below the cgroup that has chosen none of its own. */
void cw_affinities_set_default(const struct cw_hierarchy *hierarchy, const char *cgroup,
			       const struct cw_cpuset *cpus);
