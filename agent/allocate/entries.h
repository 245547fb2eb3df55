/* The list of containers that have a cgroup. */
#pragma once

#include "allocate/state.h"

/* The first returns NULL if there is no such entry, and the second if memory has run out. */
struct cw_allocator_entry *cw_entry_find(const struct cw_allocator *allocator, uint64_t id);
struct cw_allocator_entry *cw_entry_add(struct cw_allocator *allocator, uint64_t id);
/* `entry` may be NULL. */
void cw_entry_remove(struct cw_allocator *allocator, struct cw_allocator_entry *entry);
