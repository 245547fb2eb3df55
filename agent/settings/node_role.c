/* What the agent's flags mean on this node: who allocates, and which CPUs are reserved. */
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "kernel/hwloc.h"
#include "kube/kubelet_checkpoint.h"
#include "kube/kubelet_config.h"
#include "settings/node_settings.h"

/* Makes it "/" or "/a/b". */
static int normalise_root(char root[CW_CGROUP_PATH_SIZE], struct cw_error *error)
{
	char given[CW_CGROUP_PATH_SIZE], path[CW_CGROUP_PATH_SIZE] = "/";

	if (cw_text_after(root, "/sys/fs/cgroup"))
		return cw_fail(
			error, -EINVAL,
			"--cgroup-root %s is a directory; name the cgroup by its path within the "
			"hierarchy, such as /",
			root);
	(void)cw_text_copy(given, sizeof(given), root);
	for (char *rest = given, *name; (name = strsep(&rest, "/"));) {
		if (!*name)
			continue;
		if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || !cw_text_is_utf8(name) ||
		    cw_cgroup_path_join(path, path, name) < 0 ||
		    strlen(path) > CW_CGROUP_PATH_SIZE / 2)
			return cw_fail(error, -EINVAL,
				       "--cgroup-root must be a plain path, such as /a/b, "
				       "of at most %d bytes",
				       CW_CGROUP_PATH_SIZE / 2);
	}
	(void)cw_text_copy(root, CW_CGROUP_PATH_SIZE, path);
	return 0;
}

static int resolve(struct cw_node_settings *settings, json_t **gathered, struct cw_error *error)
{
	struct cw_settings *resolved = &settings->kubelet_style;
	int r = cw_settings_resolve_and_list(settings->flags, settings->kubelet.argv,
					     settings->kubelet.root, resolved, gathered, error);

	if (r < 0)
		return r;
	r = normalise_root(resolved->cgroup_root, error);
	return r < 0 && !resolved->cgroup_root_is_kubelets ? -CW_EUSAGE : r;
}

static int read_checkpoint(struct cw_node_settings *settings, struct cw_error *error)
{
	CW_AUTO(cw_kubelet_checkpoint_clear) struct cw_kubelet_checkpoint checkpoint = { 0 };
	int r = cw_kubelet_checkpoint_read(settings->kubelet.checkpoint, &checkpoint, error);

	settings->kubelet_is_unreadable = r < 0 && r != -ENOENT;
	settings->kubelet_is_static = r == 0 && checkpoint.policy == CW_CPU_POLICY_STATIC;
	settings->kubelets_shared = checkpoint.shared;
	for (size_t i = 0; i < checkpoint.count; i++)
		settings->kubelets_exclusive = cw_cpuset_or(&settings->kubelets_exclusive,
							    &checkpoint.assignments[i].cpus);
	return settings->kubelet_is_unreadable ? r : 0;
}

static bool reserves_nothing(const struct cw_policy_config *policy)
{
	return cw_cpuset_is_empty(&policy->reserved_cpus) && !policy->reserved_milli;
}

static int check_reservation(const struct cw_node_settings *settings, struct cw_error *error)
{
	const struct cw_policy_config *policy = &settings->kubelet_style.policy;
	const char *unseen = settings->kubelet.unseen_flags;

	if (!settings->kubelet.argv || settings->role != CW_ROLE_ALLOCATE ||
	    policy->cpu_policy != CW_CPU_POLICY_STATIC || !reserves_nothing(policy))
		return 0;
	return cw_fail(error, -EINVAL,
		       "the static policy needs a reserved CPU: set reservedSystemCPUs "
		       "(--reserved-cpus), or cpu in kubeReserved or systemReserved%s%s",
		       unseen ? "; repeat in our settings " : "", unseen ?: "");
}

static void settle_role(struct cw_node_settings *settings)
{
	bool is_auto = settings->allocator == CW_ALLOCATOR_AUTO;
	bool follows = settings->kubelet_is_static && settings->allocator != CW_ALLOCATOR_AGENT;
	bool observes = settings->observe || *settings->mismatch.message;

	settings->watches_pods |= !is_auto || cw_kubelet_is_present(&settings->kubelet);
	observes |= is_auto && settings->watches_pods && !follows;
	settings->role = cw_role_of(follows, !observes);
}

static int choose_role(struct cw_node_settings *settings, struct cw_error *error)
{
	int r = read_checkpoint(settings, error);

	settle_role(settings);
	/*
	 * An unreadable checkpoint may say static, so only an observer can go on. Under auto, the
	 * agent has just become one.
	 */
	if (settings->allocator == CW_ALLOCATOR_AUTO)
		return 0;
	if (!settings->observe_on_mismatch || cw_is_shortage(r))
		return r;
	if (r == 0)
		r = cw_node_settings_check_allocator(settings, error);
	if (r == 0 && check_reservation(settings, error) == 0)
		return 0;
	settings->lacks_reservation = r == 0;
	settings->mismatch = *error;
	settings->allocator = CW_ALLOCATOR_AUTO;
	settle_role(settings);
	return 0;
}

