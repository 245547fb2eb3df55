/* What a runtime's OCI bundle says about a Kubernetes container. */
#pragma once

#include "source/event.h"

/* No real container can have this name: theirs are lower case. */
#define CW_PAUSE_NAME "POD"

/*
 * Fills in names, request, privilege and age. `state_dir` is the runtime's, or NULL to try the
 * usual ones. Returns -ENOENT if no bundle has that id.
 */
int cw_bundle_read(const char *state_dir, const char *id, struct cw_container_info *info);

/* Which of those directories has bundles, or NULL. */
const char *cw_bundle_find_state_dir(const char *state_dir);
