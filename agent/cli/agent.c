#include "base/host.h"
#include "base/log.h"
#include "cli/command.h"
#include "daemon/daemon.h"
#include "kernel/process.h"

static const struct cw_usage usage = {
	.synopsis = "agent [OPTION]...",
	.summary = "Gives Guaranteed containers whole CPUs, writes every container's cpuset, and\n"
		   "repairs whatever strays from it. Containers keep their CPUs when it stops.",
	.examples =
		"  sudo cpuwarden agent\n"
		"  sudo cpuwarden agent --reserved-cpus 0-1 \\\n"
		"      --cpu-manager-policy-options strict-cpu-reservation=true\n"
		"  sudo cpuwarden agent --shield host --shield irq\n"
		"  sudo cpuwarden agent --allocator agent    # beside a kubelet with policy none\n",
};

static int run(struct cw_node_settings *settings, struct cw_error *error)
{
	CW_AUTO(cw_ledger_free) struct cw_ledger *ledger = NULL;
	/* No change of settings helps in a wrong namespace. Without root, they come first. */
	int r = geteuid() == 0 ? cw_host_check_access(error) : 0;
	struct cw_cpuset reserved;

	if (r == 0)
		r = cw_host_enter(error);
	if (r < 0)
		return r;
	r = cw_node_settings_resolve(settings, error);
	if (r < 0)
		return r;
	/* The last agent's containers are running. If the CPUs are not named, this fails. */
	(void)cw_thread_set_affinity(0, &settings->kubelet_style.policy.reserved_cpus);
	r = cw_node_settings_ledger(settings, &ledger, error);
	if (r < 0)
		return r;
	reserved = cw_ledger_reserved(ledger);
	(void)cw_thread_set_affinity(0, &reserved);
	return cw_daemon_run(settings, ledger, error);
}

int cw_command_agent(int argc, char **argv)
{
	CW_AUTO(cw_node_settings_clear) struct cw_node_settings settings = { 0 };
	int r = cw_node_settings_parse(&settings, usage, argc, argv);
	struct cw_error error;

	if (r <= 0)
		return CW_OPTIONS_EXIT(r);
	r = run(&settings, &error);
	if (r == 0)
		return CW_EXIT_OK;
	cw_log_error("%s", error.message);
	return r == -CW_EUSAGE ? CW_EXIT_USAGE : CW_EXIT_FAILURE;
}
