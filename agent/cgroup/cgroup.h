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

/* Returns a descriptor, and the id that BPF knows it by. A path made again gets a new id. */
int cw_cgroup_open(const struct cw_hierarchy *hierarchy, const char *path, uint64_t *id);

int cw_cgroup_read_id(int dir_fd, uint64_t *id);

/* `fd` is open on cpuset.cpus or, for reading, on the effective set. */
int cw_cgroup_read_cpus(int fd, struct cw_cpuset *cpus);
int cw_cgroup_write_cpus(int fd, const struct cw_cpuset *cpus);

/* Every CPU, online or not, but those of partitions, which an overlap would invalidate. */
int cw_cgroup_read_all_cpus(const struct cw_hierarchy *hierarchy, struct cw_cpuset *all);
/* On v2: empties a cpuset, so that it inherits, or else gives it `all`, which comes to the same. */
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

/* Whether its quota, or one above it, is for less than that many CPUs. If so, says whose. */
bool cw_cgroup_quota_is_below(const struct cw_hierarchy *hierarchy, const char *cgroup, int cpus,
			      struct cw_error *why);

/* On v2: whether a cgroup's children have the cpuset controller, and giving it to them. */
bool cw_cgroup_passes_cpuset(int dir_fd);
int cw_cgroup_enable_cpuset(int dir_fd);

/* On v2: whether any cgroup below it is kept to some CPUs or memory nodes. In doubt, one is. */
bool cw_cgroup_cpuset_is_used_below(const struct cw_hierarchy *hierarchy, const char *path);

/* Whether it belongs to a user's own systemd. */
bool cw_cgroup_is_rootless(const char *path);

/* Gives one of a cgroup's files the value that its parent's has. */
int cw_cgroup_inherit(int dir_fd, const char *file);

/* Whether it has child cgroups. In doubt, it has. */
bool cw_cgroup_has_children(int dir_fd);

/* Whether a task is in it or below it. On v1 one that is moving about there can be missed. */
bool cw_cgroup_is_populated(int dir_fd);

/* Opens the cgroup with that id in `dir_fd`'s hierarchy. Returns the descriptor, or -errno. */
int cw_cgroup_open_by_id(int dir_fd, uint64_t id);

/* How many levels a walk goes down. Workloads can nest cgroups without end; BPF stops too. */
#define CW_CGROUP_WALK_DEPTH 49
/* A `budget` for a walk below others' cgroups: any user with a session can make them. */
#define CW_CGROUP_WALK_LIMIT 20000

struct cw_cgroup_visitor {
	/* Each may be NULL. A result other than 0 ends the walk and is its result. */
	int (*enter)(int dir_fd, const char *path, void *context);
	int (*leave)(int dir_fd, const char *path, void *context);
	/* Asked first. A cgroup that is not entered is not even opened. */
	bool (*should_enter)(const char *path, void *context);
	void *context;
	/* Unless NULL: how many more cgroups may be met. Past that the walk ends with -E2BIG. */
	unsigned int *budget;
};

/* Visits the cgroups below `dir_fd`, whose own path is `path`. */
int cw_cgroup_walk(int dir_fd, const char *path, const struct cw_cgroup_visitor *visitor);
