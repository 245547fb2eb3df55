/* Tries what the agent would need, changes nothing, and gives the remedy for each failure. */
#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/host.h"
#include "base/json.h"
#include "base/log.h"
#include "cgroup/holders.h"
#include "cgroup/owned_cgroup.h"
#include "cgroup/partition_probe.h"
#include "cgroup/systemd.h"
#include "cgroup/write_watch.h"
#include "cli/check_flags.h"
#include "cli/client.h"
#include "cli/table.h"
#include "daemon/rehearsal.h"
#include "kernel/bpf.h"
#include "kernel/features.h"
#include "kernel/isolation.h"
#include "report/finding.h"
#include "settings/gather.h"
#include "shield/shield.h"
#include "source/bundle.h"
#include "source/pin/workloads.h"

#define OK CW_OK
#define WARNING CW_WARNING
#define FAILED CW_FAILED

static const struct cw_usage usage = {
	.synopsis = "check [OPTION]...",
	.summary =
		"Says whether this node can run the agent with these flags, what to change if\n"
		"not, and where each setting came from. It changes nothing. Given no flags beside\n"
		"an agent that is running, it takes that agent's.",
	.examples = "  sudo cpuwarden check\n  sudo cpuwarden check --allocator agent -o json\n",
};

struct checkup {
	struct cw_node_settings settings;
	struct cw_hierarchy hierarchy;
	struct cw_findings findings;
};

#define ADD(checkup, ...) CW_FINDINGS_ADD(&(checkup)->findings, __VA_ARGS__)

static void add(struct checkup *checkup, const char *name, enum cw_verdict verdict,
		const char *message)
{
	ADD(checkup, name, verdict, "%s", message);
}

static void check_kernel(struct checkup *checkup)
{
	CW_AUTO(cw_write_watch_stop) struct cw_write_watch watch = CW_WRITE_WATCH_OFF;
	CW_AUTO(cw_bpf_free) struct cw_bpf *bpf = NULL;
	const struct cw_hierarchy *hierarchy = &checkup->hierarchy;
	struct utsname kernel = { 0 };
	struct cw_error error;

	if (cw_hierarchy_detect(&checkup->hierarchy, &error) < 0)
		add(checkup, "cgroups", FAILED, error.message);
	else
		ADD(checkup, "cgroups", OK, "cpuset is on cgroup %s, at %s",
		    cw_hierarchy_is_v2(hierarchy) ? "v2" : "v1",
		    hierarchy->mounts[CW_CONTROLLER_CPUSET].path);

	(void)uname(&kernel);
	if (cw_bpf_load(hierarchy, checkup->settings.pin_dir, &bpf, &error) < 0)
		add(checkup, "kernel", FAILED, error.message);
	else
		ADD(checkup, "kernel", OK, "Linux %s has BTF and loads our BPF programs",
		    kernel.release);

	if (cw_kernel_has_sleeping_rings())
		add(checkup, "preempt-rt", WARNING,
		    "this PREEMPT_RT kernel's BPF ring buffers take a lock that can sleep, and we "
		    "use one within a context switch; use a kernel with the fix of CVE-2024-50138");

	if (cw_owned_cgroup_denies_real_time(hierarchy))
		add(checkup, "realtime", WARNING, CW_REAL_TIME_ADVICE);

	if (cw_write_watch_start(&watch, &error) < 0)
		ADD(checkup, "write-watch", WARNING, "%s; use a kernel with CONFIG_FANOTIFY=y",
		    error.message);
	else
		add(checkup, "write-watch", OK, "fanotify works");
}

/* Returns the CPUs that other managers hold. */
static struct cw_cpuset check_holders(struct checkup *checkup, const struct cw_ledger *ledger)
{
	const struct cw_node_settings *settings = &checkup->settings;
	const struct cw_hierarchy *hierarchy = &checkup->hierarchy;
	struct cw_cpuset reserved = cw_ledger_reserved(ledger), ours;
	struct cw_withheld withheld = { 0 };
	struct cw_error error;

	if (!hierarchy->mounts[CW_CONTROLLER_CPUSET].path[0])
		return withheld.cpus;
	if (cw_holders_find(hierarchy, &settings->trees, &withheld, &ours, &error) < 0 ||
	    cw_holders_check_root(hierarchy, settings->kubelet_style.cgroup_root,
				  &cw_ledger_topology(ledger)->online, &withheld, &ours,
				  &error) < 0)
		add(checkup, "cpusets", FAILED, error.message);
	else if (!cw_cpuset_is_empty(&reserved) && cw_cpuset_is_subset(&reserved, &withheld.cpus))
		ADD(checkup, "withheld", FAILED, "%s, and so is every reserved CPU; reserve others",
		    cw_withheld_describe(&withheld, &error));
	else if (withheld.count)
		ADD(checkup, "withheld", WARNING, "%s; the agent leaves them out like offline ones",
		    cw_withheld_describe(&withheld, &error));
	return withheld.cpus;
}

