/* An affinity that a pinned workload has merely inherited must not keep it off some of its CPUs. */
#pragma once

#include "source/pin/state.h"

/*
 * Call before the cpuset is written. An affinity is noted for restoring only if the workload
 * `has_run_unpinned`.
 */
void cw_pin_note_affinity(struct cw_pin *pin, int dir_fd, bool has_run_unpinned);

/* Call after the cpuset is written: threads with the inherited affinity get the whole cpuset. */
void cw_pin_widen_affinity(const struct cw_pin *pin);

/*
 * Call once the cpuset is restored: gives the threads the affinity that they would have had without
 * the pin.
 */
void cw_pin_restore_affinity(const struct cw_pin *pin, int dir_fd);
