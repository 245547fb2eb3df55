/* The making and the end of the source's state, for the agent and for `uninstall` alike. */
#pragma once

#include "source/pin/state.h"

/* It has no pins yet. `step` and `check` are called with it. Returns NULL for want of memory. */
struct cw_pins *cw_pins_make(struct event_base *base, const struct cw_pins_config *config,
			     event_callback_fn step, event_callback_fn check);
