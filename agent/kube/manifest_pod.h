/* One pod object, as the API server would store it, turned into what the policy needs. */
#pragma once

#include "base/document.h"
#include "policy/pod.h"

/* On a mirror pod: the UID that kubelet has given the static pod. */
#define CW_MIRROR_ANNOTATION "kubernetes.io/config.mirror"

/* A device behind an extended resource such as nvidia.com/gpu. A resource may have several. */
struct cw_device {
	const char *resource;
	uint64_t nodes;
};

struct cw_devices {
	struct cw_device *items;
	size_t count;
};

/* Its strings are borrowed from the object. */
struct cw_manifest_pod {
	struct cw_pod_spec spec;       /* `uid` is NULL if the object has none */
	struct cw_error qos_cause;     /* why it is not Guaranteed */
	int64_t cpu_milli;             /* what the scheduler counts, roughly */
	const char *unplaced_resource; /* an extended resource that no device stands for */
	bool has_overhead;             /* or a runtime class, which may add some */
	bool has_empty_resources;      /* spec.resources is there, and names no CPU or memory */

	struct cw_container_spec *containers;
	uint64_t *device_nodes;
};

/* `object` is a pod or a pod template that a person wrote, so it is checked first. */
int cw_manifest_pod_read(struct cw_field object, const struct cw_devices *devices,
			 struct cw_manifest_pod *pod, struct cw_error *error);

/*
 * For a pod that an API server has accepted. The server may be newer than we are, so nothing is
 * refused. Returns 0 or -ENOMEM.
 */
int cw_manifest_pod_read_accepted(const json_t *object, struct cw_manifest_pod *pod);

void cw_manifest_pod_clear(struct cw_manifest_pod *pod);

/* Why a container asks for no exclusive CPUs, such as "Burstable: no memory limit". */
void cw_manifest_pod_explain(const struct cw_manifest_pod *pod,
			     const struct cw_container_spec *container, struct cw_error *why);
