/*
 * Keeps systemd's copy of each unit's settings equal to ours, so that a reload moves nothing. D-Bus
 * is slow, so containers wait in a queue, with one call at a time.
 */
#pragma once

#include <event2/event.h>

#include "allocate/allocator.h"
#include "cgroup/system_bus.h"
#include "cgroup/trees.h"
#include "enforce/enforcer.h"

struct cw_systemd_sync;

/* What is pointed to must outlive it. */
struct cw_systemd_sync_config {
	struct cw_bus *bus;
	const struct cw_hierarchy *hierarchy;
	const struct cw_trees *trees;
	const struct cw_allocator *allocator;
	struct cw_enforcer *enforcer;
	enum cw_mode mode;
	uint64_t period_ns;
	/*
	 * Called when systemd falls behind a change, and when it has caught up or a call has
	 * failed.
	 */
	void (*on_behind)(void *context, bool is_behind);
	void *context;
};

/* Returns 0 or -ENOMEM. */
int cw_systemd_sync_new(struct event_base *base, const struct cw_systemd_sync_config *config,
			struct cw_systemd_sync **sync);
void cw_systemd_sync_free(struct cw_systemd_sync **sync);

/* These four only change the queue, and accept NULL for `sync`. */
void cw_systemd_sync_note(struct cw_systemd_sync *sync, const struct cw_change *change);
/* The enforcer had to correct the container's files, so systemd's copy may be wrong. */
void cw_systemd_sync_doubt(struct cw_systemd_sync *sync, uint64_t cgroup_id);
void cw_systemd_sync_forget(struct cw_systemd_sync *sync, uint64_t cgroup_id);
void cw_systemd_sync_set_mode(struct cw_systemd_sync *sync, enum cw_mode mode);

bool cw_systemd_sync_is_connected(const struct cw_systemd_sync *sync);
