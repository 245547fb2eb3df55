/* Warnings about a pin's CPUs, for the person who makes the pin. */
#pragma once

#include "source/pin/state.h"

/* Appends sentences to `warnings`. `before` is the pin's previous CPUs. `found` may be NULL. */
void cw_pin_advise(const struct cw_pins *pins, const struct cw_pin_terms *terms,
		   const struct cw_cpuset *before, const struct cw_pin_findings *found,
		   json_t *warnings);
