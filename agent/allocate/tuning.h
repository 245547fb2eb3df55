/* Which of an owner's tuning is granted, and why the rest is refused. */
#pragma once

#include "allocate/state.h"

/*
 * NULL if the tunable is granted, is not asked for, or is applied by the runtime. The text may be
 * in `buffer`.
 */
const char *cw_why_not_tuned(const struct cw_allocator *allocator,
			     const struct cw_container_info *info, enum cw_tunable tunable,
			     struct cw_error *buffer);
struct cw_tuning cw_tuning_in_force(const struct cw_allocator *allocator,
				    const struct cw_container_info *info);

struct cw_owner_cpus cw_cpus_of_owner(const struct cw_allocator *allocator,
				      const struct cw_container_info *info);

/* Completes the target of an owner. */
void cw_tune_target(const struct cw_allocator *allocator, const struct cw_container_info *info,
		    struct cw_target *target);

/* Adds a warning for each tunable that a pin asks for and will not get. */
void cw_warn_of_tuning(const struct cw_allocator *allocator, const struct cw_batch_item *item);

/* Each refusal is reported once. */
void cw_report_tuning_refusals(struct cw_allocator *allocator, struct cw_allocator_entry *entry);
