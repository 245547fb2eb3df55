/*
 * Until a resize is complete, the workload's record has the old request and the flag "resizing", so
 * the next agent goes back to that request after a crash.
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
		const char *rest = cw_text_after(name, workload->pod_name);

		if (strcmp(name, workload->name) != 0 &&
		    !(rest && *rest == '/' && strcmp(rest + 1, workload->name) == 0))
			continue;
		if (*found)
			return cw_fail(error, -ENOTUNIQ,
				       "several pods have a container %s; name it as %s/%s", name,
				       workload->pod_name, workload->name);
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

struct resize {
	struct cw_workload *workload;
	int64_t old_milli, new_milli;
	bool has_gone_back;
};

static int record(void *context, bool with_batch, struct cw_error *error)
{
	struct resize *resize = context;
	struct cw_workload *workload = resize->workload;
	int r;

	if (with_batch) {
		workload->is_resizing = true;
		r = cw_run_record_write(workload, error);
		cw_run_set_milli(workload, resize->new_milli);
		return r ?: cw_run_tree_set_limits(workload, error);
	}
	resize->has_gone_back = true;
	cw_run_set_milli(workload, resize->old_milli);
	r = cw_run_tree_set_limits(workload, error) ?: close_record(workload, error);
	if (r < 0 && !CW_TAKE(workload->has_complained, true))
		cw_log_warning("%s: cannot take a resize back: %s; will keep trying",
			       CW_RUN_NAME(workload), error->message);
	return r;
}

static int complete(void *resize, struct cw_error *error)
{
	return close_record(((struct resize *)resize)->workload, error);
}

static int resize(struct cw_workload *workload, int64_t milli, struct cw_answer *answer)
{
	struct cw_container_info info = cw_run_describe(workload);
	struct resize resize = { workload, info.demand.cpu_milli, .new_milli = milli };
	struct cw_batch_item item = { CW_ACTION_RESIZE, &info, .has_cgroup = true };
	struct cw_batch batch = { &item, 1, .steps = { .record = record, .complete = complete },
				  .context = &resize };
	int r;

	info.demand.cpu_milli = milli;
	r = cw_emit_batch(&workload->run->config.sink, &batch, answer);
	/* A resize that a crash cut short must end, even if the policy refuses the old request. */
	if (r < 0 && !resize.has_gone_back && workload->is_resizing)
		(void)record(&resize, false, &(struct cw_error){ "" });
	/* The old limits include an owner's quota, which is to be lifted again. */
	if (resize.has_gone_back)
		(void)cw_run_emit(workload, CW_REQUEST_START, NULL);
	return r;
}

void cw_run_abandon_resize(struct cw_workload *workload)
{
	(void)resize(workload, workload->demand.cpu_milli, &(struct cw_answer){ 0 });
}

int cw_run_resize(struct cw_run *run, const char *name, int64_t cpu_milli, struct cw_answer *answer)
{
	struct cw_error *error = &answer->refusal.error;
	struct cw_workload *workload;
	int r = find_by_name(run, name, &workload, error);

	if (r < 0)
		return r;
	if (workload->qos == CW_QOS_BEST_EFFORT)
		return cw_fail(
			error, -EINVAL,
			"Infeasible: %s is BestEffort, and a resize cannot change the QoS class; "
			"run it again with --cpus",
			name);
	if (!cw_cpuset_is_empty(&workload->demand.cpuset))
		return cw_fail(error, -EINVAL,
			       "Infeasible: %s has exactly the CPUs that --cpuset named; run it "
			       "again with others",
			       name);
	if (!workload->is_tracked)
		return cw_fail(error, -EBUSY, "%s is left alone for now; see the agent's log",
			       name);
	return resize(workload, cpu_milli, answer);
}
