/* An owner's CPUs by purpose, and the environment variables that pass them to the owner. */
#pragma once

#include "model/tuning.h"
#include "policy/ledger.h"

/* A sharer has { 0 }. */
struct cw_owner_cpus {
	struct cw_cpuset own;
	struct cw_cpuset mixed;        /* CPUs that it shares, in addition to its own */
	struct cw_cpuset housekeeping; /* those of its own CPUs that still take interrupts */
	struct cw_cpuset idle;         /* SMT siblings that it holds, and that nothing uses */
	uint64_t nodes;                /* that its memory is bound to, or 0 */
};

/* `tuning` is the tuning that was granted, which may be less than was asked for. */
struct cw_owner_cpus cw_owner_cpus_of(const struct cw_ledger *ledger,
				      const struct cw_assignment *assignment,
				      const struct cw_tuning *tuning);

/* The owner's cpuset. */
static inline struct cw_cpuset cw_owner_cpus_allowed(const struct cw_owner_cpus *cpus)
{
	return cw_cpuset_or(&cpus->own, &cpus->mixed);
}

/* Write and read the keys `cpus`, `mixed_cpus`, `housekeeping_cpus` and `idle_cpus`. */
int cw_owner_cpus_add_to_json(json_t *object, const struct cw_owner_cpus *cpus);
struct cw_owner_cpus cw_owner_cpus_from_json(const json_t *object);

#define CW_VARIABLE_COUNT 6

/* A variable whose `cpus` is empty must not be set. */
struct cw_variable {
	const char *name;
	struct cw_cpuset cpus;
};

void cw_owner_cpus_variables(const struct cw_owner_cpus *cpus,
			     struct cw_variable variables[CW_VARIABLE_COUNT]);