static struct cw_site site_of(const struct cw_node_settings *settings)
{
	struct cw_site site = { .is_cluster = cw_node_settings_step(settings),
				.observes = !cw_role_writes(settings->role),
				.follows_kubelet = cw_role_follows_kubelet(settings->role) };

	memcpy(site.shields, settings->shields, sizeof(site.shields));
	return site;
}

static void check_isolation(struct checkup *checkup, const struct cw_ledger *ledger)
{
	struct cw_cpuset isolated = cw_kernel_isolated_cpus(), shared = cw_ledger_shared(ledger);
	const struct cw_site site = site_of(&checkup->settings);
	const struct cw_error cure = cw_cure_describe(CW_CURE_ISOLATED_POOL, NULL, &site);
	struct cw_cpuset reserved = cw_ledger_reserved(ledger);

	if (cw_cpuset_is_empty(&isolated))
		return;
	if (cw_cpuset_overlaps(&isolated, &reserved))
		ADD(checkup, "isolcpus", WARNING,
		    "the kernel isolates CPUs %s, and some of them are reserved for the system; "
		    "%s; %s",
		    CW_CPULIST(&isolated),
		    cw_cure_describe(CW_CURE_RESERVE_OTHERS, NULL, &site).message, cure.message);
	else if (cw_role_follows_kubelet(checkup->settings.role))
		ADD(checkup, "isolcpus", WARNING,
		    "the kernel isolates CPUs %s, and kubelet lets shared containers use them; "
		    "%s; %s",
		    CW_CPULIST(&isolated), cw_cure_describe(CW_CURE_ALLOCATE, NULL, &site).message,
		    cure.message);
	else if (cw_cpuset_overlaps(&isolated, &shared))
		ADD(checkup, "isolcpus", WARNING,
		    "the kernel isolates CPUs %s, but shared containers would run there too; "
		    "%s",
		    CW_CPULIST(&isolated), cure.message);
	else
		ADD(checkup, "isolcpus", OK, "the kernel isolates CPUs %s, and nothing shares them",
		    CW_CPULIST(&isolated));
}

static void check_pools(struct checkup *checkup)
{
	CW_AUTO(cw_ledger_free) struct cw_ledger *ledger = NULL;
	const struct cw_node_settings *settings = &checkup->settings;
	const struct cw_policy_config *policy = &settings->kubelet_style.policy;
	struct cw_cpuset reserved, withheld, available;
	int64_t placeable, allocatable;
	struct cw_error error;
	int online;

	if (cw_node_settings_ledger(settings, &ledger, &error) < 0) {
		add(checkup, "cpus", FAILED, error.message);
		return;
	}
	reserved = cw_ledger_reserved(ledger);
	online = cw_cpuset_count(&cw_ledger_topology(ledger)->online);
	withheld = check_holders(checkup, ledger);
	available = cw_ledger_available(ledger);
	available = cw_cpuset_minus(&available, &withheld);
	placeable = cw_cpuset_count(&available);
	ADD(checkup, "cpus", OK, "%d online, reserved '%s', %d to give", online,
	    CW_CPULIST(&reserved), (int)placeable);
	check_isolation(checkup, ledger);

	allocatable = online - (cw_node_settings_kubelet_reserves(settings) + 999) / 1000;
	if (!settings->kubelet.argv || policy->cpu_policy != CW_CPU_POLICY_STATIC ||
	    allocatable <= placeable)
		return;
	if (allocatable > online - cw_cpuset_count(&reserved))
		cw_error_format(&error,
				"reserve as many in kubelet, with reservedSystemCPUs: \"%s\"",
				CW_CPULIST(&reserved));
	else
		cw_error_format(&error, "the rest are kept from exclusive use, so a pod that is "
					"scheduled here may not fit");
	ADD(checkup, "allocatable", WARNING,
	    "the scheduler may ask this node for %d whole CPUs, but only %d can be placed; %.600s",
	    (int)allocatable, (int)placeable, error.message);
}

