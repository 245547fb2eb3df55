/*
 * The enforcer's half of the property table in cgroup/property.h. Each row of the table reads and
 * writes one property of a container. Only reconcile.c decides whether a difference is drift, and
 * whether to write.
 */
#pragma once

#include "cgroup/partition.h"
#include "enforce/state.h"

enum cw_finding {
	CW_FOUND_NOT_OURS, /* the target does not set the property, or someone else manages it */
	CW_FOUND_RIGHT,
	CW_FOUND_WRONG,
};

/* The quotas of the container, of its subgroup and of its parent. */
#define CW_QUOTAS 3

/* The state of one check of one property, which is passed to each of the row's functions. */
struct cw_look {
	/* `read` fills in these two. */
	enum cw_finding finding;
	union {
		struct cw_kernel_cpus cpus;
		struct cw_cpuset nodes;
		struct cw_kernel_partition partition;
		struct {
			bool is_due;
			int64_t microseconds;
		} quotas[CW_QUOTAS];
	};

	enum cw_property_id property;
	uint64_t noticed_ns;
	bool is_drift;
	bool was_written;

	/* For a `write` that is called again, after a slow write. */
	bool has_slow_result;
	int slow_result;
	unsigned int steps_done; /* private to the row: the steps that it has completed */
};

/* Writes a list of CPUs or of nodes to `fd`, a file of the cgroup at `dir_fd`. */
typedef int cw_slow_writer(int dir_fd, int fd, const struct cw_cpuset *list);

/* Functions that return int give 0 or -errno. All but `read` and `write` may be NULL. */
struct cw_property_ops {
	/* Opens and watches the files, and compares them with the target. */
	int (*read)(struct cw_container *container, struct cw_look *look, struct cw_error *error);
	/* Makes the kernel have what is wanted, and checks that it has. */
	int (*write)(struct cw_container *container, struct cw_look *look, struct cw_error *error);
	/* The part of `write` that runs on the row's own worker thread: see slow_write.h. */
	cw_slow_writer *write_slowly;
	/* Called last, when the property was right, has been written, or could only be reported. */
	int (*settle)(struct cw_container *container, const struct cw_look *look,
		      struct cw_error *error);

	/*
	 * Whether a pending update may explain the difference, so that the check should be put off.
	 */
	bool (*must_wait)(const struct cw_container *container, const struct cw_look *look);

	/* Without `describe` a difference is never drift, and the next four are not used. */
	void (*describe)(const struct cw_container *container, const struct cw_look *look,
			 struct cw_incident *incident);
	/* For new drift. The one file whose writer caused it, or NULL. */
	const struct cw_watched_file *(*find_cause)(const struct cw_container *container,
						    const struct cw_look *look);
	/*
	 * Whether the difference has a harmless cause, although the drift state would call it
	 * drift.
	 */
	bool (*is_innocent)(struct cw_container *container, const struct cw_look *look);
	/*
	 * For new drift. Returns whether the same cause was already counted for another container.
	 * If not, it sets `is_shared` in the other containers that the cause affects.
	 */
	bool (*share_drift)(struct cw_container *container, const struct cw_look *look);
	const char *cure; /* what an incident says if the drift is only reported */

	/* The row reports its own failures, which block neither the placement nor later rows. */
	bool is_optional;
};

extern const struct cw_property_ops cw_threads_ops;
extern const struct cw_property_ops cw_partition_ops;
extern const struct cw_property_ops cw_cpuset_ops;
extern const struct cw_property_ops cw_mems_ops;
extern const struct cw_property_ops cw_quota_ops;
