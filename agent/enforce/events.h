/* What makes the enforcer look: a write to a watched file, a report from BPF, and the sweep. */
#pragma once

#include "enforce/state.h"

int cw_events_start(struct cw_enforcer *enforcer, struct event_base *base);
void cw_events_stop(struct cw_enforcer *enforcer);

/* Answers the events that are waiting, from inside a long job. It tracks and untracks nothing. */
void cw_events_take(struct cw_enforcer *enforcer);

/* Answers a few of the events about threads. Returns whether there may be more. */
bool cw_events_take_threads(struct cw_enforcer *enforcer);
