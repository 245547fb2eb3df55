#include "settings/node_settings.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "daemon/control.h"
#include "kernel/hwloc.h"

#define DEFAULT_PIN_DIR "/sys/fs/bpf/cpuwarden"
#define DEFAULT_METRICS_ADDRESS "127.0.0.1:9743"
#define DEFAULT_NRI_SOCKET "/run/nri/nri.sock"

/* The flags that need more than storing. */
struct typed {
	const char *allocator, *observe, *on_escape, *on_unplaceable, *write_watch, *selector;
	const char *log_format;
	const char *shields[2 * CW_SHIELD_COUNT];
	size_t shield_count;
};

/* Returns the place of `value` among `choices`, as in "a|b|c", or logs and returns -EINVAL. */
static int choose(const char *flag, const char *value, const char *choices)
{
	const char *choice = choices;

	for (int place = 0; value && *choice; place++) {
		size_t length = strcspn(choice, "|");

		if (length == strlen(value) && memcmp(choice, value, length) == 0)
			return place;
		choice += length + (choice[length] == '|');
	}
	if (!value)
		return 0;
	cw_log_error("--%s cannot be '%s'; use %s", flag, value, choices);
	return -EINVAL;
}

#define ALLOCATORS "auto|agent|kubelet"
#define ESCAPE_POLICIES "auto|return|report"
#define UNPLACEABLE_POLICIES "share|refuse"
#define LOG_FORMATS "text|json"
#define SHIELDS "host|irq"

static int read_shields(struct cw_node_settings *settings, const char *list)
{
	CW_AUTO_FREE char *copy = strdup(list);

	for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
		int shield = choose("shield", name, SHIELDS);

		if (shield < 0)
			return shield;
		settings->shields[shield] = true;
	}
	return copy ? 0 : -ENOMEM;
}

static int interpret(struct cw_node_settings *settings, const struct typed *typed)
{
	struct cw_error error;
	int r = choose("log-format", typed->log_format, LOG_FORMATS);

	cw_log_use_json(r > 0);
	for (size_t i = 0; r >= 0 && i < typed->shield_count; i++)
		r = read_shields(settings, typed->shields[i]);
	if (r >= 0)
		r = choose("allocator", typed->allocator, ALLOCATORS);
	settings->allocator = r;
	if (r >= 0)
		r = choose("on-escape", typed->on_escape, ESCAPE_POLICIES);
	settings->on_escape = r;
	if (r >= 0)
		r = choose("on-unplaceable", typed->on_unplaceable, UNPLACEABLE_POLICIES);
	settings->refuse_unplaceable = r > 0;
	if (r >= 0)
		r = cw_options_read_switch("observe", typed->observe, &settings->observe);
	if (r >= 0)
		r = cw_options_read_switch("write-watch", typed->write_watch,
					   &settings->watch_writes);
	if (r >= 0 && typed->selector) {
		r = cw_selector_parse(typed->selector, &settings->exclusive_selector, &error);
		if (r < 0)
			cw_log_error("--exclusive-selector: %s", error.message);
	}
	snprintf(settings->default_socket, sizeof(settings->default_socket), "%s/" CW_SOCKET_NAME,
		 settings->state_dir);
	settings->socket = settings->socket ?: settings->default_socket;
	return r;
}

int cw_node_settings_parse(struct cw_node_settings *settings, struct cw_usage usage, int argc,
			   char **argv)
{
	struct typed typed = { 0 };
	const struct cw_option own[] = {
		{ "allocator", ALLOCATORS, "who decides which pod gets which CPUs",
		  .value = &typed.allocator },
		{ "observe", NULL, "report all and change nothing", .value = &typed.observe },
		{ "shield", SHIELDS, "keep that off exclusive CPUs too; may repeat", typed.shields,
		  .count = &typed.shield_count, .limit = CW_ARRAY_SIZE(typed.shields) },
		{ "on-escape", ESCAPE_POLICIES, "what to do with a task that left its cgroup",
		  .value = &typed.on_escape },
		{ "on-unplaceable", UNPLACEABLE_POLICIES, "what to do with a pod that does not fit",
		  .value = &typed.on_unplaceable },
		{ "exclusive-namespaces", "A,B", "only these get exclusive CPUs (all)",
		  .value = &settings->exclusive_namespaces },
		{ "exclusive-selector", "SELECTOR", "only pods with these labels do (all)",
		  .value = &typed.selector },
		{ "reserved-namespaces", "A,B", "may use reserved CPUs (kube-system and ours)",
		  .value = &settings->reserved_namespaces },
		{ "write-watch", NULL, "=false leaves drift to BPF and the sweep",
		  .value = &typed.write_watch },
		{ "log-format", LOG_FORMATS, "of the lines on standard error",
		  .value = &typed.log_format },
		{ "node-name", "NAME", "this node, for the API server",
		  .value = &settings->node_name },
		{ "kubelet-dir", "DIR", "kubelet's root directory",
		  .value = &settings->kubelet_dir },
		{ "runtime-state-dir", "DIR", "where the runtime keeps its bundles",
		  .value = &settings->runtime_state_dir },
		{ "nri-socket", "PATH", DEFAULT_NRI_SOCKET "; empty for no NRI",
		  .value = &settings->nri_socket },
		{ "state-dir", "DIR", CW_DEFAULT_STATE_DIR, .value = &settings->state_dir },
		{ "socket", "PATH", "STATE_DIR/" CW_SOCKET_NAME, .value = &settings->socket },
		{ "pin-dir", "DIR", DEFAULT_PIN_DIR, .value = &settings->pin_dir },
		{ "metrics-address", "HOST:PORT", DEFAULT_METRICS_ADDRESS,
		  .value = &settings->metrics_address },
		{ 0 },
	};
	const struct cw_option output[] = { CW_OPTION_OUTPUT(&settings->output), { 0 } };
	const struct cw_option *tables[] = { own, NULL, NULL, NULL };
	int r;

	*settings = (struct cw_node_settings){
		.state_dir = CW_DEFAULT_STATE_DIR,
		.pin_dir = DEFAULT_PIN_DIR,
		.metrics_address = DEFAULT_METRICS_ADDRESS,
		.nri_socket = DEFAULT_NRI_SOCKET,
		.watch_writes = true,
	};
	if (cw_setting_flags_new(&settings->flags) < 0) {
		cw_log_error("out of memory");
		return -ENOMEM;
	}
	tables[1] = cw_setting_flags_options(settings->flags);
	tables[2] = strcmp(argv[0], "agent") == 0 ? NULL : output;
	usage.tables = tables;
	r = cw_options_parse_only(&usage, argc, argv);
	return r > 0 && interpret(settings, &typed) < 0 ? -EINVAL : r;
}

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
			return cw_fail(
				error, -EINVAL,
				"--cgroup-root must be a plain path, such as /a/b, of at most %d "
				"bytes",
				CW_CGROUP_PATH_SIZE / 2);
	}
	(void)cw_text_copy(root, CW_CGROUP_PATH_SIZE, path);
	return 0;
}

