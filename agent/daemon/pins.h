/* Joins the pin source to the rest of the agent, and carries out its commands. */
#pragma once

#include "daemon/control.h"
#include "daemon/state.h"

/* Changes nothing. An agent that places nothing itself has no such source. */
int cw_daemon_open_pins(struct cw_daemon *daemon, struct cw_error *error);

/* `pin`, `unpin` or `reload`, for an agent that may place. Returns as a cw_control_handler does. */
int cw_daemon_change_pins(struct cw_daemon *daemon, const json_t *request, uint64_t ticket,
			  struct cw_error *error);

/* Answers each `pin` that has waited to hear which units the shield overrides for it. */
void cw_daemon_answer_pins(void *daemon);

/* For SIGHUP. It logs the outcome. */
void cw_daemon_reload(struct cw_daemon *daemon);
