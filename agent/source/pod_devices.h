/*
 * Asks kubelet which NUMA nodes it has chosen for each pod's devices and memory, and remembers.
 * A pod waits a second at most for the answer, and the event loop does not wait at all.
 */
#pragma once

#include "kube/pod_resources.h"
#include "model/identity.h"

struct cw_pod_devices;

struct cw_pod_devices_config {
	const char *kubelet_directory;
	/* Called when kubelet has answered, failed or timed out. Waiters should then ask again. */
	void (*answered)(void *context);
	void *context;
};

/* Returns NULL for want of memory. */
struct cw_pod_devices *cw_pod_devices_new(struct event_base *base,
					  const struct cw_pod_devices_config *config);
void cw_pod_devices_free(struct cw_pod_devices **devices);

/* Asks about pods that predate the agent. Returns true if the caller must wait for `answered`. */
bool cw_pod_devices_survey(struct cw_pod_devices *devices);

/* Asks about a pod that is not known yet. Returns true if the caller must wait for `answered`. */
bool cw_pod_devices_ask(struct cw_pod_devices *devices, const struct cw_identity *pod);

/* For a pod that predates the agent: takes it from the last listing, instead of asking again. */
void cw_pod_devices_adopt(struct cw_pod_devices *devices, const struct cw_identity *pod);

/* Maps each container's name to a list of NUMA node masks. NULL if the pod is not known. */
const json_t *cw_pod_devices_of(const struct cw_pod_devices *devices, const char *pod_uid);
void cw_pod_devices_forget(struct cw_pod_devices *devices, const char *pod_uid);
