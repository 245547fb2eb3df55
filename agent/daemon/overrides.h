/* Tells of each unit whose own AllowedCPUs= or CPUAffinity= the host shield overrides. */
#pragma once

#include <event2/event.h>
#include <jansson.h>

#include "base/cpuset.h"

struct cw_daemon;
struct cw_overrides;

/* Returns NULL for want of memory. The other functions do nothing for NULL. */
struct cw_overrides *cw_overrides_new(struct cw_daemon *daemon);
void cw_overrides_free(struct cw_overrides **overrides);

/* If CPUs have become exclusive, has all units looked at, a few at a time. */
void cw_overrides_follow(struct cw_overrides *overrides, const struct cw_cpuset *exclusive);

/* Has the unit that has this new cgroup looked at, if one does. */
void cw_overrides_note_cgroup(struct cw_overrides *overrides, const char *path);

/* Looks at once at all that are waiting, and appends what it reports to `warnings`. */
void cw_overrides_finish(struct cw_overrides *overrides, json_t *warnings);
