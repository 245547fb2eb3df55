/* Finds a container's CPUs in the ledger, or in kubelet's decisions when following kubelet. */
#pragma once

#include "allocate/state.h"

/* Each returns NULL if the container has no assignment. */
const struct cw_assignment *cw_assignment_among(const struct cw_assignment *list, size_t count,
						const struct cw_identity *identity);
const struct cw_assignment *cw_assignment_named(const struct cw_allocator *allocator,
						const struct cw_identity *identity);
const struct cw_assignment *cw_assignment_of(const struct cw_allocator *allocator,
					     const struct cw_container_info *info);
