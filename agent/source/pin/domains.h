/* Keeps the pins of libvirt's machines in step with their definitions. */
#pragma once

#include "source/pin/state.h"

/* Reads the definitions for the pins on record. Call it before the allocator is told of them. */
void cw_pins_read_domains(struct cw_pins *pins);

/* Tells the allocator if the machine's definition has changed. Other kinds of pin are ignored. */
void cw_pin_follow_domain(struct cw_pin *pin);
