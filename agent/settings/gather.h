/* The first half of cw_settings_resolve(): reads every source in order, and keeps the text. */
#pragma once

#include "kube/kubelet_config.h"
#include "settings/settings.h"

/* For a failure that our own flags or files have caused. */
static inline int cw_as_usage(int code)
{
	return code < 0 && !cw_is_shortage(code) ? -CW_EUSAGE : code;
}

int cw_settings_gather(const struct cw_setting_flags *flags, char *const *kubelet_argv,
		       const char *kubelet_root, struct cw_kubelet_config *config,
		       struct cw_error *error);

/* The gathered settings as a list, which cw_setting_flags_recall() takes. */
json_t *cw_settings_list(const struct cw_kubelet_config *config);

/* The value of --exclusive-cpus that stands for the kernel's isolated CPUs. */
#define CW_ISOLATED "isolated"

/* As typed, or NULL. Kubelet has neither setting, so only the flags give them. */
const char *cw_setting_flags_exclusive_cpus(const struct cw_setting_flags *flags);
const char *cw_setting_flags_mixed_cpus(const struct cw_setting_flags *flags);
