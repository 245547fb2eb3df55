/*
 * Reading and writing one cgroup through descriptors. All return -errno on failure, and
 * cw_cgroup_is_gone() tells which failures mean that the cgroup or its controller was removed.
 */
#pragma once

#include <stdint.h>

#include "base/cpuset.h"
#include "cgroup/hierarchy.h"

#define CW_QUOTA_UNLIMITED (-1)
#define CW_QUOTA_FILE "cpu.max"
#define CW_V1_QUOTA_FILE "cpu.cfs_quota_us"
#define CW_ONLINE_FILE "/sys/devices/system/cpu/online"

static inline bool cw_cgroup_is_gone(int code)
{
	return code == -ENOENT || code == -ENODEV;
}

/* Returns a descriptor, and the id that BPF knows the cgroup by. A recreated path has a new id. */
int cw_cgroup_open(const struct cw_hierarchy *hierarchy, const char *path, uint64_t *id);

int cw_cgroup_read_id(int dir_fd, uint64_t *id);

/* `fd` is open on cpuset.cpus or, for reading, on the effective set. */
int cw_cgroup_read_cpus(int fd, struct cw_cpuset *cpus);
int cw_cgroup_write_cpus(int fd, const struct cw_cpuset *cpus);

/* Every CPU, online or not, except the CPUs of partitions: an overlap would invalidate those. */
int cw_cgroup_read_all_cpus(const struct cw_hierarchy *hierarchy, struct cw_cpuset *all);
/* On v2: empties a cpuset, so that it inherits. If the kernel refuses, writes `all` instead. */
int cw_cgroup_clear_cpus(int fd, const struct cw_cpuset *all);

/* Reads a short file, or the start of a long one. */
int cw_cgroup_read_text_at(int dir_fd, const char *path, char *text, size_t size);
/* Reads any file that holds a CPU list. */
int cw_cgroup_read_cpus_at(int dir_fd, const char *path, struct cw_cpuset *cpus);

const char *cw_cgroup_effective_file(const struct cw_hierarchy *hierarchy);
const char *cw_cgroup_quota_file(const struct cw_hierarchy *hierarchy);

/* `fd` is open on the quota file. The period stays as it is. */
int cw_cgroup_read_quota(int fd, int64_t *microseconds);
int cw_cgroup_write_quota(const struct cw_hierarchy *hierarchy, int fd, int64_t microseconds);

/* Whether the cgroup or an ancestor has a quota below `cpus` CPUs. If so, `why` names it. */
bool cw_cgroup_quota_is_below(const struct cw_hierarchy *hierarchy, const char *cgroup, int cpus,
			      struct cw_error *why);

/* On v2: whether a cgroup's children have the cpuset controller, and giving it to them. */
bool cw_cgroup_passes_cpuset(int dir_fd);
int cw_cgroup_enable_cpuset(int dir_fd);

/* On v2: whether any descendant is restricted to some CPUs or memory nodes. True on error. */
bool cw_cgroup_cpuset_is_used_below(const struct cw_hierarchy *hierarchy, const char *path);

/* Whether the cgroup is below a user's own systemd (user@UID.service). */
bool cw_cgroup_is_rootless(const char *path);

/* Gives one of a cgroup's files the value that its parent's has. */
int cw_cgroup_inherit(int dir_fd, const char *file);

/* Whether the cgroup has children. True on error. */
bool cw_cgroup_has_children(int dir_fd);

/* Whether the cgroup or a descendant has a task. On v1 a task that is moving can be missed. */
bool cw_cgroup_is_populated(int dir_fd);

/* Opens the cgroup with that id in `dir_fd`'s hierarchy. Returns the descriptor, or -errno. */
int cw_cgroup_open_by_id(int dir_fd, uint64_t id);

/* How many levels a walk goes down. Workloads can nest cgroups without end; BPF stops too. */
#define CW_CGROUP_WALK_DEPTH 49
/* A `budget` for walks over other users' cgroups, which any user with a session can create. */
#define CW_CGROUP_WALK_LIMIT 20000

struct cw_cgroup_visitor {
	/* Each may be NULL. A result other than 0 ends the walk and is its result. */
	int (*enter)(int dir_fd, const char *path, void *context);
	int (*leave)(int dir_fd, const char *path, void *context);
	/* Asked first. A cgroup that is not entered is not even opened. */
	bool (*should_enter)(const char *path, void *context);
	void *context;
	/* Unless NULL: how many more cgroups the walk may meet before it ends with -E2BIG. */
	unsigned int *budget;
};

/* Visits the cgroups below `dir_fd`, whose own path is `path`. */
int cw_cgroup_walk(int dir_fd, const char *path, const struct cw_cgroup_visitor *visitor);
