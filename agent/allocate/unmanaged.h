/* Containers that their runtime places. They get no CPUs, and a target that asks for nothing. */
#pragma once

#include "allocate/state.h"

/* Why it is left alone, or NULL if it is ours to place. */
const char *cw_why_unmanaged(const struct cw_allocator *allocator,
			     const struct cw_container_info *info);

/* Says so, once. */
void cw_report_unmanaged(struct cw_allocator *allocator, struct cw_allocator_entry *entry);