int cw_node_settings_resolve(struct cw_node_settings *settings, struct cw_error *error)
{
	CW_AUTO(cw_kubelet_checkpoint_clear) struct cw_kubelet_checkpoint checkpoint = { 0 };
	struct cw_settings *resolved = &settings->kubelet_style;
	struct cw_kubelet *kubelet = &settings->kubelet;
	bool is_auto = settings->allocator == CW_ALLOCATOR_AUTO;
	int r;

	if (cw_kubelet_find(settings->kubelet_dir, kubelet) < 0)
		return cw_fail_oom(error);
	r = cw_settings_resolve(settings->flags, kubelet->argv, kubelet->root, resolved, error);
	if (r == 0)
		r = normalise_root(resolved->cgroup_root, error);
	if (r < 0)
		return r;
	settings->period_ns = (uint64_t)resolved->reconcile_period_us * CW_MICROSECOND;
	settings->driver = strcmp(resolved->cgroup_driver, "systemd") == 0 ? CW_DRIVER_SYSTEMD
									   : CW_DRIVER_CGROUPFS;

	r = cw_kubelet_checkpoint_read(kubelet->checkpoint, &checkpoint, error);
	/* A checkpoint that cannot be read may say static; only an observer can afford not to know.
	 */
	if (r < 0 && r != -ENOENT && !is_auto)
		return r;
	settings->kubelet_is_static = r == 0 && checkpoint.policy == CW_CPU_POLICY_STATIC;
	settings->follows_kubelet =
		settings->kubelet_is_static && settings->allocator != CW_ALLOCATOR_AGENT;
	settings->watches_pods = !is_auto || cw_kubelet_is_present(kubelet);
	settings->observe |= is_auto && settings->watches_pods && !settings->follows_kubelet;
	return 0;
}

int cw_node_settings_check_allocator(const struct cw_node_settings *settings,
				     struct cw_error *error)
{
	const char *checkpoint = settings->kubelet.checkpoint;

	if (settings->allocator == CW_ALLOCATOR_AGENT && settings->kubelet_is_static &&
	    !settings->observe)
		return cw_fail(error, -EBUSY, "will not allocate: " CW_CANNOT_SHARE_WITH_KUBELET,
			       checkpoint);
	if (settings->allocator == CW_ALLOCATOR_KUBELET && !settings->kubelet_is_static)
		return cw_fail(
			error, -ENOENT,
			"there is nothing to follow: %s is missing or does not say static; set "
			"kubelet's cpuManagerPolicy to static, or check --kubelet-dir",
			checkpoint);
	return 0;
}

int cw_node_settings_ledger(const struct cw_node_settings *settings, struct cw_ledger **ledger,
			    struct cw_error *error)
{
	struct cw_policy_config policy = settings->kubelet_style.policy;
	CW_AUTO_FREE struct cw_topology *topology = NULL;
	int r = cw_hwloc_load(NULL, &topology, error);

	if (r < 0)
		return r;
	/* Most kubelets reserve nothing, and must be open to observation all the same. */
	if (settings->observe && cw_cpuset_is_empty(&policy.reserved_cpus) &&
	    !policy.reserved_milli)
		policy.reserved_milli = 1000;
	if (settings->follows_kubelet)
		policy.cpu_policy = CW_CPU_POLICY_STATIC;
	return cw_ledger_new(topology, &policy, ledger, error);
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

void cw_node_settings_clear(struct cw_node_settings *settings)
{
	cw_selector_free(&settings->exclusive_selector);
	cw_setting_flags_free(&settings->flags);
	cw_kubelet_clear(&settings->kubelet);
}
