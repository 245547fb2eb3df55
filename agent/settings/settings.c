/* What the gathered settings mean, and their defaults. */
#include "settings/gather.h"

#include <string.h>

#include "base/log.h"
#include "base/quantity.h"
#include "base/text.h"
#include "kernel/isolation.h"

#define DEFAULT_RECONCILE_PERIOD_US 10000000
#define DEFAULT_RESERVED_MILLI 1000

typedef int setter(struct cw_settings *settings, const struct cw_kubelet_setting *given,
		   struct cw_error *error);

static int set_cpu_policy(struct cw_settings *settings, const struct cw_kubelet_setting *given,
			  struct cw_error *error)
{
	return cw_config_set_cpu_policy(&settings->policy, given->value, error);
}

static int set_cpu_option(struct cw_settings *settings, const struct cw_kubelet_setting *given,
			  struct cw_error *error)
{
	if (settings->policy.cpu_policy == CW_CPU_POLICY_NONE)
		return cw_fail(error, -EINVAL,
			       "the CPU policy none takes no options; remove %s or use static",
			       given->name);
	return cw_config_set_cpu_option(&settings->policy, given->name, given->value, error);
}

static int set_period(struct cw_settings *settings, const struct cw_kubelet_setting *given,
		      struct cw_error *error)
{
	if (cw_duration_parse(given->value, &settings->reconcile_period_us) < 0 ||
	    settings->reconcile_period_us == 0)
		return cw_fail(error, -EINVAL, "'%s' is not a positive duration, such as 10s",
			       given->value);
	return 0;
}

static int set_reserved_cpus(struct cw_settings *settings, const struct cw_kubelet_setting *given,
			     struct cw_error *error)
{
	int r = cw_cpuset_parse(given->value, &settings->policy.reserved_cpus);

	if (r == -ERANGE)
		return cw_fail(error, -EINVAL, "'%s' goes beyond CPU %d, the highest supported",
			       given->value, CW_MAX_CPUS - 1);
	if (r < 0)
		return cw_fail(error, r, "'%s' is not a CPU list, such as 0-1,8", given->value);
	return 0;
}

static int add_reservation(struct cw_settings *settings, const struct cw_kubelet_setting *given,
			   struct cw_error *error)
{
	static const char *const others[] = { "memory", "ephemeral-storage", "pid" };
	int64_t milli, *total = &settings->policy.reserved_milli;

	for (size_t i = 0; i < CW_ARRAY_SIZE(others); i++)
		if (strcmp(given->name, others[i]) == 0)
			return 0;
	if (strcmp(given->name, "cpu") != 0)
		return cw_fail(error, -EINVAL,
			       "'%s' cannot be reserved; use cpu, memory, ephemeral-storage or pid",
			       given->name);
	if (cw_quantity_parse_milli(given->value, &milli) < 0 ||
	    __builtin_add_overflow(*total, milli, total))
		return cw_fail(error, -EINVAL, "'%s' is not an amount of CPU, such as 2 or 500m",
			       given->value);
	return 0;
}

static int set_topology_policy(struct cw_settings *settings, const struct cw_kubelet_setting *given,
			       struct cw_error *error)
{
	return cw_config_set_topology_policy(&settings->policy, given->value, error);
}

static int set_topology_scope(struct cw_settings *settings, const struct cw_kubelet_setting *given,
			      struct cw_error *error)
{
	return cw_config_set_topology_scope(&settings->policy, given->value, error);
}

static int set_topology_option(struct cw_settings *settings, const struct cw_kubelet_setting *given,
			       struct cw_error *error)
{
	/* Under the policy none, kubelet ignores these options, so its file may hold anything. */
	if (settings->policy.topology_policy == CW_TOPOLOGY_NONE)
		return 0;
	return cw_config_set_topology_option(&settings->policy, given->name, given->value, error);
}

static int set_cgroup_driver(struct cw_settings *settings, const struct cw_kubelet_setting *given,
			     struct cw_error *error)
{
	if (strcmp(given->value, "cgroupfs") != 0 && strcmp(given->value, "systemd") != 0)
		return cw_fail(error, -EINVAL, "unknown driver '%s'; use cgroupfs or systemd",
			       given->value);
	(void)cw_text_copy(settings->cgroup_driver, sizeof(settings->cgroup_driver), given->value);
	return 0;
}

