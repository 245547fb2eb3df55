/* Gathers what the conditions are judged by. */
#pragma once

#include "daemon/state.h"
#include "model/subject.h"

/*
 * Records on each new owner's cgroup when it was placed, which the next agent could not find out.
 */
void cw_daemon_note_placements(struct cw_daemon *daemon, const struct cw_change *change);

/* `subjects` borrows from the snapshot. Returns 0 or -ENOMEM; the caller clears it either way. */
int cw_daemon_read_conditions(struct cw_daemon *daemon, const struct cw_snapshot *snapshot,
			      struct cw_subjects *subjects);
