/* Reads kubelet's checkpoint each time that kubelet replaces it. */
#pragma once

#include <event2/event.h>

#include "model/request.h"
#include "source/kubelet_updates.h"

struct cw_kubelet_state;

struct cw_kubelet_state_config {
	struct cw_kubelet_updates *updates; /* must outlive the source */
	struct cw_sink sink;
	uint64_t period_ns;
	/* If set, nothing is emitted; this is called instead if kubelet's policy becomes static. */
	void (*on_static)(void *context);
	/* When following kubelet: called when the file becomes unreadable, or readable again. */
	void (*on_unreadable)(void *context, bool is_unreadable);
	void *context;
};

int cw_kubelet_state_new(struct event_base *base, const struct cw_kubelet_state_config *config,
			 struct cw_kubelet_state **state, struct cw_error *error);
/* The allocator points into this state, so it must get no request afterwards. */
void cw_kubelet_state_free(struct cw_kubelet_state **state);

/* Reads the file now, if it has changed. */
void cw_kubelet_state_refresh(struct cw_kubelet_state *state);

/*
 * Both accept NULL. While kubelet's checkpoint is missing or not static, the agent holds kubelet's
 * last decisions, and must itself free the CPUs of pods that end.
 */
bool cw_kubelet_state_is_holding(const struct cw_kubelet_state *state);
void cw_kubelet_state_forget_pod(struct cw_kubelet_state *state, const char *pod_uid);
