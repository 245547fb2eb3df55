/* The file that tells systemd a unit's CPUs. It stays in force with no agent, and across boots. */
#pragma once

#include "model/owner_cpus.h"

/* With no CPUs it removes the file. Returns 1 if that was a change, 0 if not, or -errno. */
int cw_drop_in_set(const char *unit, const struct cw_owner_cpus *cpus, struct cw_error *error);
