/* Tells of each unit whose own AllowedCPUs= or CPUAffinity= the host shield overrides. */
#pragma once

#include <event2/event.h>
#include <jansson.h>

#include "daemon/channels.h"
#include "source/pin/pins.h"

struct cw_overrides;

/* What is pointed to must outlive it. */
struct cw_overrides_config {
	struct cw_bus *bus;
	bool has_allowed_cpus;      /* on v1 AllowedCPUs= has no effect to lose */
	const struct cw_pins *pins; /* may be NULL */
	struct cw_channels *channels;
	void (*caught_up)(void *context); /* it is no longer busy */
	void *context;
};

/* Returns NULL for want of memory. The other functions do nothing for NULL. */
struct cw_overrides *cw_overrides_new(struct event_base *base,
				      const struct cw_overrides_config *config);
void cw_overrides_free(struct cw_overrides **overrides);

/* If CPUs have become exclusive, has all units looked at, one at a time. */
void cw_overrides_follow(struct cw_overrides *overrides, const struct cw_cpuset *exclusive);

/* Has the unit that has this new cgroup looked at, if one does. */
void cw_overrides_note_cgroup(struct cw_overrides *overrides, const char *path);

/* Whether it has units to look at, and systemd is answering. */
bool cw_overrides_is_busy(const struct cw_overrides *overrides);

/* Appends to `warnings` what it has reported since then. */
void cw_overrides_list(const struct cw_overrides *overrides, uint64_t since_ns, json_t *warnings);
