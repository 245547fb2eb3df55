/*
 * The enforcer's columns of the table in cgroup/property.h. A row reads and writes one property of
 * a container. Whether a difference is drift, and whether to write, is for reconcile.c alone.
 */
#pragma once

#include "cgroup/partition.h"
#include "enforce/state.h"

enum cw_finding {
	CW_FOUND_NOT_OURS, /* the target asks nothing of it, or it is someone else's */
	CW_FOUND_RIGHT,
	CW_FOUND_WRONG,
};

/* The container's, its subgroup's and its parent's. */
#define CW_QUOTAS 3

/* One look at one property. It goes to each of the row's functions. */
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
	unsigned int steps_done; /* the row's own note of how far it had come */
};

/* Writes a list of CPUs or of nodes to `fd`, a file of the cgroup at `dir_fd`. */
typedef int cw_slow_writer(int dir_fd, int fd, const struct cw_cpuset *list);

/* Functions that return int give 0 or -errno. All but `read` and `write` may be NULL. */
struct cw_property_ops {
	/* Opens and watches the files, and compares them with the target. */
	int (*read)(struct cw_container *container, struct cw_look *look, struct cw_error *error);
	/* Makes the kernel have what is wanted, and checks that it has. */
	int (*write)(struct cw_container *container, struct cw_look *look, struct cw_error *error);
	/*
	 * What `write` may leave to a worker, which the row then has to itself: see slow_write.h.
	 */
	cw_slow_writer *write_slowly;
	/* Ends a look that found it right, made it right, or could only report it. */
	int (*settle)(struct cw_container *container, const struct cw_look *look,
		      struct cw_error *error);

	/* Whether news is on its way that may explain the difference. */
	bool (*must_wait)(const struct cw_container *container, const struct cw_look *look);

	/* Without `describe` a difference is never drift, and the next four are not used. */
	void (*describe)(const struct cw_container *container, const struct cw_look *look,
			 struct cw_incident *incident);
	/* For new drift. The one file whose writer caused it, or NULL. */
	const struct cw_watched_file *(*find_cause)(const struct cw_container *container,
						    const struct cw_look *look);
	/* Whether the difference is nobody's wrong act, although the state says so. */
	bool (*is_innocent)(struct cw_container *container, const struct cw_look *look);
	/*
	 * For new drift. Returns whether another container has counted its cause. If not, it sets
	 * `is_shared` for the others that the cause has harmed.
	 */
	bool (*share_drift)(struct cw_container *container, const struct cw_look *look);
	const char *cure; /* what a report says in place of the repair */

	/* Its failure is its own to report, and holds up neither the placement nor later rows. */
	bool is_optional;
};

extern const struct cw_property_ops cw_threads_ops;
extern const struct cw_property_ops cw_partition_ops;
extern const struct cw_property_ops cw_cpuset_ops;
extern const struct cw_property_ops cw_mems_ops;
extern const struct cw_property_ops cw_quota_ops;
