#include "report/audit.h"

#include <fcntl.h>

#include "base/host.h"
#include "base/json.h"
#include "base/log.h"
#include "cgroup/cgroup.h"
#include "cli/client.h"
#include "cli/table.h"
#include "kernel/isolation.h"

static void print(const json_t *report)
{
	cw_table_print(stdout, cw_findings_table, cw_json_at(report, "checks"));
	printf("\nCPUs %s are %s for low latency.\n", cw_json_text(report, "cpus"),
	       json_is_true(cw_json_at(report, "fit")) ? "fit" : "not yet fit");
	if (*cw_json_text(report, "kernel_command_line"))
		printf("\nBoot with these arguments, each in place of any that has the same "
		       "name:\n%s\n",
		       cw_json_text(report, "kernel_command_line"));
	if (*cw_json_text(report, "sysctl"))
		printf("\nPut this into /etc/sysctl.d/90-low-latency.conf:\n%s",
		       cw_json_text(report, "sysctl"));
}

/* The CPUs that have an owner or are isolated for one; else those that could be given out. */
static struct cw_cpuset choose_cpus(const json_t *status, const struct cw_cpuset *online)
{
	struct cw_cpuset exclusive = { 0 }, isolated = { 0 }, reserved = { { 1 } }, cpus;

	(void)cw_json_to_cpuset(cw_json_at(status, "exclusive"), &exclusive);
	(void)cw_json_to_cpuset(cw_json_at(status, "isolated"), &isolated);
	(void)cw_json_to_cpuset(cw_json_at(status, "reserved"), &reserved);
	cpus = cw_cpuset_or(&exclusive, &isolated);
	if (cw_cpuset_is_empty(&cpus))
		cpus = cw_kernel_isolated_cpus();
	return cw_cpuset_is_empty(&cpus) ? cw_cpuset_minus(online, &reserved) : cpus;
}

static int read_cpus(const char *list, const struct cw_cpuset *online, struct cw_cpuset *cpus,
		     struct cw_error *error)
{
	if (cw_cpuset_read("--cpuset", list, cpus, error) < 0)
		return -EINVAL;
	if (!cw_cpuset_is_subset(cpus, online))
		return cw_fail(error, -EINVAL,
			       "--cpuset %s names CPUs that are not online; the online ones are %s",
			       CW_CPULIST(cpus), CW_CPULIST(online));
	return 0;
}

int cw_command_audit(int argc, char **argv)
{
	const char *format = NULL, *socket = NULL, *list = NULL;
	const struct cw_option options[] = {
		{ "cpuset", "LIST", "these CPUs, in place of the exclusive ones", .value = &list },
		CW_OPTION_OUTPUT(&format),
		CW_OPTION_SOCKET(&socket),
		{ 0 },
	};
	const struct cw_usage usage = {
		.synopsis = "audit [OPTION]...",
		.summary = "Says whether the exclusive CPUs are fit for low latency, with a cure "
			   "for each\n"
			   "finding. It changes nothing.",
		.examples = "  sudo cpuwarden audit\n  cpuwarden audit --cpuset 4-7 -o json\n",
		.tables = (const struct cw_option *const[]){ options, NULL },
	};
	json_auto_t *request = json_pack("{ss}", "command", "status"), *status = NULL,
		    *report = NULL;
	int r = cw_options_parse_only(&usage, argc, argv);
	CW_AUTO(cw_cures_clear) struct cw_cures needed = { 0 };
	struct cw_audit audit = { 0 };
	struct cw_cpuset online = { 0 };
	struct cw_error error;
	bool wants_json;

	if (r <= 0)
		return CW_OPTIONS_EXIT(r);
	if (cw_options_wants_json(format, &wants_json) < 0)
		return CW_EXIT_USAGE;
	(void)cw_cgroup_read_cpus_at(AT_FDCWD, "/sys/devices/system/cpu/online", &online);
	if (list && read_cpus(list, &online, &audit.cpus, &error) < 0) {
		cw_log_error("%s", error.message);
		return CW_EXIT_USAGE;
	}
	if (cw_control_ask(socket, request, &status, &error) < 0)
		cw_log_warning("%s", error.message);
	if (!list)
		audit.cpus = choose_cpus(status, &online);
	/* A runtime hides parts of /proc and /sys. */
	(void)cw_host_enter(&error);
	audit.root = cw_host_root();
	audit.status = status;
	audit.scheduler = cw_kernel_scheduler_features();
	report = cw_audit_run(&audit, &needed);
	if (wants_json)
		cw_client_print_json(report);
	else
		print(report);
	return report ? CW_EXIT_OK : CW_EXIT_FAILURE;
}
