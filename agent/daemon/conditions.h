/* Gathers what the conditions are judged by. */
#pragma once

#include "daemon/state.h"
#include "model/subject.h"

/* Notes on each new owner's cgroup when it was placed, which the next agent could not tell. */
void cw_daemon_note_placements(struct cw_daemon *daemon, const struct cw_change *change);

/* They borrow from the snapshot. Returns 0 or -ENOMEM; the caller clears them either way. */
int cw_daemon_read_conditions(struct cw_daemon *daemon, const struct cw_snapshot *snapshot,
			      struct cw_subjects *subjects);
