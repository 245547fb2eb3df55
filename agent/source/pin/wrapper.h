/* Units whose real work runs in some other cgroup, where a pin of theirs would not reach it. */
#pragma once

#include "cgroup/hierarchy.h"
#include "cgroup/unit.h"

/* Returns whether it is one. `why` then says where the work is, and what to pin in its place. */
bool cw_unit_is_wrapper(const struct cw_hierarchy *hierarchy, const struct cw_unit *unit,
			struct cw_error *why);
