/*
 * The client of systemd, with an event loop of its own, for commands that have nothing else to do.
 * Its calls wait, so the agent must not use them.
 */
#pragma once

#include "cgroup/unit_settings.h"

struct cw_systemd;

/* `timeout_ns` bounds each later call too. Returns -EOPNOTSUPP on cgroup v1. */
int cw_systemd_connect(const struct cw_hierarchy *hierarchy, uint64_t timeout_ns,
		       struct cw_systemd **systemd);
void cw_systemd_close(struct cw_systemd **systemd);

/* As cw_unit_set(). Returns 0 or -errno. */
int cw_systemd_set(struct cw_systemd *systemd, const char *cgroup,
		   const struct cw_unit_values *values);
