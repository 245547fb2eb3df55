/*
 * The settings that keep kubelet's names, from lowest rank to highest: our defaults, the running
 * kubelet's files and flags, --config, our flags.
 */
#pragma once

#include <jansson.h>

#include "policy/config.h"
#include "settings/options.h"

/* As typed; NULL where a flag was not given. */
struct cw_setting_flags;

struct cw_settings {
	struct cw_policy_config policy;
	struct cw_policy_config own_policy; /* without what kubelet's files and flags add */
	int64_t reconcile_period_us;
	char cgroup_driver[16]; /* "cgroupfs", "systemd", or empty if nobody named one */
	char cgroup_root[1024]; /* empty if nobody named one */
	bool cgroup_root_is_kubelets;
	bool cgroups_per_qos;
	bool policy_is_assumed; /* --config was given, but no source names a CPU policy */
	/* Parts of kubelet that bear on placement, and that we do not model. */
	bool has_memory_manager;
	bool has_pod_level_managers;
};

int cw_setting_flags_new(struct cw_setting_flags **flags);
void cw_setting_flags_free(struct cw_setting_flags **flags);

/* The option table, --config included, that fills in `flags`. It lasts as long as `flags`. */
const struct cw_option *cw_setting_flags_options(struct cw_setting_flags *flags);

/*
 * `kubelet_argv` is the running kubelet's command line, or NULL. The files that it names are read
 * beneath `kubelet_root`, kubelet's root directory as the agent sees it.
 *
 * Beside a kubelet no CPU is reserved by default. If no source names a reservation, this succeeds
 * with none, and cw_ledger_new() refuses later.
 *
 * Returns -CW_EUSAGE for a mistake in the agent's own flags or files. A mistake in kubelet's files
 * keeps its own error code, since those may be fixed a moment later.
 */
int cw_settings_resolve(const struct cw_setting_flags *flags, char *const *kubelet_argv,
			const char *kubelet_root, struct cw_settings *settings,
			struct cw_error *error);

/* Like cw_settings_resolve(), and also returns the settings as text, unless that is not UTF-8. */
int cw_settings_resolve_and_list(const struct cw_setting_flags *flags, char *const *kubelet_argv,
				 const char *kubelet_root, struct cw_settings *settings,
				 json_t **gathered, struct cw_error *error);

/* Makes `gathered` stand in for every file and for kubelet's flags, until called with NULL. */
void cw_setting_flags_recall(struct cw_setting_flags *flags, const json_t *gathered);

/* A number that changes when any source does. It is 0 if a source, like a pipe, reads only once. */
uint32_t cw_settings_digest(const struct cw_setting_flags *flags, char *const *kubelet_argv,
			    const char *kubelet_root);