static void check_shields(struct checkup *checkup)
{
	const struct cw_site site = site_of(&checkup->settings);
	const bool *shields = checkup->settings.shields;
	struct cw_error why_not;

	if (checkup->settings.role == CW_ROLE_ALLOCATE && !checkup->settings.watches_pods &&
	    !cw_node_settings_shield_host(&checkup->settings))
		ADD(checkup, "shield", WARNING,
		    "host processes can run on the CPUs that are given out; %s",
		    cw_cure_describe(CW_CURE_SHIELD_HOST, NULL, &site).message);
	if (shields[CW_SHIELD_IRQ] && cw_irqbalance_is_running())
		add(checkup, "irqbalance", WARNING, CW_IRQBALANCE_ADVICE);
	if (!shields[CW_SHIELD_PARTITION] ||
	    !checkup->hierarchy.mounts[CW_CONTROLLER_CPUSET].path[0])
		return;
	if (cw_partition_probe(&checkup->hierarchy, &why_not) < 0)
		ADD(checkup, "partitions", WARNING, CW_FALLBACK_NOTICE, why_not.message);
	else
		add(checkup, "partitions", OK,
		    "this kernel keeps a partition whatever its siblings do");
}

/* A running agent knows which CPUs are free. Without one, only the pins on record count. */
static int try_workloads(const struct checkup *checkup, json_t **reply, struct cw_error *error)
{
	const struct cw_node_settings *settings = &checkup->settings;
	CW_AUTO_FREE char *path = realpath(settings->workloads, NULL);
	json_auto_t *request = json_pack("{ss ss}", "command", "try-workloads", "workloads",
					 path && !*cw_host_root() ? path : settings->workloads);
	int r = cw_control_ask(settings->socket, request, reply, error);

	if (r != -ENOENT && r != -ECONNREFUSED)
		return r;
	return cw_rehearse_workloads(settings, &checkup->hierarchy, reply, error);
}

static void check_placement(struct checkup *checkup)
{
	json_auto_t *reply = NULL;
	struct cw_error error;
	const json_t *each;
	size_t i;

	if (checkup->settings.role != CW_ROLE_ALLOCATE || checkup->findings.has[FAILED])
		return;
	if (try_workloads(checkup, &reply, &error) < 0) {
		ADD(checkup, "workloads", WARNING, "they cannot be tried: %s", error.message);
		return;
	}
	json_array_foreach(cw_json_at(reply, "refusals"), i, each)
		add(checkup, "workloads", FAILED, json_string_value(each) ?: "");
	json_array_foreach(cw_json_at(reply, "pins"), i, each)
		ADD(checkup, "workloads", OK, "%s would get CPUs %s", cw_json_text(each, "target"),
		    cw_json_text(each, "cpus"));
	json_array_foreach(cw_json_at(reply, "warnings"), i, each)
		add(checkup, "workloads", WARNING, json_string_value(each) ?: "");
}

static void check_workloads(struct checkup *checkup)
{
	CW_AUTO(cw_workloads_clear) struct cw_workloads workloads = { 0 };
	const struct cw_node_settings *settings = &checkup->settings;
	struct cw_error error;

	if (cw_workloads_read(&workloads, settings->workloads,
			      settings->workloads == settings->default_workloads, &error) < 0)
		add(checkup, "workloads", FAILED, error.message);
	else if (workloads.count)
		ADD(checkup, "workloads", OK, "%zu declared in %s", workloads.count,
		    settings->workloads);
	for (size_t i = 0; i < json_array_size(workloads.remarks); i++)
		add(checkup, "workloads", WARNING,
		    json_string_value(json_array_get(workloads.remarks, i)));
	if (workloads.count)
		check_placement(checkup);
}

static void check_kubelet(struct checkup *checkup)
{
	const struct cw_node_settings *settings = &checkup->settings;
	struct cw_error error;

	if (cw_node_settings_check_allocator(settings, &error) < 0)
		add(checkup, "kubelet", FAILED, error.message);
	else if (*settings->mismatch.message)
		ADD(checkup, "kubelet", WARNING, "the agent would only observe: %s",
		    settings->mismatch.message);
	else if (!cw_kubelet_is_present(&settings->kubelet))
		add(checkup, "kubelet", OK,
		    "there is none; the agent allocates for 'cpuwarden run' and for pins");
	else
		ADD(checkup, "kubelet", OK, "its CPU manager policy is %s; the agent would %s",
		    settings->kubelet_is_static ? "static" : "not static",
		    !cw_role_writes(settings->role)           ? "only observe"
		    : cw_role_follows_kubelet(settings->role) ? "enforce its decisions"
							      : "allocate");
}

