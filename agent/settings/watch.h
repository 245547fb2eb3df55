/* Notices when the files of the settings change, or kubelet starts with other flags. */
#pragma once

#include "base/backoff.h"
#include "settings/node_settings.h"

struct cw_settings_watch {
	const struct cw_node_settings *settings;
	struct cw_kubelet later; /* a kubelet found since the start; valid if it has an `argv` */
	struct cw_backoff backoff;
	uint64_t searched_ns;
	uint32_t told, seen; /* the digests last reported, and last seen */
};

void cw_settings_watch_start(struct cw_settings_watch *watch,
			     const struct cw_node_settings *settings);
void cw_settings_watch_stop(struct cw_settings_watch *watch);

/*
 * Returns, once for each change, the kubelet to read the settings with; otherwise NULL. A change
 * counts when two calls in a row see the same digest, so that a half-written file is not read.
 */
const struct cw_kubelet *cw_settings_watch_poll(struct cw_settings_watch *watch);

/* Makes the next poll report the last change again. */
static inline void cw_settings_watch_repeat(struct cw_settings_watch *watch)
{
	watch->told = 0;
}
