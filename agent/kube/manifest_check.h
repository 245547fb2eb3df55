/* Finds the mistakes in a pod that a person wrote, and says where they are. */
#pragma once

#include "base/document.h"

#define CW_MANIFEST_MAX_CONTAINERS 1024

/* Refuses what the API server would, and keys that look like slips for those that we read. */
int cw_manifest_check_pod(struct cw_field object, struct cw_error *error);

/* A name or UID that fits CW_NAME_SIZE; NULL if it is absent. */
int cw_manifest_read_name(struct cw_field field, const char **name, struct cw_error *error);
