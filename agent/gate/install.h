/* The gate's two files in the runtime's folder of NRI plugins, and the gate's process. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "base/error.h"

/* Plugins run in the order of their numbers, and the agent has 90. */
#define CW_GATE_NAME "99-cpuwarden-gate"

struct cw_gate_site {
	const char *directory; /* a path on the host */
	const char *agent;     /* the agent's state directory, as in the rules */
	const char *data_dir;  /* has a record of `directory`, for an agent with other flags */
};

/* Copies the program from beside our own, unless it is there already. */
int cw_gate_install_program(const struct cw_gate_site *site, struct cw_error *error);
/* Writes the rules if they differ, and removes this agent's gate from any earlier directory. */
int cw_gate_install_rules(const struct cw_gate_site *site, const json_t *rules,
			  struct cw_error *error);

/* The first checks that the installed rules are this agent's. */
bool cw_gate_has_rules(const struct cw_gate_site *site);
bool cw_gate_has_program(const struct cw_gate_site *site);

/*
 * Lifts the gate at once, and removes its files, unless it is another agent's. `directory` may be
 * NULL.
 */
int cw_gate_remove(const struct cw_gate_site *site, struct cw_error *error);

/* Returns 0 if the runtime has not launched the gate, or has dropped it. */
pid_t cw_gate_find_process(void);
bool cw_gate_is_running(pid_t pid);
