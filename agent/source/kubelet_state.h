/* Reads kubelet's checkpoint each time that kubelet replaces it. */
#pragma once

#include <event2/event.h>

#include "kube/kubelet.h"
#include "source/event.h"

struct cw_follower;

struct cw_follower_config {
	const struct cw_kubelet *kubelet; /* must outlive the follower */
	struct cw_sink sink;
	uint64_t period_ns;
	/* If set, nothing is emitted: this is called instead, should the policy become static. */
	void (*on_static)(void *context);
	void *context;
};

int cw_follower_new(struct event_base *base, const struct cw_follower_config *config,
		    struct cw_follower **follower, struct cw_error *error);
/* Only after the enforcer, which points into it. */
void cw_follower_free(struct cw_follower **follower);

/* Reads the file now, if it has changed. */
void cw_follower_refresh(struct cw_follower *follower);
