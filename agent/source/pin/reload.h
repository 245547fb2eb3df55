/* Makes the pins those that --workloads declares. */
#pragma once

#include "source/pin/state.h"

/*
 * The first reading of the files. Nobody is there to hear of a refusal, so a declaration that
 * cannot be met is set aside, and the rest take effect. It ends by calling `started`.
 */
void cw_pins_take_up_workloads(struct cw_pins *pins);

/* Tries those that were set aside again. */
void cw_pins_retry_declarations(struct cw_pins *pins);

/* Calls `started`, unless it has been called. */
void cw_pins_mark_started(struct cw_pins *pins);
