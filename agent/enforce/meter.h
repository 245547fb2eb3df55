/* Tells BPF who owns each CPU, and turns the CPUs' meters into each owner's losses. */
#pragma once

#include "enforce/state.h"

void cw_publish_owners(struct cw_enforcer *enforcer);
struct cw_container *cw_owner_of(const struct cw_enforcer *enforcer, int cpu);
struct cw_losses cw_losses_of(const struct cw_container *container);
