/* The pins as the data directory has them. docs/dev/formats.md describes the format. */
#pragma once

#include "source/pin/state.h"

int cw_pins_load(struct cw_pins *pins, struct cw_error *error);
/* Writes the record if it has changed or is missing. With nothing to keep, it removes the file. */
int cw_pins_save(struct cw_pins *pins, struct cw_error *error);
int cw_pins_remove_record(const char *data_dir, struct cw_error *error);

/* Remembers a labelled container's CPUs, in case it is recreated. An empty set forgets them. */
void cw_pins_set_former(struct cw_pins *pins, const struct cw_pin_spec *spec,
			const struct cw_cpuset *cpus);
struct cw_cpuset cw_pins_former(const struct cw_pins *pins, const struct cw_pin_spec *spec);
