/* The agent's flags, and what they come to on this node. `check` and `uninstall` take them too. */
#pragma once

#include "base/selector.h"
#include "cgroup/driver.h"
#include "enforce/enforcer.h"
#include "kube/kubelet.h"
#include "settings/settings.h"
#include "shield/shield.h"

enum cw_allocator {
	CW_ALLOCATOR_AUTO,
	CW_ALLOCATOR_AGENT,
	CW_ALLOCATOR_KUBELET,
};

struct cw_node_settings {
	/* As typed, or the default. */
	const char *state_dir;
	const char *socket;
	const char *pin_dir;
	const char *metrics_address;
	const char *runtime_state_dir;
	const char *nri_socket;
	const char *node_name;
	const char *reserved_namespaces;
	const char *exclusive_namespaces;
	const char *kubelet_dir;
	const char *output;

	enum cw_allocator allocator;
	enum cw_on_escape on_escape;
	bool refuse_unplaceable;
	bool observe;
	bool watch_writes;
	bool shields[CW_SHIELD_COUNT];
	struct cw_selector *exclusive_selector;
	struct cw_setting_flags *flags;
	char default_socket[PATH_MAX];

	/* From cw_node_settings_resolve(). */
	struct cw_kubelet kubelet;
	struct cw_settings kubelet_style;
	uint64_t period_ns;
	enum cw_driver driver;
	bool kubelet_is_static;
	bool watches_pods; /* kubelet's, beside those of `run` */
	bool follows_kubelet;
};

/* `usage` needs no tables. Returns as cw_options_parse() does. */
int cw_node_settings_parse(struct cw_node_settings *settings, struct cw_usage usage, int argc,
			   char **argv);

/* Finds kubelet, reads its settings and ours, and settles who allocates. */
int cw_node_settings_resolve(struct cw_node_settings *settings, struct cw_error *error);

/* Fails if the allocator that was asked for cannot work beside this kubelet. */
int cw_node_settings_check_allocator(const struct cw_node_settings *settings,
				     struct cw_error *error);

/* An empty ledger for this machine. */
int cw_node_settings_ledger(const struct cw_node_settings *settings, struct cw_ledger **ledger,
			    struct cw_error *error);

/* What kubelet itself keeps from the scheduler, in thousandths of a CPU. */
int64_t cw_node_settings_kubelet_reserves(const struct cw_node_settings *settings);

void cw_node_settings_clear(struct cw_node_settings *settings);

#define CW_CANNOT_SHARE_WITH_KUBELET                                                               \
	"kubelet's checkpoint %s says that its CPU manager policy is static, and two allocators "  \
	"would fight; use --allocator kubelet, or set kubelet's cpuManagerPolicy to none"
