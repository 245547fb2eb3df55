/* The events that trigger a check: a write to a watched file, a report from BPF, and the sweep. */
#pragma once

#include "enforce/state.h"

int cw_events_start(struct cw_enforcer *enforcer, struct event_base *base);
void cw_events_stop(struct cw_enforcer *enforcer);

/* Handles pending events from within a long job. No container is tracked or untracked by this. */
void cw_events_take(struct cw_enforcer *enforcer);

/* Answers a few of the events about threads. Returns whether there may be more. */
bool cw_events_take_threads(struct cw_enforcer *enforcer);
