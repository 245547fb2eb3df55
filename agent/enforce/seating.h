/* Chooses a CPU for a thread that is to have one to itself. No I/O. */
#pragma once

#include "model/target.h"

struct cw_seating {
	const struct cw_cores *cores;
	struct cw_cpuset free;  /* to choose from */
	struct cw_cpuset taken; /* by other such threads */
	/* For a vCPU whose guest has SMT. */
	bool needs_sibling;
	int sibling_cpu; /* of a vCPU on the same core of the guest, or -1 */
};

/* Returns -1 if none is free. */
int cw_seating_choose(const struct cw_seating *seating);
