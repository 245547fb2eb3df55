/*
 * A DRA plugin of kubelet's. It speaks the protocol and fetches each claim, and knows no policy. It
 * needs get on resourceclaims.
 */
#pragma once

#include "kube/api/api.h"

#define CW_DRA_MAX_CLAIMS_IN_CALL 256

struct cw_dra_plugin;

struct cw_dra_plugin_config {
	const struct cw_api *api;
	const char *kubelet_directory;
	uint64_t patience_ns; /* how long a call is held for -EAGAIN; 0 for 30 s */

	/*
	 * `prepare` and `unprepare` must be idempotent. After -EAGAIN, `prepare` is soon called
	 * again.
	 */
	int (*prepare)(void *context, const json_t *claim, struct cw_error *error);
	/* Used if `prepare` is NULL. Then no claim is fetched, and no new one is served. */
	bool (*is_prepared)(void *context, const char *claim_uid);
	void (*unprepare)(void *context, const char *claim_uid);
	void *context;
};

/* Returns NULL for want of memory. */
struct cw_dra_plugin *cw_dra_plugin_new(const struct cw_dra_plugin_config *config);
void cw_dra_plugin_free(struct cw_dra_plugin **plugin);

/* Creates the registration socket if it is missing. A failure is logged once. */
void cw_dra_plugin_keep_listening(struct cw_dra_plugin *plugin);

/* Whether kubelet has accepted the plugin, and is still connected. */
bool cw_dra_plugin_is_registered(const struct cw_dra_plugin *plugin);
