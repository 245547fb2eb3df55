/* Joins the pin source to the rest of the agent, and carries out its commands. */
#pragma once

#include "daemon/control.h"
#include "daemon/state.h"

/* Changes nothing on the system. An agent that places nothing itself has no pin source. */
int cw_daemon_open_pins(struct cw_daemon *daemon, struct cw_error *error);

/* A command about pins, for an agent that may place. Returns as a cw_control_handler does. */
int cw_daemon_change_pins(struct cw_daemon *daemon, const json_t *request, uint64_t ticket,
			  struct cw_error *error);

/* Comes after the shields are chosen. Returns 0 or -ENOMEM. */
int cw_daemon_start_survey(struct cw_daemon *daemon);

/* Installs Podman's hook, or removes it if it has nothing to do. */
void cw_daemon_keep_hook(struct cw_daemon *daemon);
/* The hook's command. Returns as a cw_control_handler does. */
int cw_daemon_take_starting(struct cw_daemon *daemon, const json_t *request, json_t **reply);

/* Offers CPUs to the waiting pins again, since whatever blocked them may have gone. */
void cw_daemon_offer_to_pins(struct cw_daemon *daemon);

/* For SIGHUP. It logs the outcome. */
void cw_daemon_reload(struct cw_daemon *daemon);
