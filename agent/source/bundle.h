/* What a runtime's OCI bundle says about a Kubernetes container. */
#pragma once

#include "base/error.h"
#include "source/runtime.h"

/* No real container can have this name, because container names are lower case. */
#define CW_PAUSE_NAME "POD"

/*
 * Fills in names, request, privilege, age and the runtime's signs. `state_dir` is the runtime's, or
 * NULL to try the usual ones. Returns -ENOENT if no bundle has that id.
 */
int cw_bundle_read(const char *state_dir, const char *id, struct cw_container_info *info,
		   struct cw_runtime_signs *signs);

/* Whether containerd runs the pod that has that sandbox with Kata's or gVisor's shim. */
bool cw_bundle_is_sandboxed(const char *state_dir, const char *sandbox_id);

/* `state_dir`, or if that is NULL the first usual directory, provided that it has bundles. */
const char *cw_bundle_find_state_dir(const char *state_dir);
