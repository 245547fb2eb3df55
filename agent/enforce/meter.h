/* Tells BPF who owns each CPU, which starts and stops its meter. */
#pragma once

#include "enforce/state.h"

void cw_publish_owners(struct cw_enforcer *enforcer);
struct cw_container *cw_owner_of(const struct cw_enforcer *enforcer, int cpu);
