/*
 * The cpuset partitions that we make, on v2. Each needs its CPUs in the cpuset.cpus.exclusive of
 * every ancestor, where others may have put theirs. So each of those cgroups has a note of what we
 * added, which is written first and from the top down, and is removed last and from the bottom up.
 *
 * `agent` tells one agent's notes from another's: it is the `run_base` of its trees.
 */
#pragma once

#include "cgroup/hierarchy.h"
#include "model/target.h"

#define CW_PARTITION_FILE "cpuset.cpus.partition"
#define CW_EXCLUSIVE_FILE "cpuset.cpus.exclusive"
#define CW_GRANTED_FILE "cpuset.cpus.exclusive.effective"

struct cw_partition_note {
	enum cw_partition kind; /* CW_PARTITION_NONE on an ancestor */
	struct cw_cpuset cpus;
};

/* What the kernel says of one cgroup. */
struct cw_kernel_partition {
	char state[96];         /* such as "root invalid (Parent is not a partition root)" */
	enum cw_partition kind; /* CW_PARTITION_NONE unless it is valid */
	struct cw_cpuset exclusive;
	struct cw_cpuset granted; /* those of them that its ancestors have too */
};

/* "member", "root" or "isolated". */
const char *cw_partition_name(enum cw_partition kind);

/* Returns -ENODATA if there is none, and -EBUSY for another agent's. */
int cw_partition_read_note(int dir_fd, const char *agent, struct cw_partition_note *note);

int cw_partition_read(int dir_fd, struct cw_kernel_partition *found);

static inline bool cw_partition_is_member(const struct cw_kernel_partition *found)
{
	return cw_text_after(found->state, "member");
}

/* A cgroup that is open, with its path for messages. */
struct cw_partition_site {
	int dir_fd;
	const char *path;
	const char *agent;
};

/* Lets partitions below it have `cpus`. */
int cw_partition_pass_down(const struct cw_partition_site *site, const struct cw_cpuset *cpus,
			   struct cw_error *error);

/* Makes it that partition, and reads it back. */
int cw_partition_make(const struct cw_partition_site *site, const struct cw_partition_note *wanted,
		      struct cw_error *error);

/* Makes it none, and leaves its note and its ancestors to the release. */
int cw_partition_dissolve(const struct cw_partition_site *site, struct cw_error *error);

/*
 * Takes back what its note has beyond `kept`. Those below it must have been released. Returns 1 if
 * that ended a partition, 0 if not, or -errno.
 */
int cw_partition_release(const struct cw_partition_site *site, const struct cw_cpuset *kept,
			 struct cw_error *error);

struct cw_partition_release {
	const struct cw_hierarchy *hierarchy;
	const char *agent;
	/* The CPUs that are to stay, in that cgroup or below it. */
	struct cw_cpuset (*keeps)(const char *path, void *context);
	void *context;
};

/* Takes back all else that has a note. Goes on after a failure, and returns the first. */
int cw_partitions_release(struct cw_partition_release *release, struct cw_error *error);
