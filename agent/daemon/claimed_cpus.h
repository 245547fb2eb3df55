/* Looks up the CPUs of the claims in the ledger. */
#pragma once

#include "policy/ledger.h"
#include "source/dra/claims.h"

/* The CPUs of the claims that are prepared, and those of all claims whose pod is not Guaranteed. */
struct cw_cpuset cw_claims_prepared_cpus(const struct cw_claims *claims,
					 const struct cw_ledger *ledger);
struct cw_cpuset cw_claims_lower_class_cpus(const struct cw_claims *claims,
					    const struct cw_ledger *ledger);

/* The online CPUs that the part's container has on the part's NUMA node. */
struct cw_cpuset cw_claim_part_cpus(const struct cw_claim_part *part,
				    const struct cw_ledger *ledger);
