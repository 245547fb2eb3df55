/*
 * Has systemd hold the values that we hold, so that a reload moves nothing. D-Bus is slow: unlike
 * the enforcer this runs on the ordinary thread, from snapshots, one call at a time.
 */
#pragma once

#include <event2/event.h>

#include "model/counters.h"

struct cw_mirror;

/* What is pointed to must outlive the mirror. */
struct cw_mirror_config {
	const struct cw_hierarchy *hierarchy;
	const char *cgroup_root; /* kubelet's */
	uint64_t period_ns;
	struct cw_snapshot *(*take_snapshot)(void *context);
	void *context;
};

int cw_mirror_new(struct event_base *base, const struct cw_mirror_config *config,
		  struct cw_mirror **mirror);
void cw_mirror_free(struct cw_mirror **mirror);

/* An eventfd for the enforcer's revision_fd. */
int cw_mirror_revision_fd(const struct cw_mirror *mirror);

/* Containers have changed. If the pools have too, the fences move before this returns. */
void cw_mirror_update(struct cw_mirror *mirror, bool pools_changed);

bool cw_mirror_is_connected(const struct cw_mirror *mirror);
