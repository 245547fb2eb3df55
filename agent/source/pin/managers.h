/* Keeps each pin's manager up to date, and finishes removing the pins that are leaving. */
#pragma once

#include "source/pin/state.h"

/* Takes the results that have come, and begins the calls that are due. */
void cw_pins_tell_managers(struct cw_pins *pins);

/* Whether a call to the pin's manager is due or under way. */
static inline bool cw_pin_is_unsettled(const struct cw_pin *pin)
{
	return pin->is_untold || pin->is_calling;
}
