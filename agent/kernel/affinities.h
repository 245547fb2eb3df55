/*
 * A cpuset change can widen a thread's affinity to the whole cpuset. Before Linux 6.2 that happens
 * to every thread. Since 6.2 it happens only to threads that never called sched_setaffinity(), but
 * that includes the threads that isolcpus= keeps off the isolated CPUs. These functions preserve
 * affinities across such a change.
 */
#pragma once

#include "cgroup/trees.h"
#include "kernel/threads.h"

/* { 0 } is empty. */
struct cw_affinities {
	const char *except; /* a cgroup whose threads' affinities are not saved, or NULL */
	const struct cw_hierarchy *hierarchy; /* NULL until they are saved */
	struct cw_affinity_note *notes;
	size_t count;
};

/*
 * Call this before changing the host's cgroups. It skips `trees`, which may be NULL. A second call
 * on the same `affinities` does nothing. Only one thread may call it.
 */
void cw_affinities_save(struct cw_affinities *affinities, const struct cw_hierarchy *hierarchy,
			const struct cw_trees *trees);

/* The same, before creating a cgroup, which may enable the cpuset controller for the whole host. */
void cw_affinities_save_for_controller(struct cw_affinities *affinities,
				       const struct cw_hierarchy *hierarchy,
				       const struct cw_trees *trees);

/*
 * Call this after a save, just before writing one cgroup. It adds the affinities that a starting
 * service has set there since. Returns false if the service is about to set one, in which case the
 * write should wait.
 */
bool cw_affinities_save_new(struct cw_affinities *affinities, const char *cgroup);

/* Replaces what was saved for a cgroup's threads with their present affinities. */
void cw_affinities_save_again(struct cw_affinities *affinities, const char *cgroup);

/* Whether a service that is starting in that cgroup may be about to set its affinity. */
bool cw_affinity_is_being_chosen(const struct cw_hierarchy *hierarchy, const char *cgroup);

/*
 * Call this after the change. Each thread gets as much of its saved affinity as its cpuset allows.
 */
void cw_affinities_restore(struct cw_affinities *affinities);

/* True before Linux 6.2, unless the change was backported. */
bool cw_kernel_forgets_affinities(void);

/* Whether the thread's affinity is just the default that isolcpus= gives every thread. */
bool cw_affinity_is_the_kernels(const struct cw_thread *thread);

/* The affinity that PID 1's children inherit. Empty if it is unrestricted. */
struct cw_cpuset cw_affinity_of_init(const struct cw_hierarchy *hierarchy);

/* Gives `cpus` to each thread in and below the cgroup that has chosen none of its own. */
void cw_affinities_set_default(const struct cw_hierarchy *hierarchy, const char *cgroup,
			       const struct cw_cpuset *cpus);
