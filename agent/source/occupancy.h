/* Whether a container that is not tracked yet has tasks: in its cgroup, or moved out of it. */
#pragma once

#include "kernel/bpf.h"

/* Set `bpf`, and zero the rest. */
struct cw_occupancy {
	struct cw_bpf *bpf;
	struct cw_member *absent; /* the tasks that had left their containers, by container */
	size_t absent_count;
	bool has_listed;
	uint64_t departures; /* BPF's count at that time */
};

/* `was_entered` means that a task has entered the cgroup, and may be leaving it right now. */
bool cw_is_occupied(struct cw_occupancy *occupancy, int dir_fd, bool was_entered);
void cw_occupancy_clear(struct cw_occupancy *occupancy);