static bool has_whole_tree(const struct cw_node_settings *settings)
{
	const char *root = settings->kubelet_style.cgroup_root;

	return !root[strspn(root, "/")];
}

int cw_node_settings_resolve(struct cw_node_settings *settings, struct cw_error *error)
{
	struct cw_settings *resolved = &settings->kubelet_style;
	struct cw_kubelet *kubelet = &settings->kubelet;
	int r;

	cw_node_settings_find_host_paths(settings);
	if (cw_kubelet_find(settings->kubelet_dir, kubelet) < 0)
		return cw_fail_oom(error);
	settings->digest = cw_settings_digest(settings->flags, kubelet->argv, kubelet->root);
	r = resolve(settings, &settings->gathered, error);
	if (r < 0)
		return r;
	settings->period_ns = (uint64_t)resolved->reconcile_period_us * CW_MICROSECOND;
	settings->driver = strcmp(resolved->cgroup_driver, "systemd") == 0 ? CW_DRIVER_SYSTEMD
									   : CW_DRIVER_CGROUPFS;
	if (cw_trees_init(&settings->trees, resolved->cgroup_root, settings->driver) < 0)
		return cw_fail(error, -CW_EUSAGE,
			       "--cgroup-root is too long; choose a shorter one");
	r = choose_role(settings, error);
	settings->shields[CW_SHIELD_HOST] |=
		settings->shields_by_itself && has_whole_tree(settings) &&
		!cw_kubelet_is_present(kubelet) && !settings->node_name;
	return r;
}

bool cw_node_settings_cover_machine(const struct cw_node_settings *settings)
{
	return has_whole_tree(settings) || cw_node_settings_shield_host(settings);
}

bool cw_node_settings_kubelet_has_changed(const struct cw_node_settings *settings)
{
	CW_AUTO(cw_kubelet_checkpoint_clear) struct cw_kubelet_checkpoint checkpoint = { 0 };

	return cw_kubelet_checkpoint_read(settings->kubelet.checkpoint, &checkpoint,
					  &(struct cw_error){ "" }) == 0 &&
	       (settings->kubelet_is_unreadable ||
		settings->kubelet_is_static != (checkpoint.policy == CW_CPU_POLICY_STATIC));
}

int cw_node_settings_check_allocator(const struct cw_node_settings *settings,
				     struct cw_error *error)
{
	const char *checkpoint = settings->kubelet.checkpoint;

	if (settings->allocator == CW_ALLOCATOR_AGENT && settings->kubelet_is_static &&
	    cw_role_writes(settings->role))
		return cw_fail(error, -EBUSY, "will not allocate: " CW_CANNOT_SHARE_WITH_KUBELET,
			       checkpoint);
	if (settings->allocator == CW_ALLOCATOR_KUBELET && !settings->kubelet_is_static)
		return cw_fail(
			error, -ENOENT,
			"there is nothing to follow: %s is missing or does not say static; set "
			"kubelet's cpuManagerPolicy to static, or use --allocator agent (in Helm, "
			"step=allocate), or check --kubelet-dir",
			checkpoint);
	return 0;
}

/*
 * Under strict reservation, the reserved CPUs are those missing from kubelet's checkpoint.
 * Otherwise they are among the shared CPUs, and the lowest of those is assumed.
 */
static struct cw_cpuset infer_reserved(const struct cw_node_settings *settings,
				       const struct cw_cpuset *online)
{
	struct cw_cpuset listed =
		cw_cpuset_or(&settings->kubelets_shared, &settings->kubelets_exclusive);
	struct cw_cpuset reserved = cw_cpuset_minus(online, &listed);
	struct cw_cpuset shared = cw_cpuset_and(online, &settings->kubelets_shared);

	if (cw_cpuset_is_empty(&reserved) && !cw_cpuset_is_empty(&shared))
		cw_cpuset_add(&reserved, cw_cpuset_next(&shared, -1));
	cw_log_warning("cannot see which CPUs kubelet reserves, and takes them to be '%s'; "
		       "name them with --reserved-cpus",
		       CW_CPULIST(&reserved));
	return reserved;
}

/*
 * A policy that does not fit the machine is a usage error, unless it would fit without the settings
 * that came from kubelet.
 */
