/* Tells of each unit whose own AllowedCPUs= or CPUAffinity= the host shield overrides. */
#pragma once

#include <event2/event.h>
#include <jansson.h>

#include "base/cpuset.h"

struct cw_daemon;
struct cw_evictions;

/* Returns NULL for want of memory. The other functions do nothing for NULL. */
struct cw_evictions *cw_evictions_new(struct cw_daemon *daemon);
void cw_evictions_free(struct cw_evictions **evictions);

/* If CPUs have become exclusive, has all units looked at, a few at a time. */
void cw_evictions_follow(struct cw_evictions *evictions, const struct cw_cpuset *exclusive);

/* Has the unit that has this new cgroup looked at, if one does. */
void cw_evictions_note_cgroup(struct cw_evictions *evictions, const char *path);

/* Looks at once at all that are waiting, and appends what it reports to `warnings`. */
void cw_evictions_finish(struct cw_evictions *evictions, json_t *warnings);
