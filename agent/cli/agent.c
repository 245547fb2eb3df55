#include "base/host.h"
#include "base/json.h"
#include "base/log.h"
#include "base/process.h"
#include "cli/command.h"
#include "daemon/checkpoint.h"
#include "daemon/daemon.h"
#include "daemon/own_cpus.h"
#include "settings/record.h"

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

/* The previous agent's containers are still running, and may own CPUs that are now reserved. */
static struct cw_cpuset owned_cpus(const struct cw_node_settings *settings)
{
	struct cw_cpuset owned = cw_checkpoint_peek(settings->state_dir);

	return cw_cpuset_or(&owned, &settings->kubelets_exclusive);
}

/* `last_good` may be NULL. Sets `are_bad` if the settings may be the cause of a failure. */
static int run(struct cw_node_settings *settings, const json_t *last_good, bool *are_bad,
	       struct cw_error *error)
{
	CW_AUTO(cw_ledger_free) struct cw_ledger *ledger = NULL;
	int r = cw_node_settings_resolve(settings, error);
	struct cw_cpuset owned, reserved;

	/*
	 * If the last good agent allocated here with these flags, the reservation has been lost
	 * since. That counts as bad settings, and not as a mismatch that would make the agent
	 * observe.
	 */
	if (r == 0 && settings->lacks_reservation &&
	    json_equal(cw_json_at(last_good, "arguments"), settings->arguments))
		r = cw_fail(error, -EINVAL, "%s", settings->mismatch.message);
	if (r == 0) {
		owned = owned_cpus(settings);
		reserved = cw_cpuset_minus(&settings->kubelet_style.policy.reserved_cpus, &owned);
		/*
		 * Move now, as reading the topology is slow. This fails harmlessly if no CPUs are
		 * listed.
		 */
		(void)cw_thread_set_affinity(0, &reserved);
		r = cw_node_settings_ledger(settings, &ledger, error);
	}
	*are_bad = r < 0 && !cw_is_shortage(r);
	if (r < 0)
		return r;
	reserved = cw_ledger_reserved(ledger);
	r = cw_own_cpus_choose(&reserved, &owned, &settings->trees, error);
	if (r == 0)
		r = cw_daemon_run(settings, ledger, error);
	/* The daemon returns -CW_EUSAGE only before it has changed anything. */
	*are_bad = r == -CW_EUSAGE;
	return r;
}

/* `error` says what is wrong with the given settings, and stays if the last good ones are bad. */
static int run_last_good(json_t *record, const json_t *given_arguments, int code,
			 struct cw_error *error)
{
	CW_AUTO(cw_node_settings_clear) struct cw_node_settings settings = { 0 };
	struct cw_error own;
	bool are_bad = true;
	int r = cw_settings_from_record(&settings, record, &own);

	settings.bad_settings = *error;
	settings.has_other_flags = !json_equal(settings.arguments, given_arguments);
	if (r == 0)
		r = run(&settings, NULL, &are_bad, &own);
	if (are_bad) {
		cw_log_warning("the last good settings will not do either: %s", own.message);
		return code;
	}
	if (r < 0)
		*error = own;
	return r;
}

/*
 * For root, the namespace is checked first, since no change of settings would help. For other
 * users, mistakes in the settings are reported first.
 */
static int enter_host(struct cw_error *error)
{
	int r = geteuid() == 0 ? cw_host_check_access(error) : 0;

	return r < 0 ? r : cw_host_enter(error);
}

/* `code` is 0, or -CW_EUSAGE with `error` set if the flags are bad. */
static int start(struct cw_node_settings *settings, char **argv, int code, struct cw_error *error)
{
	bool wants_last_good = cw_last_good_is_wanted(argv), are_bad = code < 0;
	json_auto_t *last_good = NULL;
	struct cw_error unread;
	int r = code == 0 || wants_last_good ? enter_host(error) : 0;

	if (r < 0)
		return r;
	r = wants_last_good ? cw_last_good_read(argv, &last_good, &unread) : 0;
	if (r < 0 && r != -ENOENT)
		cw_log_warning("%s", unread.message);
	if (code == 0)
		code = run(settings, last_good, &are_bad, error);
	return are_bad && last_good ? run_last_good(last_good, settings->arguments, code, error)
				    : code;
}

int cw_command_agent(int argc, char **argv)
{
	CW_AUTO(cw_node_settings_clear) struct cw_node_settings settings = { 0 };
	struct cw_error error;
	int r = cw_node_settings_read_flags(&settings, usage, argc, argv, &error);

	if (r == 0)
		return CW_EXIT_OK;
	r = start(&settings, argv, r < 0 ? -CW_EUSAGE : 0, &error);
	if (r == 0)
		return CW_EXIT_OK;
	cw_log_error("%s", error.message);
	return r == -CW_EUSAGE ? CW_EXIT_USAGE : CW_EXIT_FAILURE;
}
