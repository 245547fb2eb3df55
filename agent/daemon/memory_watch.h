/*
 * Finds out where each owner's memory is, when someone asks. That may have to wait for a workload,
 * so a thread of its own does it, and reports use the last result.
 */
#pragma once

#include <event2/event.h>

#include "allocate/allocator.h"
#include "cgroup/hierarchy.h"

struct cw_memory_watch;

/* `on_done` is called whenever it stops being busy. Returns NULL for want of memory. */
struct cw_memory_watch *cw_memory_watch_new(struct event_base *base,
					    const struct cw_hierarchy *hierarchy,
					    void (*on_done)(void *context), void *context);
void cw_memory_watch_free(struct cw_memory_watch **watch);

/* Looks again, unless it is looking, or began its last look within `max_age_ns`. */
void cw_memory_watch_refresh(struct cw_memory_watch *watch, const struct cw_allocator *allocator,
			     uint64_t max_age_ns);

/* Whether a measurement is running and worth waiting for, which it is for one second. */
bool cw_memory_watch_is_busy(const struct cw_memory_watch *watch);

/* NULL if it is not known. It lasts until the event loop goes on. */
const struct cw_memory_map *cw_memory_watch_find(const struct cw_memory_watch *watch,
						 uint64_t cgroup_id);