static bool is_kubelets_fault(const struct cw_node_settings *settings,
			      const struct cw_topology *topology,
			      const struct cw_policy_config *policy)
{
	CW_AUTO(cw_ledger_free) struct cw_ledger *ledger = NULL;
	struct cw_policy_config own = settings->kubelet_style.own_policy;

	if (!settings->kubelet.argv)
		return false;
	/* If only kubelet's settings reserve CPUs, try with the smallest reservation. */
	if (reserves_nothing(&own) && !reserves_nothing(policy))
		own.reserved_milli = 1000;
	return cw_ledger_new(topology, &own, &ledger, &(struct cw_error){ "" }) == 0;
}

int cw_node_settings_ledger(const struct cw_node_settings *settings, struct cw_ledger **ledger,
			    struct cw_error *error)
{
	struct cw_policy_config policy = settings->kubelet_style.policy;
	CW_AUTO_FREE struct cw_topology *topology = NULL;
	int r = cw_hwloc_load(NULL, &topology, error);

	if (r < 0)
		return r;
	if (settings->kubelet.unseen_flags && check_reservation(settings, error) < 0)
		return -EINVAL;
	if (cw_role_follows_kubelet(settings->role) && reserves_nothing(&policy))
		policy.reserved_cpus = infer_reserved(settings, &topology->online);
	/* Most kubelets reserve nothing, and the agent must still be able to observe them. */
	if (!cw_role_writes(settings->role) && reserves_nothing(&policy))
		policy.reserved_milli = 1000;
	if (cw_role_follows_kubelet(settings->role))
		policy.cpu_policy = CW_CPU_POLICY_STATIC;
	if (cw_role_follows_kubelet(settings->role) &&
	    !cw_cpuset_is_empty(&policy.exclusive_cpus)) {
		cw_log_warning("--exclusive-cpus has no effect here, because kubelet allocates");
		policy.exclusive_cpus = (struct cw_cpuset){ 0 };
	}
	if (cw_role_follows_kubelet(settings->role) && !cw_cpuset_is_empty(&policy.mixed_cpus)) {
		cw_log_warning("--mixed-cpus has no effect here, because kubelet allocates");
		policy.mixed_cpus = (struct cw_cpuset){ 0 };
	}
	r = cw_ledger_new(topology, &policy, ledger, error);
	if (r == 0 || cw_is_shortage(r) || is_kubelets_fault(settings, topology, &policy))
		return r;
	return -CW_EUSAGE;
}

static const char *what_needs_restart(const struct cw_settings *old, const struct cw_settings *new)
{
	const bool differs[CW_KUBELET_FLAG_COUNT] = {
		[CW_KUBELET_RECONCILE_PERIOD] =
			old->reconcile_period_us != new->reconcile_period_us,
		[CW_KUBELET_CGROUP_DRIVER] = strcmp(old->cgroup_driver, new->cgroup_driver) != 0,
		[CW_KUBELET_CGROUP_ROOT] = strcmp(old->cgroup_root, new->cgroup_root) != 0,
		[CW_KUBELET_CGROUPS_PER_QOS] = old->cgroups_per_qos != new->cgroups_per_qos,
		[CW_KUBELET_CPU_POLICY] = old->policy.cpu_policy != new->policy.cpu_policy,
	};

	for (int key = 0; key < CW_KUBELET_FLAG_COUNT; key++)
		if (differs[key])
			return cw_kubelet_keys[key].key;
	return NULL;
}

int cw_node_settings_reload(const struct cw_node_settings *settings,
			    const struct cw_kubelet *kubelet, const json_t *current,
			    struct cw_settings_update *update, struct cw_error *error)
{
	CW_AUTO(cw_ledger_free) struct cw_ledger *ledger = NULL;
	struct cw_node_settings next = *settings; /* a shallow copy, not to be cleared */
	int r;

	next.kubelet = *kubelet;
	r = resolve(&next, &update->gathered, error);
	if (r < 0 || json_equal(update->gathered, current))
		return r;
	r = cw_node_settings_ledger(&next, &ledger, error);
	if (r < 0)
		return r;
	update->policy = *cw_ledger_config(ledger);
	update->policy.reserved_cpus = cw_ledger_reservation(ledger);
	update->needs_restart = what_needs_restart(&settings->kubelet_style, &next.kubelet_style);
	update->has_reservation = !reserves_nothing(&next.kubelet_style.policy);
	return 1;
}

int64_t cw_node_settings_kubelet_reserves(const struct cw_node_settings *settings)
{
	CW_AUTO(cw_setting_flags_free) struct cw_setting_flags *none = NULL;
	struct cw_settings kubelets;

	if (cw_setting_flags_new(&none) < 0 ||
	    cw_settings_resolve(none, settings->kubelet.argv, settings->kubelet.root, &kubelets,
				&(struct cw_error){ "" }) < 0)
		return 0;
	return cw_cpuset_count(&kubelets.policy.reserved_cpus) * 1000
		       ?: kubelets.policy.reserved_milli;
}
