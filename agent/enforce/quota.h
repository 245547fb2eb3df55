/* Lifts an owner's CFS quota, which could only throttle it, and gives it back. */
#pragma once

#include "enforce/state.h"

/* Returns -EAGAIN, with no message, if the quota's file is not there yet. */
int cw_reconcile_quota(struct cw_container *container, struct cw_error *error);
