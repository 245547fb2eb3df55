/* Remembers which NUMA nodes kubelet has chosen for each pod's devices and memory. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "model/identity.h"

/* Set `kubelet_directory`, and zero the rest. */
struct cw_pod_devices {
	const char *kubelet_directory;
	json_t *by_uid;
	json_t *listing; /* kubelet's last */
	uint64_t quiet_until_ns;
	bool outage_logged;
};

/*
 * By container, a list of masks; NULL if it is not known. It asks kubelet, and waits, once for each
 * pod. For one that `is_old`, and ran before we did, any listing of ours will do.
 */
const json_t *cw_pod_devices_of(struct cw_pod_devices *devices, const struct cw_identity *pod,
				bool is_old);
void cw_pod_devices_forget(struct cw_pod_devices *devices, const char *pod_uid);
void cw_pod_devices_clear(struct cw_pod_devices *devices);
