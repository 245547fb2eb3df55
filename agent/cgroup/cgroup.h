/*
 * Reading and writing one cgroup through descriptors. All return -errno on failure, and
 * cw_cgroup_is_gone() tells which failures mean that the cgroup or its controller was removed.
 */
#pragma once

#include <stdint.h>

#include "base/cpuset.h"
#include "cgroup/hierarchy.h"

#define CW_QUOTA_UNLIMITED (-1)
#define CW_ONLINE_FILE "/sys/devices/system/cpu/online"

static inline bool cw_cgroup_is_gone(int code)
{
	return code == -ENOENT || code == -ENODEV;
}

/* Returns a descriptor, and the id that BPF knows it by. A path that is made again gets a new id.
 */
int cw_cgroup_open(const struct cw_hierarchy *hierarchy, const char *path, uint64_t *id);

/* `fd` is open on cpuset.cpus or, for reading, on the effective set. */
int cw_cgroup_read_cpus(int fd, struct cw_cpuset *cpus);
int cw_cgroup_write_cpus(int fd, const struct cw_cpuset *cpus);

/* Reads any file that holds a CPU list. */
int cw_cgroup_read_cpus_at(int dir_fd, const char *path, struct cw_cpuset *cpus);

const char *cw_cgroup_effective_file(const struct cw_hierarchy *hierarchy);
const char *cw_cgroup_quota_file(const struct cw_hierarchy *hierarchy);

/* `fd` is open on the quota file. The period stays as it is. */
int cw_cgroup_read_quota(int fd, int64_t *microseconds);
int cw_cgroup_write_quota(const struct cw_hierarchy *hierarchy, int fd, int64_t microseconds);

/* On v2: whether a cgroup's children have the cpuset controller, and giving it to them. */
bool cw_cgroup_passes_cpuset(int dir_fd);
int cw_cgroup_enable_cpuset(int dir_fd);

/* On v1 a cpuset cannot shrink below its descendants': moves them all into `cpus` first. */
int cw_cgroup_narrow_descendants(int dir_fd, const struct cw_cpuset *cpus);

/* Some process in the cgroup or below it, or 0 if there is none. */
pid_t cw_cgroup_any_process(int dir_fd);
bool cw_cgroup_is_populated(int dir_fd);

/* Opens the cgroup with that id, at or below `dir_fd`. Returns the descriptor or -errno. */
int cw_cgroup_open_by_id(int dir_fd, uint64_t id);

struct cw_cgroup_visitor {
	/* Each may be NULL. A result other than 0 ends the walk and is its result. */
	int (*enter)(int dir_fd, const char *path, void *context);
	int (*leave)(int dir_fd, const char *path, void *context);
	/* Asked first. A cgroup that is not entered is not even opened. */
	bool (*should_enter)(const char *path, void *context);
	void *context;
};

/* Visits the cgroups below `dir_fd`, whose own path is `path`. */
int cw_cgroup_walk(int dir_fd, const char *path, const struct cw_cgroup_visitor *visitor);
