/* Units whose real work runs in another cgroup, which a pin of the unit would not reach. */
#pragma once

#include "cgroup/hierarchy.h"
#include "cgroup/unit.h"

/* Returns whether the unit is a wrapper. `why` then says where the work is, and what to pin. */
bool cw_unit_is_wrapper(const struct cw_hierarchy *hierarchy, const struct cw_unit *unit,
			struct cw_error *why);
