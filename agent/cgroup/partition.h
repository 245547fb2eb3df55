/*
 * The cpuset partitions that the agent makes, on v2. A partition needs its CPUs in the
 * cpuset.cpus.exclusive of every ancestor, where other managers may have put CPUs too. So each of
 * those cgroups has a note of what the agent added. Notes are written before the change, from the
 * top down, and removed after it is undone, from the bottom up.
 *
 * `agent` tells one agent's notes from another's: it is the `run_base` of that agent's trees.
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
	struct cw_cpuset granted; /* the exclusive CPUs that its ancestors have too */
};

/* "member", "root" or "isolated". */
const char *cw_partition_name(enum cw_partition kind);

/* Returns -ENODATA if there is no note, and -EBUSY if the note is another agent's. */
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

/* Adds `cpus` to an ancestor's cpuset.cpus.exclusive, so that partitions below can have them. */
int cw_partition_pass_down(const struct cw_partition_site *site, const struct cw_cpuset *cpus,
			   struct cw_error *error);

/* Makes the cgroup the `wanted` partition, and checks that the kernel has granted it. */
int cw_partition_make(const struct cw_partition_site *site, const struct cw_partition_note *wanted,
		      struct cw_error *error);

/* Makes the cgroup a plain member. Its note and its ancestors are left to a later release. */
int cw_partition_dissolve(const struct cw_partition_site *site, struct cw_error *error);

/*
 * Takes back the noted CPUs that are not in `kept`. The cgroup's descendants must have been
 * released first. Returns 1 if that ended a partition, 0 if not, or -errno.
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

/*
 * Releases all noted CPUs that `keeps` does not return. Goes on after a failure, and returns the
 * first one.
 */
int cw_partitions_release(struct cw_partition_release *release, struct cw_error *error);
