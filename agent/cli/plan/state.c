#include "cli/plan/plan.h"

#include "kube/kubelet_checkpoint.h"

/* The reserved CPUs may be missing from the file: strict-cpu-reservation leaves them out. */
static int check_machine(const struct cw_kubelet_checkpoint *state, const struct cw_ledger *ledger,
			 struct cw_error *error)
{
	const struct cw_cpuset *online = &cw_ledger_topology(ledger)->online;
	struct cw_cpuset reserved = cw_ledger_reserved(ledger), known = state->shared, odd;

	for (size_t i = 0; i < state->count; i++)
		known = cw_cpuset_or(&known, &state->assignments[i].cpus);
	odd = cw_cpuset_minus(&known, online);
	if (!cw_cpuset_is_empty(&odd))
		return cw_fail(
			error, -EINVAL,
			"CPUs %s are not on this machine; give the node's own with --topology",
			CW_CPULIST(&odd));
	known = cw_cpuset_or(&known, &reserved);
	odd = cw_cpuset_minus(online, &known);
	if (!cw_cpuset_is_empty(&odd))
		return cw_fail(error, -EINVAL,
			       "CPUs %s are not shared, assigned or reserved; give the node's own "
			       "--topology and --config",
			       CW_CPULIST(&odd));
	return 0;
}

static int restore(const struct cw_kubelet_checkpoint *state, struct cw_ledger *ledger,
		   struct cw_error *error)
{
	int r;

	/* Kubelet leaves the file like this under the policy none, or before its first start. */
	if (state->count == 0 && cw_cpuset_is_empty(&state->shared))
		return 0;
	if (state->policy != cw_ledger_config(ledger)->cpu_policy)
		return cw_fail(error, -EINVAL,
			       "written under the policy %s, not %s; give the node's own --config",
			       cw_cpu_policy_name(state->policy),
			       cw_cpu_policy_name(cw_ledger_config(ledger)->cpu_policy));
	r = check_machine(state, ledger, error);
	for (size_t i = 0; r == 0 && i < state->count; i++) {
		r = cw_ledger_restore(ledger, &state->assignments[i], error);
		if (r < 0)
			cw_error_format(error, "%s; give the node's own --config", error->message);
	}
	return r;
}

int cw_plan_restore(struct cw_plan *plan, const char *path, struct cw_error *error)
{
	CW_AUTO(cw_kubelet_checkpoint_clear) struct cw_kubelet_checkpoint state = { 0 };
	int r = cw_kubelet_checkpoint_read_argument(path, &state, error);

	if (r < 0)
		return r;
	r = restore(&state, plan->ledger, error);
	if (r < 0)
		return cw_fail(error, r, "%s: %s", path, error->message);
	if (!state.verified)
		cw_plan_note(
			plan,
			"%s: the checksum is not verified: it is 0, or the file has a 'promised' "
			"map, whose checksum rule is not published",
			path);
	if (state.policy != cw_ledger_config(plan->ledger)->cpu_policy)
		cw_plan_note(plan, "%s: written under the policy %s, so no CPU is assigned yet",
			     path, cw_cpu_policy_name(state.policy));
	return 0;
}
