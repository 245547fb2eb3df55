/*
 * Podman's list of containers blocks while a container is starting, so it comes too late to place
 * that container. An OCI hook holds up the start instead, and tells the agent about the container.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Installs a hook that runs this program for the agent at `socket`. Does nothing without Podman. */
int cw_hook_install(const char *socket, struct cw_error *error);
/* Leaves another agent's hook alone. */
void cw_hook_remove(const char *socket);

/* For the hook: asks Podman about a new container. Returns it as a listing would, or NULL. */
json_t *cw_hook_describe(const char *id);
/* If `container` is a pod's infra container, which starts first, describes the pod; else NULL. */
json_t *cw_hook_describe_pod(json_t *container);
