/*
 * Gives CPUs to the containers that run without theirs: those found at start, those that did not
 * fit, and those whose CPUs went offline.
 */
#pragma once

#include "allocate/state.h"

/* The pods in the checkpoint keep their CPUs only if a source finds them before the sync. */
int cw_list_unclaimed(struct cw_allocator *allocator);
void cw_claim_pod(struct cw_allocator *allocator, const char *pod_uid);
void cw_finish_sync(struct cw_allocator *allocator, const struct cw_container_info *claimants,
		    size_t claimant_count);

void cw_offer_free_cpus(struct cw_allocator *allocator);

/*
 * For a change that is being undone: each container that it gave CPUs to is then retried alone, so
 * that the one which caused the failure does not block the rest.
 */
void cw_set_grantees_aside(struct cw_allocator *allocator);
