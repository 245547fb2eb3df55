/* A workload whose cgroup may be a scope, in which case systemd has a copy of its settings. */
#pragma once

#include "source/pin/state.h"

/* Restores systemd's copy, and then the cgroup. Serves as the `restore` of a kind of pin. */
void cw_pin_restore_scope(struct cw_pin_call *call);
