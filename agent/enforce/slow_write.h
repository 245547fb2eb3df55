/*
 * A write that may take long, and so runs on the property's worker thread. The check that asked for
 * it is suspended. When the worker is done, the row's `write` is called again to take the result.
 */
#pragma once

#include "enforce/property.h"
#include "enforce/worker.h"

struct cw_slow_write {
	struct cw_job job;

	/* Only the worker touches these while it runs. The descriptors are duplicates. */
	cw_slow_writer *write;
	int dir_fd;
	int fd;
	struct cw_cpuset list;
	int result;

	struct cw_container *container; /* NULL once the container has been freed */
	struct cw_look look;
	bool is_posted;
	bool is_done;
	bool is_outdated; /* another value is wanted by now */
};

/* For a row's `write`, which must return the result: -EINPROGRESS, or another -errno on failure. */
int cw_slow_write_begin(struct cw_container *container, struct cw_look *look, int dir_fd, int fd,
			const struct cw_cpuset *list);

/* For a row's `write`: returns true, only once, if a slow write has finished and set `result`. */
bool cw_slow_write_take_result(struct cw_look *look, int *result);

/* A write that is still running is only detached here, and is freed when its job ends. */
void cw_slow_write_free(struct cw_slow_write **slow);
