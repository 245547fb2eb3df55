/*
 * Has the worker take back what our partitions hold beyond the targets. That means listing the
 * cgroups beside each of them, and beside each of their ancestors.
 */
#pragma once

#include "enforce/state.h"

int cw_release_start(struct cw_enforcer *enforcer, struct event_base *base);
void cw_release_stop(struct cw_enforcer *enforcer);

/* Works out what is to stay, and begins. In a pause it only notes that a release is owed. */
void cw_release_follow_targets(struct cw_enforcer *enforcer);
/* Begins one that is owed. `is_releasing` is set until none is. */
void cw_release_catch_up(struct cw_enforcer *enforcer);
