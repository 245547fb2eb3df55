/* Online CPUs that another manager holds, and that are treated like offline ones. */
#pragma once

#include "base/cpuset.h"
#include "base/error.h"
#include "base/text.h"

#define CW_MAX_HOLDERS 8

struct cw_holder {
	struct cw_cpuset cpus;
	char cgroup[CW_NAME_SIZE]; /* printable, and cut to fit; empty if it has no name */
};

/* { 0 } has none. */
struct cw_withheld {
	struct cw_cpuset cpus;
	struct cw_holder holders[CW_MAX_HOLDERS]; /* the last covers all that do not fit */
	size_t count;
};

/* A CPU that is already withheld stays with its first holder. */
void cw_withheld_add(struct cw_withheld *withheld, const char *cgroup,
		     const struct cw_cpuset *cpus);

/* "CPUs 2-3 are held by cgroup /a, and CPUs 6 by cgroup /b". Returns the message of `text`. */
const char *cw_withheld_describe(const struct cw_withheld *withheld, struct cw_error *text);
