/* Finds what was changed for pins whose record is lost. */
#pragma once

#include "source/pin/state.h"

/* Makes a pin that is leaving of each marked cgroup and each drop-in that no pin has. */
void cw_pins_adopt_orphans(struct cw_pins *pins);