static int set_cgroup_root(struct cw_settings *settings, const struct cw_kubelet_setting *given,
			   struct cw_error *error)
{
	if (!cw_text_copy(settings->cgroup_root, sizeof(settings->cgroup_root), given->value))
		return cw_fail(error, -EINVAL, "the path is longer than %zu bytes",
			       sizeof(settings->cgroup_root) - 1);
	settings->cgroup_root_is_kubelets = given->is_kubelets;
	return 0;
}

static int set_cgroups_per_qos(struct cw_settings *settings, const struct cw_kubelet_setting *given,
			       struct cw_error *error)
{
	if (cw_boolean_parse(given->value, &settings->cgroups_per_qos) < 0)
		return cw_fail(error, -EINVAL, "'%s' is not true or false", given->value);
	return 0;
}

static int note_memory_policy(struct cw_settings *settings, const struct cw_kubelet_setting *given,
			      CW_UNUSED struct cw_error *error)
{
	settings->has_memory_manager = strcasecmp(given->value, "None") != 0;
	return 0;
}

static int note_feature_gate(struct cw_settings *settings, const struct cw_kubelet_setting *given,
			     CW_UNUSED struct cw_error *error)
{
	if (strcmp(given->name, "PodLevelResourceManagers") == 0)
		(void)cw_boolean_parse(given->value, &settings->has_pod_level_managers);
	return 0;
}

/* In order: a policy comes before its options, and the reconcile period after its fallback. */
static const struct {
	enum cw_kubelet_key key;
	bool has_words; /* a newer kubelet may know more values */
	setter *set;
} setters[] = {
	{ CW_KUBELET_CPU_POLICY, true, set_cpu_policy },
	{ CW_KUBELET_CPU_OPTIONS, true, set_cpu_option },
	{ CW_KUBELET_STATUS_FREQUENCY, false, set_period },
	{ CW_KUBELET_RECONCILE_PERIOD, false, set_period },
	{ CW_KUBELET_RESERVED_CPUS, false, set_reserved_cpus },
	{ CW_KUBELET_KUBE_RESERVED, true, add_reservation },
	{ CW_KUBELET_SYSTEM_RESERVED, true, add_reservation },
	{ CW_KUBELET_TOPOLOGY_POLICY, true, set_topology_policy },
	{ CW_KUBELET_TOPOLOGY_SCOPE, true, set_topology_scope },
	{ CW_KUBELET_TOPOLOGY_OPTIONS, true, set_topology_option },
	{ CW_KUBELET_CGROUP_DRIVER, false, set_cgroup_driver },
	{ CW_KUBELET_CGROUP_ROOT, false, set_cgroup_root },
	{ CW_KUBELET_CGROUPS_PER_QOS, false, set_cgroups_per_qos },
	{ CW_KUBELET_MEMORY_POLICY, false, note_memory_policy },
	{ CW_KUBELET_FEATURE_GATES, false, note_feature_gate },
};

static int settle_reservation(struct cw_policy_config *policy,
			      const struct cw_kubelet_config *config, bool has_kubelet,
			      struct cw_error *error)
{
	const struct cw_kubelet_setting *named = config->settings[CW_KUBELET_CPU_POLICY];

	if (policy->cpu_policy == CW_CPU_POLICY_NONE || policy->reserved_milli > 0 ||
	    !cw_cpuset_is_empty(&policy->reserved_cpus))
		return 0;
	/* Beside a kubelet, only an agent that allocates needs a reservation. */
	if (named && !has_kubelet)
		return cw_fail(error, -EINVAL,
			       "%s: the static policy needs reserved CPUs; set reservedSystemCPUs "
			       "(--reserved-cpus) or a cpu in kubeReserved (--kube-reserved)",
			       named->origin);
	/* No default beside a kubelet: the scheduler would count a CPU that only we reserve. */
	if (!has_kubelet && !cw_kubelet_config_entry(config, CW_KUBELET_KUBE_RESERVED, "cpu") &&
	    !cw_kubelet_config_entry(config, CW_KUBELET_SYSTEM_RESERVED, "cpu"))
		policy->reserved_milli = DEFAULT_RESERVED_MILLI;
	return 0;
}

