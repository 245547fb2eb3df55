/* The running agent: it wires the sources, the allocator, the enforcer and the reports together. */
#pragma once

#include "settings/node_settings.h"

/* Returns 0 after SIGTERM or SIGINT, or -errno. `ledger` must be empty. */
int cw_daemon_run(const struct cw_node_settings *settings, struct cw_ledger *ledger,
		  struct cw_error *error);
