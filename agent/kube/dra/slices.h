/*
 * Keeps this node's ResourceSlices equal to a list of devices, whoever deletes or changes them. It
 * needs list, watch, create, update and delete on resourceslices.
 */
#pragma once

#include "kube/api/api.h"

struct cw_dra_slices;

/* Changes nothing until it is given devices. Returns NULL for want of memory. */
struct cw_dra_slices *cw_dra_slices_new(const struct cw_api *api);
void cw_dra_slices_free(struct cw_dra_slices **slices);

/* Takes a reference. With NULL, the slices are left as they are. */
void cw_dra_slices_publish(struct cw_dra_slices *slices, json_t *devices);
