/* The file that tells systemd a unit's CPUs. It stays in force with no agent, and across boots. */
#pragma once

#include "model/owner_cpus.h"

/*
 * With no CPUs it removes the file. `agent` is the agent's `run_base`, which tells it from other
 * agents on the machine. Returns 1 for a change, 0 for none, or -errno.
 */
int cw_drop_in_set(const char *unit, const char *agent, const struct cw_owner_cpus *cpus,
		   struct cw_error *error);

/* Calls `found` for each unit that has a drop-in from that agent. */
void cw_drop_ins_list(const char *agent, void (*found)(const char *unit, void *context),
		      void *context);

/* The memory nodes in the unit's drop-in; empty if it has none. */
struct cw_cpuset cw_drop_in_nodes(const char *unit);
