/* Makes the pins match what --workloads declares. */
#pragma once

#include "source/pin/state.h"

/*
 * The first reading of the files. No client is there to hear a refusal, so a declaration that
 * cannot be met is set aside, and the rest take effect. It ends by calling `started`.
 */
void cw_pins_take_up_workloads(struct cw_pins *pins);

/* Retries the declarations that were set aside. */
void cw_pins_retry_declarations(struct cw_pins *pins);

/* Calls `started`, unless it has been called. */
void cw_pins_mark_started(struct cw_pins *pins);
