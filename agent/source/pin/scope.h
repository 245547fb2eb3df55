/* A workload whose cgroup may be a scope, of which systemd keeps a copy of the settings. */
#pragma once

#include "source/pin/state.h"

/* Puts back that copy, and then the cgroup. It is a kind's `restore`. */
void cw_pin_restore_scope(struct cw_pin_call *call);
