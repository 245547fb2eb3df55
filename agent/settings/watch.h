/* Notices when the files of the settings change, or kubelet starts with other flags. */
#pragma once

#include "settings/node_settings.h"

struct cw_settings_watch {
	const struct cw_node_settings *settings;
	struct cw_kubelet later; /* a kubelet that was found since the start, if it has an `argv` */
	uint64_t searched_ns;
	uint32_t told, seen; /* digests */
};

void cw_settings_watch_start(struct cw_settings_watch *watch,
			     const struct cw_node_settings *settings);
void cw_settings_watch_stop(struct cw_settings_watch *watch);

/*
 * Returns the kubelet to read them with, once for each change, and else NULL. A change counts when
 * two calls in a row find the same, so that a file which is being written is not read.
 */
const struct cw_kubelet *cw_settings_watch_poll(struct cw_settings_watch *watch);

/* Has the last change told again. */
static inline void cw_settings_watch_repeat(struct cw_settings_watch *watch)
{
	watch->told = 0;
}
