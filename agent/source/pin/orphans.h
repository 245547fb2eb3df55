/* Finds what was changed for pins whose record is lost. */
#pragma once

#include "source/pin/state.h"

/* Adds a leaving pin for each marked cgroup and each drop-in that belongs to no pin. */
void cw_pins_adopt_orphans(struct cw_pins *pins);
