/* The client's end of the control socket. */
#pragma once

#include "daemon/control.h"
#include "settings/node_settings.h"

/* `path` may be NULL for the usual one, and `reply` if it is not wanted. */
int cw_control_ask(const char *path, const json_t *request, json_t **reply, struct cw_error *error);

#define CW_OPTION_SOCKET(variable)                                                                 \
	{                                                                                          \
		.name = "socket", .argument = "PATH", .value = (variable),                         \
		.help = "the agent's socket (" CW_DEFAULT_STATE_DIR "/" CW_SOCKET_NAME ")"         \
	}
