/* What a ledger allocates by: the machine, the settings and the reserved CPUs. */
#pragma once

#include "policy/config.h"
#include "policy/layout.h"

struct cw_policy {
	struct cw_policy_config config;
	struct cw_layout layout;
	struct cw_cpuset reserved;
	struct cw_cpuset reserved_cores; /* reserved CPUs and their siblings */
	struct cw_cpuset
		assignable; /* online, not reserved or mixed, and within --exclusive-cpus */
};

/* `policy` starts zeroed, and needs cw_policy_clear() even after a failure. */
int cw_policy_init(struct cw_policy *policy, const struct cw_topology *topology,
		   const struct cw_policy_config *config, struct cw_error *error);
void cw_policy_clear(struct cw_policy *policy);
