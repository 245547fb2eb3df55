/*
 * The claims that have been prepared. Kubelet does not ask again when a container or the agent
 * restarts, so they are on record in the data directory.
 */
#pragma once

#include "kube/dra/claim.h"

struct cw_claims_entry {
	struct cw_claim_part part;
	bool is_unprepared;         /* it stays until its pod's cgroup has gone */
	struct cw_cpuset published; /* what the claim's status was last to be given */
};

/* Set `data_dir`, and zero the rest. */
struct cw_claims {
	const char *data_dir;
	struct cw_claims_entry *each;
	size_t count;
	bool is_unsaved;
};

#define cw_claims_foreach(entry, claims)                                                           \
	for (struct cw_claims_entry * (entry) = (claims)->each;                                    \
	     (entry) && (entry) < (claims)->each + (claims)->count; (entry)++)

/* Fails if the record is damaged, because going on without it would move the claims' containers. */
int cw_claims_load(struct cw_claims *claims, struct cw_error *error);

/* Writes the record if it is out of date or missing. With no claims it removes the file. */
int cw_claims_save(struct cw_claims *claims, struct cw_error *error);
int cw_claims_remove_record(const char *data_dir, struct cw_error *error);
void cw_claims_clear(struct cw_claims *claims);

/* Returns 0 or -ENOMEM. */
int cw_claims_add(struct cw_claims *claims, const struct cw_claim_part *parts, size_t count);

/* Whether any part with the same claim and the same pod as `part` is on record. */
bool cw_claims_has(const struct cw_claims *claims, const struct cw_claim_part *part);

/* Drops a pod's parts of one claim, or of all its claims if `claim_uid` is NULL. */
void cw_claims_drop(struct cw_claims *claims, const char *pod_uid, const char *claim_uid);

static inline void cw_claim_part_add(const struct cw_claim_part *part,
				     struct cw_node_counts *counts)
{
	counts->on[part->node] += part->count;
	counts->total += part->count;
}

/* What all of its claims give a container. `claims` may be NULL. */
struct cw_node_counts cw_claims_counts(const struct cw_claims *claims, const char *pod_uid,
				       const char *container);

/* The UID of a container's claim, or NULL unless it has just one. `claims` may be NULL. */
const char *cw_claims_sole_uid(const struct cw_claims *claims, const struct cw_identity *owner);
