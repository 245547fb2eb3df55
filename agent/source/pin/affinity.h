/* An affinity that a pinned workload has only inherited must not hide some of its CPUs. */
#pragma once

#include "source/pin/state.h"

/* Before the cpuset is written. Only what `has_run_unpinned` has an affinity to get back. */
void cw_pin_note_affinity(struct cw_pin *pin, int dir_fd, bool has_run_unpinned);

/* After it: lets each thread that has that affinity use the whole cpuset. */
void cw_pin_widen_affinity(const struct cw_pin *pin);

/* Once the cpuset is put back: gives those threads what they would have had without the pin. */
void cw_pin_restore_affinity(const struct cw_pin *pin, int dir_fd);
