/*
 * Podman's list of containers waits for each one that is starting, so it always comes too late.
 * An OCI hook holds the start instead, and tells the agent of the container.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Has Podman run this program for the agent at `socket`. Does nothing where there is no Podman. */
int cw_hook_install(const char *socket, struct cw_error *error);
/* Leaves another agent's hook alone. */
void cw_hook_remove(const char *socket);

/* For the hook: asks Podman about a new container. Returns it as a listing would, or NULL. */
json_t *cw_hook_describe(const char *id);
/* The same for the pod whose infra container that is. It is the first of a pod to start. */
json_t *cw_hook_describe_pod(json_t *container);
