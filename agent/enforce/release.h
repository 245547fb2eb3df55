/*
 * Has the worker release the CPUs that our partitions hold beyond their targets. That is slow,
 * because it lists the siblings of each partition and of each of its ancestors.
 */
#pragma once

#include "enforce/state.h"

int cw_release_start(struct cw_enforcer *enforcer, struct event_base *base);
void cw_release_stop(struct cw_enforcer *enforcer);

/*
 * Works out which CPUs stay in partitions, and starts a release. In a pause the release is
 * deferred.
 */
void cw_release_follow_targets(struct cw_enforcer *enforcer);
/* Starts a deferred release, if there is one. `is_releasing` stays set until none is left. */
void cw_release_catch_up(struct cw_enforcer *enforcer);
