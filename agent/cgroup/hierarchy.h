/* Where this machine's cgroup controllers are mounted: on v2, on v1, or some on each. */
#pragma once

#include <stdbool.h>

#include "base/cgroup_path.h"
#include "base/error.h"
#include "base/text.h"

enum cw_controller {
	CW_CONTROLLER_CPUSET,
	CW_CONTROLLER_CPU,
	CW_CONTROLLER_MEMORY,
	CW_CONTROLLER_COUNT,
};

struct cw_mount {
	char path[256]; /* empty if the controller is not available */
	bool v2;
};

struct cw_hierarchy {
	struct cw_mount mounts[CW_CONTROLLER_COUNT];
	int cpuset_id; /* the kernel's number for the cpuset hierarchy; 0 on v2 */
};

const char *cw_controller_name(enum cw_controller controller);

/* Fails unless cpuset and cpu are both there. */
int cw_hierarchy_detect(struct cw_hierarchy *hierarchy, struct cw_error *error);

/* Opens a cgroup's directory. Returns the descriptor or -errno. */
int cw_hierarchy_open(const struct cw_hierarchy *hierarchy, enum cw_controller controller,
		      const char *path);

/* Which cgroup of the cpuset hierarchy a thread is in. */
int cw_hierarchy_locate(const struct cw_hierarchy *hierarchy, pid_t pid, pid_t tid,
			char path[CW_CGROUP_PATH_SIZE]);

/* The cgroup that says most about a process: its v2 one, or if that is the root, its v1 cpuset. */
int cw_hierarchy_whereabouts(pid_t pid, char path[CW_CGROUP_PATH_SIZE]);

static inline bool cw_hierarchy_is_v2(const struct cw_hierarchy *hierarchy)
{
	return hierarchy->mounts[CW_CONTROLLER_CPUSET].v2;
}

/* Joins a cgroup's path and the name of a child. Returns 0 or -ENAMETOOLONG. */
int cw_cgroup_path_join(char path[CW_CGROUP_PATH_SIZE], const char *parent, const char *name);
