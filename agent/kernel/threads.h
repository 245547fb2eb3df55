/* The threads in a part of the cgroup tree, with the CPUs that each may run on. */
#pragma once

#include "base/cpuset.h"
#include "cgroup/hierarchy.h"

struct cw_thread {
	pid_t tid;
	struct cw_cpuset affinity;
	const char *cgroup;
	const struct cw_cpuset *cpuset; /* the effective one */
	pid_t first_tid;                /* the first thread that was listed in its cgroup */
};

struct cw_thread_visitor {
	/* Each may be NULL. A result other than 0 ends the walk and is its result. */
	int (*enter)(int dir_fd, const char *cgroup, void *context);
	int (*found)(const struct cw_thread *thread, void *context);
	bool (*should_enter)(const char *cgroup, void *context);
	/* Unless NULL: cgroups whose cpuset has none of these CPUs are passed over. */
	const struct cw_cpuset *reaching;
	bool is_shallow; /* visit only the cgroup itself, not its descendants */
	void *context;
};

/* Visits `cgroup` and all below it. Returns -E2BIG if they are too many to look at. */
int cw_threads_walk(const struct cw_hierarchy *hierarchy, const char *cgroup,
		    const struct cw_thread_visitor *visitor);

/* Whether a container's runtime has handed over to its program. True if that cannot be told. */
bool cw_program_has_begun(const struct cw_hierarchy *hierarchy, const char *cgroup);

/* A cgroup that lacks the controller has the CPUs of the nearest that has it. */
int cw_effective_cpus(const struct cw_hierarchy *hierarchy, const char *cgroup,
		      struct cw_cpuset *cpus);

/* Describes PID 1. `init` then points to `cpuset`. */
int cw_thread_read_init(const struct cw_hierarchy *hierarchy, struct cw_thread *init,
			struct cw_cpuset *cpuset);

static inline bool cw_thread_is_narrowed(const struct cw_thread *thread)
{
	return !cw_cpuset_is_subset(thread->cpuset, &thread->affinity);
}

/* Whether the thread's affinity is `request`, limited to the thread's cpuset. */
bool cw_thread_has_asked_for(const struct cw_thread *thread, const struct cw_cpuset *request);

/*
 * Sets the thread's affinity, unless that has changed since `thread` was read. With NULL the thread
 * gets its whole cpuset.
 */
void cw_thread_replace_affinity(const struct cw_thread *thread, const struct cw_cpuset *cpus);