static void check_runtime(struct checkup *checkup)
{
	const struct cw_node_settings *settings = &checkup->settings;
	const char *state_dir = cw_bundle_find_state_dir(settings->runtime_state_dir);
	CW_AUTO(cw_systemd_close) struct cw_systemd *systemd = NULL;
	int r;

	if (state_dir)
		ADD(checkup, "runtime", OK, "its bundles are under %s", state_dir);
	else
		add(checkup, "runtime", FAILED,
		    "found no bundles of containerd or CRI-O; name their place with "
		    "--runtime-state-dir");

	/* Connecting would make the runtime wait for a plugin that never registers. */
	if (cw_file_exists(CW_HOST_PATH(settings->nri_socket)))
		ADD(checkup, "nri", OK, "its socket is %s", settings->nri_socket);
	else
		ADD(checkup, "nri", WARNING,
		    "there is no socket at '%s', so containers are placed just after they start, "
		    "and are not resized; enable NRI in the runtime, or give --nri-socket",
		    settings->nri_socket);

	if (settings->driver != CW_DRIVER_SYSTEMD || !cw_hierarchy_is_v2(&checkup->hierarchy))
		return;
	r = cw_systemd_connect(&checkup->hierarchy, 5 * CW_SECOND, &systemd);
	if (r < 0)
		ADD(checkup, "systemd", WARNING,
		    "D-Bus cannot be reached (%s), so a reload may cause drift, which is repaired; "
		    "let this pod use the system bus",
		    strerror(-r));
	else
		add(checkup, "systemd", OK, "D-Bus can be reached");
}

static json_t *list_settings(const struct cw_node_settings *settings)
{
	CW_AUTO(cw_kubelet_config_clear) struct cw_kubelet_config config = { 0 };
	json_t *list = json_array();

	if (cw_settings_gather(settings->flags, settings->kubelet.argv, settings->kubelet.root,
			       &config, &(struct cw_error){ "" }) < 0)
		return list;
	for (int key = 0; key < CW_KUBELET_FLAG_COUNT; key++) {
		const struct cw_kubelet_setting *each = config.settings[key];
		const char *name = cw_kubelet_keys[key].key;

		if (!each)
			(void)json_array_append_new(list, json_pack("{ss sn ss}", "name", name,
								    "value", "origin", "default"));
		for (; each; each = each->next)
			(void)json_array_append_new(
				list, json_pack("{ss++ ss ss}", "name", name,
						*each->name ? "." : "", CW_PRINTABLE(each->name),
						"value", CW_PRINTABLE(each->value), "origin",
						CW_PRINTABLE(each->origin)));
	}
	return list;
}

static const char *format_value(const json_t *value)
{
	return json_string_value(value) ?: "-";
}

/* Without a kubelet, only the settings that someone has given are shown. */
static void print(const json_t *report, bool has_kubelet)
{
	json_auto_t *settings = json_array();
	json_t *each;
	size_t i;
	const struct cw_table table = { .columns = {
						{ .key = "name" },
						{ .key = "value", format_value, .max_width = 20 },
						{ .key = "origin" } } };

	json_array_foreach(cw_json_at(report, "settings"), i, each)
		if (has_kubelet || !json_is_null(cw_json_at(each, "value")))
			(void)json_array_append(settings, each);
	cw_table_print(stdout, cw_findings_table, cw_json_at(report, "checks"));
	if (json_array_size(settings))
		putchar('\n');
	cw_table_print(stdout, table, settings);
}

static void run_checks(struct checkup *checkup)
{
	struct cw_error error;

	if (cw_host_check_access(&error) < 0 || cw_host_enter(&error) < 0)
		add(checkup, "privileges", FAILED, error.message);
	else
		check_kernel(checkup);
	if (cw_node_settings_resolve(&checkup->settings, &error) < 0) {
		add(checkup, "settings", FAILED, error.message);
		return;
	}
	check_pools(checkup);
	check_workloads(checkup);
	check_shields(checkup);
	check_kubelet(checkup);
	if (cw_kubelet_is_present(&checkup->settings.kubelet))
		check_runtime(checkup);
}

static void checkup_clear(struct checkup *checkup)
{
	cw_node_settings_clear(&checkup->settings);
	json_decref(checkup->findings.list);
}

int cw_command_check(int argc, char **argv)
{
	CW_AUTO(checkup_clear) struct checkup checkup = { .findings.list = json_array() };
	int r = cw_node_settings_parse(&checkup.settings, usage, argc, argv);
	json_auto_t *report = NULL;
	bool wants_json;

	if (r <= 0)
		return CW_OPTIONS_EXIT(r);
	if (cw_options_wants_json(checkup.settings.output, &wants_json) < 0)
		return CW_EXIT_USAGE;
	cw_check_take_agents_flags(&checkup.settings, usage, &checkup.findings);
	run_checks(&checkup);
	report = json_pack("{sb sO so}", "ok", !checkup.findings.has[FAILED], "checks",
			   checkup.findings.list, "settings", list_settings(&checkup.settings));
	if (wants_json)
		cw_client_print_json(report);
	else
		print(report, cw_kubelet_is_present(&checkup.settings.kubelet));
	return checkup.findings.has[FAILED] ? CW_EXIT_FAILURE : CW_EXIT_OK;
}
