/* Tells BPF who owns each CPU, which starts and stops its meter. */
#pragma once

#include "enforce/state.h"

/* With `only_stops`, a CPU that changes hands has no owner until the next call. */
void cw_publish_owners(struct cw_enforcer *enforcer, bool only_stops);
struct cw_container *cw_owner_of(const struct cw_enforcer *enforcer, int cpu);