static int set_exclusive_cpus(struct cw_policy_config *policy, const char *given,
			      struct cw_error *error)
{
	if (!given)
		return 0;
	policy->exclusive_cpus_are_isolated = strcmp(given, CW_ISOLATED) == 0;
	if (!policy->exclusive_cpus_are_isolated)
		return cw_cpuset_read("--exclusive-cpus", given, &policy->exclusive_cpus, error);
	policy->exclusive_cpus = cw_kernel_isolated_cpus();
	if (cw_cpuset_is_empty(&policy->exclusive_cpus))
		return cw_fail(error, -EINVAL,
			       "--exclusive-cpus isolated: this kernel isolates no CPU; boot it "
			       "with isolcpus= or nohz_full=, or give a list, such as 2-7");
	return 0;
}

static int apply(const struct cw_kubelet_config *config, bool with_kubelets,
		 struct cw_settings *settings, struct cw_error *error)
{
	for (size_t i = 0; i < CW_ARRAY_SIZE(setters); i++) {
		const struct cw_kubelet_setting *given = config->settings[setters[i].key];

		for (; given; given = given->next) {
			int r = given->is_kubelets && !with_kubelets
					? 0
					: setters[i].set(settings, given, error);

			if (r < 0 && !(given->is_kubelets && setters[i].has_words))
				return cw_fail(error, given->is_kubelets ? r : cw_as_usage(r),
					       "%s: %s", given->origin, error->message);
			if (r < 0)
				cw_log_warning("%s: %.*s; going on without it", given->origin,
					       (int)strcspn(error->message, ";"), error->message);
		}
	}
	return 0;
}

/* Kubelet has neither of these settings. */
static int set_pools(const struct cw_setting_flags *flags, struct cw_policy_config *policy,
		     struct cw_error *error)
{
	const char *mixed = cw_setting_flags_mixed_cpus(flags);
	int r = set_exclusive_cpus(policy, cw_setting_flags_exclusive_cpus(flags), error);

	if (r == 0 && mixed)
		r = cw_cpuset_read("--mixed-cpus", mixed, &policy->mixed_cpus, error);
	return cw_as_usage(r);
}

int cw_settings_resolve_and_list(const struct cw_setting_flags *flags, char *const *kubelet_argv,
				 const char *kubelet_root, struct cw_settings *settings,
				 json_t **gathered, struct cw_error *error)
{
	CW_AUTO(cw_kubelet_config_clear) struct cw_kubelet_config config = { 0 };
	struct cw_settings resolved = {
		.policy.cpu_policy = CW_CPU_POLICY_STATIC,
		.reconcile_period_us = DEFAULT_RECONCILE_PERIOD_US,
		.cgroups_per_qos = true,
	};
	struct cw_settings own;
	int r = cw_settings_gather(flags, kubelet_argv, kubelet_root, &config, error);

	if (r == 0)
		r = set_pools(flags, &resolved.policy, error);
	own = resolved;
	if (r == 0)
		r = apply(&config, false, &own, error);
	if (r == 0)
		r = apply(&config, true, &resolved, error);
	if (r == 0)
		r = cw_as_usage(
			settle_reservation(&resolved.policy, &config, kubelet_argv != NULL, error));
	if (r < 0)
		return r;
	resolved.own_policy = own.policy;
	resolved.policy_is_assumed =
		config.has_users_file && !config.settings[CW_KUBELET_CPU_POLICY];
	*settings = resolved;
	if (gathered)
		*gathered = cw_settings_list(&config);
	return 0;
}

int cw_settings_resolve(const struct cw_setting_flags *flags, char *const *kubelet_argv,
			const char *kubelet_root, struct cw_settings *settings,
			struct cw_error *error)
{
	return cw_settings_resolve_and_list(flags, kubelet_argv, kubelet_root, settings, NULL,
					    error);
}
