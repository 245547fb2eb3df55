/* The changes that one request makes to the ledger, kept so that they can be taken back. */
#pragma once

#include "allocate/state.h"

typedef int cw_ledger_change(struct cw_ledger *, const struct cw_pod_spec *, struct cw_refusal *);

void cw_transaction_clear(struct cw_transaction *transaction);

/* Marks the point to roll back to, unless one is marked. Earlier changes are never undone. */
int cw_transaction_save(struct cw_allocator *allocator, struct cw_refusal *refusal);
/* The container's assignment at the savepoint, or NULL. */
const struct cw_assignment *cw_transaction_saved(const struct cw_allocator *allocator,
						 const struct cw_identity *identity);
void cw_transaction_roll_back(struct cw_allocator *allocator);

/* Admits or resizes `pod`, or only the container `info` if `pod` is NULL. */
int cw_transaction_grant(struct cw_allocator *allocator, cw_ledger_change *change,
			 const struct cw_container_info *info, const struct cw_pod_spec *pod,
			 struct cw_refusal *refusal);

/* Returns the incident, to be completed; NULL for want of memory. */
struct cw_incident *cw_transaction_report(struct cw_allocator *allocator, enum cw_kind kind,
					  const struct cw_identity *container, const char *detail);
