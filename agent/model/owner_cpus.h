/* An owner's CPUs by what each is for, and the environment variables that tell it so. */
#pragma once

#include "model/tuning.h"
#include "policy/ledger.h"

/* { 0 } is a sharer's. */
struct cw_owner_cpus {
	struct cw_cpuset own;
	struct cw_cpuset mixed;        /* which it shares, beside its own */
	struct cw_cpuset housekeeping; /* those of its own that keep their interrupts */
	struct cw_cpuset idle;         /* SMT siblings that it holds, and that nothing uses */
	uint64_t nodes;                /* that its memory is bound to, or 0 */
};

/* `tuning` is what is done for it. */
struct cw_owner_cpus cw_owner_cpus_of(const struct cw_ledger *ledger,
				      const struct cw_assignment *assignment,
				      const struct cw_tuning *tuning);

/* Its cpuset. */
static inline struct cw_cpuset cw_owner_cpus_allowed(const struct cw_owner_cpus *cpus)
{
	return cw_cpuset_or(&cpus->own, &cpus->mixed);
}

/* Adds `cpus`, `mixed_cpus`, `housekeeping_cpus` and `idle_cpus` to an object, and reads them. */
int cw_owner_cpus_add_to_json(json_t *object, const struct cw_owner_cpus *cpus);
struct cw_owner_cpus cw_owner_cpus_from_json(const json_t *object);

#define CW_VARIABLE_COUNT 6

/* One that has no CPUs is not to be set. */
struct cw_variable {
	const char *name;
	struct cw_cpuset cpus;
};

void cw_owner_cpus_variables(const struct cw_owner_cpus *cpus,
			     struct cw_variable variables[CW_VARIABLE_COUNT]);
