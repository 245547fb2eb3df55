/* Where kubelet has put each container's devices and memory, from its PodResources API. */
#pragma once

#include <jansson.h>

#include "kube/grpc/client.h"

#define CW_POD_RESOURCES_SOCKET "pod-resources/kubelet.sock"

/* Set the first three members, and zero the rest. */
struct cw_pod_resources {
	const char *kubelet_directory;
	/*
	 * `pods` is {"NAMESPACE/POD": {"CONTAINER": [NODES, ...]}}, with a mask of NUMA nodes for
	 * each device and for the memory. It is NULL after a failure.
	 */
	void (*listed)(void *context, json_t *pods, const struct cw_error *failure);
	void *context;
	struct cw_grpc_call *call; /* NULL unless kubelet's answer is awaited */
};

/* No call may be under way. Returns -ENOENT if kubelet has no such socket. */
int cw_pod_resources_list(struct cw_pod_resources *resources, struct event_base *base,
			  struct cw_error *error);
