/* The gate's two files in the runtime's folder of NRI plugins, and the process that runs it. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "base/error.h"

/* Plugins run in the order of their numbers, and the agent has 90. */
#define CW_GATE_NAME "99-cpuwarden-gate"

/* Each `directory` is a path on the host. `agent` is as in the rules. */

/* Copies the program from beside our own, unless it is there already. */
int cw_gate_install_program(const char *directory, struct cw_error *error);
/* Writes them, unless they are there already. */
int cw_gate_install_rules(const char *directory, const json_t *rules, struct cw_error *error);

/* The first asks for the rules of that agent. */
bool cw_gate_is_installed(const char *directory, const char *agent);
bool cw_gate_has_program(const char *directory);

/* Lifts the gate at once, and removes it. It leaves another agent's alone. */
int cw_gate_remove(const char *directory, const char *agent, struct cw_error *error);

/* Returns 0 if the runtime has not launched the gate, or has dropped it. */
pid_t cw_gate_find_process(void);
bool cw_gate_is_running(pid_t pid);
