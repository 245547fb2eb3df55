/* The agent's flags, and what they mean on this node. `check` and `uninstall` take them too. */
#pragma once

#include "base/selector.h"
#include "cgroup/trees.h"
#include "kube/kubelet.h"
#include "model/mode.h"
#include "model/role.h"
#include "model/shield.h"
#include "policy/ledger.h"
#include "settings/settings.h"

#define CW_DEFAULT_STATE_DIR "/run/cpuwarden"
#define CW_DEFAULT_DATA_DIR "/var/lib/cpuwarden"
#define CW_SOCKET_NAME "control.sock"
#define CW_ON_BAD_SETTINGS "on-bad-settings"
#define CW_KEEP_LAST_GOOD "keep"

enum cw_allocator_choice {
	CW_ALLOCATOR_AUTO,
	CW_ALLOCATOR_AGENT,
	CW_ALLOCATOR_KUBELET,
};

enum cw_taint_policy {
	CW_TAINT_IGNORE,
	CW_TAINT_REMOVE,
	CW_TAINT_RESTORE,
};

struct cw_node_settings {
	/* As typed, or the default. */
	const char *state_dir;
	const char *data_dir;
	const char *workloads;
	const char *socket;
	const char *pin_dir;
	const char *metrics_address;
	const char *runtime_state_dir;
	const char *nri_socket;
	const char *gate_dir;
	const char *taint_key;
	const char *node_name;
	const char *reserved_namespaces;
	const char *exclusive_namespaces;
	const char *exclusive_selector_text;
	const char *tuning_namespaces;
	const char *irq_exempt;
	const char *kubelet_dir;
	const char *output;

	enum cw_allocator_choice allocator;
	enum cw_on_escape on_escape;
	enum cw_taint_policy taint;
	int max_thread_priority;
	bool serves_dra;
	bool wants_gate;
	bool keeps_last_good;
	bool refuse_unplaceable;
	bool observe; /* the flag as given; `role` says what the agent really does */
	bool observe_on_mismatch;
	bool watch_writes;
	bool reads_labels;
	bool binds_memory;
	bool shields[CW_SHIELD_COUNT];
	bool shields_by_itself; /* --shield auto; resolving may then add to `shields` */
	uint64_t stall_threshold_ns;
	struct cw_selector *exclusive_selector;
	struct cw_setting_flags *flags;
	json_t *arguments; /* all that were typed; NULL if one is not UTF-8 */
	char default_socket[PATH_MAX];
	char default_data_dir[PATH_MAX];
	char default_workloads[PATH_MAX];

	/* From cw_node_settings_resolve(). */
	struct cw_kubelet kubelet;
	struct cw_settings kubelet_style;
	json_t *gathered; /* `kubelet_style` as text, with each value's origin */
	uint32_t digest;  /* of the files, from before they were read */
	uint64_t period_ns;
	enum cw_driver driver;
	struct cw_trees trees;
	bool kubelet_is_static;
	bool kubelet_is_unreadable;
	struct cw_cpuset kubelets_shared, kubelets_exclusive; /* at start */
	struct cw_error mismatch; /* why the agent observes though told to enforce; or empty */
	bool watches_pods;        /* kubelet's pods, as well as those of `run` */
	bool lacks_reservation;   /* the mismatch is that no CPU is reserved */
	enum cw_role role;

	/* Set if these are the last good settings, read from a record: see settings/record.h. */
	json_t *record;
	struct cw_error bad_settings; /* what is wrong with the given settings */
	bool has_other_flags; /* the given flags differ, so no edit of a file can fix them */
};

static inline bool cw_node_settings_shield_host(const struct cw_node_settings *settings)
{
	return settings->shields[CW_SHIELD_HOST] || settings->shields[CW_SHIELD_PARTITION];
}

/* The Helm chart's name for what the agent does, or NULL if it is not on a cluster's node. */
static inline const char *cw_node_settings_step(const struct cw_node_settings *settings)
{
	if (!settings->node_name)
		return NULL;
	if (!cw_role_writes(settings->role))
		return "observe";
	if (settings->role == CW_ROLE_FOLLOW)
		return "follow-kubelet";
	return settings->serves_dra ? "dra" : "allocate";
}

/*
 * False for an agent in a cgroup subtree, which leaves the rest of the machine alone unless it
 * shields the host.
 */
bool cw_node_settings_cover_machine(const struct cw_node_settings *settings);

/* Where the gate belongs. It is NULL for an agent in a subtree, unless the flag names a folder. */
const char *cw_node_settings_gate_dir(const struct cw_node_settings *settings);

/* `usage` needs no tables. Returns as cw_options_parse() does. */
int cw_node_settings_parse(struct cw_node_settings *settings, struct cw_usage usage, int argc,
			   char **argv);

/* Like cw_node_settings_parse(), but it returns the message in `error` instead of logging it. */
int cw_node_settings_read_flags(struct cw_node_settings *settings, struct cw_usage usage, int argc,
				char **argv, struct cw_error *error);

/*
 * Sets the default data directory and workloads, which in a pod are the host's.
 * cw_node_settings_resolve() does this first.
 */
void cw_node_settings_find_host_paths(struct cw_node_settings *settings);

/*
 * Finds kubelet, reads its settings and the agent's, and settles who allocates. This and
 * cw_node_settings_ledger() return -CW_EUSAGE if the agent's own flags or files are at fault.
 */
int cw_node_settings_resolve(struct cw_node_settings *settings, struct cw_error *error);

/* Fails if the allocator that was asked for cannot work beside this kubelet. */
int cw_node_settings_check_allocator(const struct cw_node_settings *settings,
				     struct cw_error *error);

/* Whether kubelet's checkpoint has become readable, or has changed its policy, since the start. */
bool cw_node_settings_kubelet_has_changed(const struct cw_node_settings *settings);

/* An empty ledger for this machine. */
int cw_node_settings_ledger(const struct cw_node_settings *settings, struct cw_ledger **ledger,
			    struct cw_error *error);

/* What the files say now, for an agent that is running. */
struct cw_settings_update {
	struct cw_policy_config policy; /* always lists its reserved CPUs */
	json_t *gathered;
	const char *needs_restart; /* a key that has changed and is read only at start, or NULL */
	bool has_reservation;
};

/*
 * Returns 1, 0 if the settings equal `current`, or -errno. The caller frees `update->gathered` in
 * every case.
 */
int cw_node_settings_reload(const struct cw_node_settings *settings,
			    const struct cw_kubelet *kubelet, const json_t *current,
			    struct cw_settings_update *update, struct cw_error *error);

/* What kubelet itself keeps from the scheduler, in thousandths of a CPU. */
int64_t cw_node_settings_kubelet_reserves(const struct cw_node_settings *settings);

void cw_node_settings_clear(struct cw_node_settings *settings);

#define CW_CANNOT_SHARE_WITH_KUBELET                                                               \
	"kubelet's checkpoint %s says that its CPU manager policy is static, and two allocators "  \
	"would fight; use --allocator kubelet (in Helm, step=follow-kubelet), or set kubelet's "   \
	"cpuManagerPolicy to none"
