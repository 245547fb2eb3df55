/*
 * Making, joining and deleting the cgroups that `run` owns, through libcgroup. These calls are
 * slow, and all must come from one thread.
 */
#pragma once

#include <stdint.h>

#include "cgroup/hierarchy.h"

int cw_owned_cgroup_init(const struct cw_hierarchy *hierarchy, struct cw_error *error);

/* Keeps other agents off the tree until `dir_fd` is closed. Returns -EBUSY if one has it. */
int cw_owned_cgroup_lock(int dir_fd, const char *path, struct cw_error *error);

/* Makes `path` and whichever of its ancestors are missing, each ready to take tasks. */
int cw_owned_cgroup_make(const struct cw_hierarchy *hierarchy, const char *path, bool with_memory,
			 struct cw_error *error);

int cw_owned_cgroup_set_shares(const struct cw_hierarchy *hierarchy, const char *path,
			       int64_t shares, struct cw_error *error);
int cw_owned_cgroup_set_quota(const struct cw_hierarchy *hierarchy, const char *path,
			      int64_t microseconds, struct cw_error *error);
int cw_owned_cgroup_set_memory(const struct cw_hierarchy *hierarchy, const char *path,
			       int64_t bytes, struct cw_error *error);

/*
 * On v1: sets cgroup.clone_children, so that new children inherit the cpuset and this setting. That
 * saves writes, each of which walks every cpuset on the machine.
 */
void cw_owned_cgroup_set_cloning(const struct cw_hierarchy *hierarchy, const char *path,
				 bool is_on);

/* Whether the kernel denies SCHED_FIFO and SCHED_RR to the tasks of a new cpu cgroup. */
bool cw_owned_cgroup_denies_real_time(const struct cw_hierarchy *hierarchy);

#define CW_REAL_TIME_ADVICE                                                                        \
	"this kernel gives a new cgroup no cpu.rt_runtime_us, so its tasks cannot take "           \
	"SCHED_FIFO or SCHED_RR; for a command that needs them, use 'cpuwarden run --realtime'"

/* If new cpu cgroups deny real time, a process `in_real_time` joins the root cpu cgroup instead. */
int cw_owned_cgroup_join(const struct cw_hierarchy *hierarchy, const char *path, bool with_memory,
			 bool in_real_time, pid_t pid, struct cw_error *error);

/* Deletes `path` and all below it. It moves no task, and returns -EBUSY while any remain. */
int cw_owned_cgroup_delete(const struct cw_hierarchy *hierarchy, const char *path);
