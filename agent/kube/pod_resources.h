/* Where kubelet has put each container's devices and memory, from its PodResources API. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/*
 * Waits a second at most. Gives {"NAMESPACE/POD": {"CONTAINER": [NODES, ...]}}, with a mask of NUMA
 * nodes for each device and for the memory. Returns -ENOENT if kubelet has no such socket.
 */
int cw_pod_resources_list(const char *kubelet_directory, json_t **pods, struct cw_error *error);
