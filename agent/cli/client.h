/* What the commands that talk to the agent share. */
#pragma once

#include "cli/command.h"
#include "cli/control_client.h"
#include "settings/options.h"

int cw_client_read_cpus(const char *text, int64_t *milli, struct cw_error *error);

/* Logs what the agent wants the caller to know. */
void cw_client_warn(const json_t *reply);

/*
 * Sends the request, which it consumes, and prints the reply: as JSON if `format` says so, else
 * through `print`, if there is one. Returns the exit status.
 */
int cw_client_call(const char *socket, json_t *request, const char *format,
		   void (*print)(FILE *out, const json_t *reply));

/* On one line. */
void cw_client_print_json(const json_t *value);

#define CW_OPTION_FORCE(variable)                                                                  \
	{                                                                                          \
		"force", NULL, "even if something else is left none of its CPUs",                  \
			.value = (variable)                                                        \
	}
