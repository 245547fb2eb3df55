/*
 * A resize changes the cgroups, then the ledger, then the record. Until that last step the record
 * has the old amount and a mark, so a failure or the next agent goes back to it.
 */
#include <string.h>

#include "base/log.h"
#include "source/run/internal.h"

static int find_by_name(const struct cw_run *run, const char *name, struct cw_workload **found,
			struct cw_error *error)
{
	struct cw_workload *workload;

	*found = NULL;
	TAILQ_FOREACH(workload, &run->workloads, link) {
		const struct cw_identity *identity = &workload->info.identity;
		const char *rest = cw_text_after(name, identity->pod);

		if (strcmp(name, identity->name) != 0 &&
		    !(rest && *rest == '/' && strcmp(rest + 1, identity->name) == 0))
			continue;
		if (*found)
			return cw_fail(error, -ENOTUNIQ,
				       "several pods have a container %s; name it as %s/%s", name,
				       identity->pod, identity->name);
		*found = workload;
	}
	if (!*found)
		return cw_fail(error, -ENOENT,
			       "no 'cpuwarden run' workload is named %s; see 'cpuwarden status'",
			       name);
	return 0;
}

static int close_record(struct cw_workload *workload, struct cw_error *error)
{
	int r;

	workload->is_resizing = false;
	r = cw_run_record_write(workload, error);
	workload->is_resizing = r < 0;
	return r;
}

static void go_back(struct cw_workload *workload)
{
	struct cw_error error;

	if ((cw_run_tree_set_limits(workload, &error) < 0 || close_record(workload, &error) < 0) &&
	    !CW_TAKE(workload->has_complained, true))
		cw_log_warning("%s: cannot take a resize back: %s; will keep trying",
			       CW_FULL_NAME(&workload->info.identity), error.message);
	/* An owner's quota has been written, and is to be lifted again. */
	(void)cw_run_emit(workload, CW_REQUEST_START, NULL);
}

void cw_run_abandon_resize(struct cw_workload *workload)
{
	(void)cw_run_emit(workload, CW_REQUEST_RESIZE, NULL);
	go_back(workload);
}

static int resize(struct cw_workload *workload, int64_t milli, struct cw_answer *answer)
{
	struct cw_error *error = &answer->refusal.error;
	int64_t old_milli = workload->info.cpu_milli;
	bool is_granted = false;
	int r;

	cw_run_set_milli(workload, milli);
	r = cw_run_tree_set_limits(workload, error);
	if (r == 0) {
		r = cw_run_emit(workload, CW_REQUEST_RESIZE, answer);
		is_granted = r == 0;
		r = is_granted ? close_record(workload, error)
			       : cw_run_name_refusal(r, &answer->refusal);
	}
	if (r == 0) {
		/* The same amount again is no change, and would leave the quota standing. */
		(void)cw_run_emit(workload, CW_REQUEST_START, NULL);
		return 0;
	}
	cw_run_set_milli(workload, old_milli);
	if (is_granted)
		cw_run_withdraw(workload, &answer->before);
	go_back(workload);
	return r;
}

int cw_run_resize(struct cw_run *run, const char *name, int64_t cpu_milli, struct cw_answer *answer)
{
	struct cw_error *error = &answer->refusal.error;
	struct cw_workload *workload;
	int r = find_by_name(run, name, &workload, error);

	if (r < 0)
		return r;
	if (workload->info.qos == CW_QOS_BEST_EFFORT)
		return cw_fail(
			error, -EINVAL,
			"Infeasible: %s is BestEffort, and a resize cannot change the QoS class; "
			"run it again with --cpus",
			name);
	if (!cw_cpuset_is_empty(&workload->info.cpuset))
		return cw_fail(error, -EINVAL,
			       "Infeasible: %s has exactly the CPUs that --cpuset named; run it "
			       "again with others",
			       name);
	if (!workload->is_tracked)
		return cw_fail(error, -EBUSY, "%s is left alone for now; see the agent's log",
			       name);
	workload->is_resizing = true;
	r = cw_run_record_write(workload, error);
	return r < 0 ? r : resize(workload, cpu_milli, answer);
}
