/* Keeps the pins of libvirt's machines in step with their definitions. */
#pragma once

#include "source/pin/state.h"

/* For the pins on record, before the allocator hears of them. */
void cw_pins_read_domains(struct cw_pins *pins);

/* Tells the allocator if its definition has changed. It passes over a pin of any other kind. */
void cw_pin_follow_domain(struct cw_pin *pin);
