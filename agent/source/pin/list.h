/* Creates and frees the pin source's state, for both the agent and `uninstall`. */
#pragma once

#include "source/pin/state.h"

/* The result has no pins yet, and is the context of `step` and `check`. NULL if out of memory. */
struct cw_pins *cw_pins_make(struct event_base *base, const struct cw_pins_config *config,
			     event_callback_fn step, event_callback_fn check);
