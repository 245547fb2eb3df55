/*
 * Publishes a claim's CPUs in its status.devices, in the background. This needs get on
 * resourceclaims, and update on their status.
 */
#pragma once

#include "kube/api/api.h"
#include "kube/dra/claim.h"

struct cw_claim_statuses;

/* The CPUs that the part's container has on the part's NUMA node. */
typedef struct cw_cpuset cw_claim_cpus(void *context, const struct cw_claim_part *part);

/* Returns NULL for want of memory. */
struct cw_claim_statuses *cw_claim_statuses_new(const struct cw_api *api, cw_claim_cpus *cpus_of,
						void *context);
void cw_claim_statuses_free(struct cw_claim_statuses **statuses);

/* Brings all of a pod's claims up to date, soon. Returns false if the pod is not known yet. */
bool cw_claim_statuses_refresh(struct cw_claim_statuses *statuses, const struct cw_identity *pod);
