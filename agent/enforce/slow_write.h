/*
 * A write that may take long, which its row's worker does. The look that asked for it is put
 * aside, and goes on afterwards: the row's `write` is called again, and then gets the result.
 */
#pragma once

#include "enforce/property.h"
#include "enforce/worker.h"

struct cw_slow_write {
	struct cw_job job;

	/* The worker's, while it is under way. The descriptors are its own. */
	cw_slow_writer *write;
	int dir_fd;
	int fd;
	struct cw_cpuset list;
	int result;

	struct cw_container *container; /* NULL once that has gone */
	struct cw_look look;
	bool is_posted;
	bool is_done;
	bool is_outdated; /* another value is wanted by now */
};

/* For a row's `write`. Returns -EINPROGRESS, which that must pass on, or -errno. */
int cw_slow_write_begin(struct cw_container *container, struct cw_look *look, int dir_fd, int fd,
			const struct cw_cpuset *list);

/* For a row's `write`: whether the look has come back with a result. It is given only once. */
bool cw_slow_write_take_result(struct cw_look *look, int *result);

/* One that is under way is left to its job to free. */
void cw_slow_write_free(struct cw_slow_write **slow);
