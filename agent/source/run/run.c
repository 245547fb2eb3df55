/* The life of a workload: from its request, or from the tree at start, to its last process. */
#include <string.h>
#include <systemd/sd-id128.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/events.h"
#include "base/log.h"
#include "base/process.h"
#include "base/thread.h"
#include "cgroup/cgroup.h"
#include "cgroup/owned_cgroup.h"
#include "kernel/choices.h"
#include "source/run/internal.h"

/* A cgroup stays busy for a moment after its last process is gone. */
#define TIDY_BACKOFF CW_BACKOFF(20 * CW_MILLISECOND, 30 * CW_SECOND)
#define CHECK_BACKOFF CW_BACKOFF(10 * CW_MILLISECOND, CW_SECOND)

static struct cw_workload *workload_new(struct cw_run *run)
{
	struct cw_workload *workload = calloc(1, sizeof(*workload));

	if (!workload)
		return NULL;
	workload->run = run;
	workload->pidfd = -1;
	return workload;
}

static void workload_free(struct cw_workload **workload)
{
	if (!*workload)
		return;
	cw_run_list_remove(*workload);
	cw_run_unwatch(*workload);
	free((*workload)->pod_uid);
	free((*workload)->pod_name);
	free((*workload)->name);
	free((*workload)->cgroup);
	cw_free(workload);
}

static bool may_write(const struct cw_run *run)
{
	return run->config.may_write(run->config.context);
}

static void tidy(struct cw_run *run)
{
	if (!may_write(run) || cw_run_tree_tidy(run) < 0)
		cw_retry_later(&run->tidy);
}

static CW_CALLBACK(on_tidy_time, run)
{
	tidy(run);
}

/* The workload must be off the list. */
static void remove_cgroup(const struct cw_workload *workload)
{
	struct cw_run *run = workload->run;

	if (may_write(run) && cw_run_tree_remove(workload) == 0)
		return;
	cw_retry_cancel(&run->tidy);
	(void)cw_retry_succeeded(&run->tidy);
	cw_retry_later(&run->tidy);
}

static void end(struct cw_workload *workload)
{
	const struct cw_request stop = { CW_REQUEST_STOP, .cgroup_id = workload->cgroup_id };
	const struct cw_request pod_ended = { CW_REQUEST_POD_ENDED, .pod_uid = workload->pod_uid };
	const struct cw_sink *sink = &workload->run->config.sink;

	cw_run_list_remove(workload);
	(void)cw_emit(sink, &stop, NULL);
	if (!cw_run_pod_mate(workload))
		(void)cw_emit(sink, &pod_ended, NULL);
	remove_cgroup(workload);
	workload_free(&workload);
}

void cw_run_check_soon(struct cw_run *run)
{
	cw_retry_later(&run->check);
}

/* A workload that cannot be tracked keeps its CPUs, and is tried again each period. */
static void track(struct cw_workload *workload)
{
	const struct cw_request found = { CW_REQUEST_POD_FOUND, .pod_uid = workload->pod_uid };
	struct cw_answer answer;

	(void)cw_run_emit(workload, CW_REQUEST_START, &answer);
	workload->is_tracked = answer.cgroup_id;
	if (workload->is_tracked || CW_TAKE(workload->has_complained, true))
		return;
	(void)cw_emit(&workload->run->config.sink, &found, NULL);
	cw_log_warning("%s is left alone for now: %s", CW_RUN_NAME(workload),
		       answer.refusal.error.message);
}

static CW_CALLBACK(on_exit_seen, workload);

/* A command that forks a daemon and exits is still running. In doubt, so is any workload. */
static bool is_running(struct cw_workload *workload)
{
	int r = cw_run_watch_any(workload, on_exit_seen);
	struct cw_error error;

	if (r == 0 || r == -ESRCH)
		return r == 0;
	cw_run_check_soon(workload->run);
	cw_error_format(&error, "it keeps its CPUs until its processes can be watched: %s",
			strerror(-r));
	if (r != -EAGAIN && !CW_TAKE(workload->has_complained, true))
		cw_log_warning("%s: %s", CW_RUN_NAME(workload), error.message);
	return true;
}

static void check(struct cw_workload *workload)
{
	if (!is_running(workload))
		end(workload);
	else if (!workload->is_tracked)
		track(workload);
	else if (workload->is_resizing && may_write(workload->run))
		cw_run_abandon_resize(workload);
}

static CW_CALLBACK(on_exit_seen, workload)
{
	check(workload);
}

static CW_CALLBACK(check_all, context)
{
	struct cw_run *run = context;

	cw_tailq_foreach_safe(workload, &run->workloads, link)
		check(workload);
	if (!cw_retry_is_due(&run->check))
		(void)cw_retry_succeeded(&run->check);
}

static int adopt(int dir_fd, const char *path, void *context)
{
	CW_AUTO(workload_free) struct cw_workload *workload = workload_new(context);
	int r = workload ? cw_run_record_read(dir_fd, workload) : -ENOMEM;

	if (r < 0)
		return cw_is_shortage(r) ? r : 0;
	workload->cgroup = strdup(path);
	if (!workload->cgroup)
		return -ENOMEM;
	/* Its tasks may have left while no agent ran. */
	workload->departures = UINT64_MAX;
	r = cw_cgroup_read_id(dir_fd, &workload->cgroup_id);
	if (r < 0 || !is_running(workload))
		return r;
	r = cw_run_list_add(workload);
	if (r == 0)
		track(CW_TAKE_PTR(workload));
	return r;
}

int cw_run_new(struct event_base *base, const struct cw_run_config *config, struct cw_run **result,
	       struct cw_error *error)
{
	CW_AUTO(cw_run_free) struct cw_run *run = calloc(1, sizeof(*run));
	int r;

	if (!run)
		return cw_fail_oom(error);
	*run = (struct cw_run){
		.config = *config,
		.base = base,
		.driver = cw_trees_run(config->trees)->driver,
		.top = config->trees->run_base,
		.top_fd = -1,
	};
	TAILQ_INIT(&run->workloads);
	run->period_timer = cw_event_every(base, config->period_ns, check_all, run);
	if (!run->period_timer ||
	    cw_retry_init(&run->tidy, base, TIDY_BACKOFF, on_tidy_time, run) < 0 ||
	    cw_retry_init(&run->check, base, CHECK_BACKOFF, check_all, run) < 0)
		return cw_fail_oom(error);

	r = cw_run_tree_open(run, false, error);
	if (r < 0 && r != -ENOENT)
		return r;
	*result = CW_TAKE_PTR(run);
	return 0;
}

int cw_run_adopt(struct cw_run *run, struct cw_error *error)
{
	const struct cw_cgroup_visitor visitor = { .enter = adopt, .context = run };
	int r = run->top_fd < 0 ? 0 : cw_cgroup_walk(run->top_fd, run->top, &visitor);

	if (r < 0)
		return cw_fail(error, r, "cannot take over the workloads in cgroup %s: %s",
			       run->top, strerror(-r));
	if (run->top_fd >= 0)
		tidy(run);
	return run->config.make_tree && may_write(run) ? cw_run_tree_prepare(run, error) : 0;
}

void cw_run_free(struct cw_run **run)
{
	if (!*run)
		return;
	cw_tailq_foreach_safe(workload, &(*run)->workloads, link)
		workload_free(&workload);
	cw_retry_clear(&(*run)->tidy);
	cw_retry_clear(&(*run)->check);
	cw_event_free(&(*run)->period_timer);
	cw_close(&(*run)->top_fd);
	cw_free(run);
}

static int check_against_pod(const struct cw_workload *workload, struct cw_error *error)
{
	const struct cw_run_pod *pod = cw_run_find_pod(workload->run, workload->pod_name);
	const struct cw_workload *other;

	if (!pod)
		return 0;
	TAILQ_FOREACH(other, &pod->workloads, pod_link) {
		if (strcmp(other->name, workload->name) == 0)
			return cw_fail(error, -EEXIST,
				       "%s/%s is running already; choose another --name",
				       workload->pod_name, workload->name);
		if (other->qos != workload->qos)
			return cw_fail(
				error, -EINVAL,
				"pod %s is %s and this container would be %s; change --qos or "
				"--cpus, or choose another --pod",
				workload->pod_name, cw_qos_name(other->qos),
				cw_qos_name(workload->qos));
	}
	return 0;
}

static bool is_name(const char *text)
{
	return *text && strlen(text) < CW_NAME_SIZE;
}

static int name_workload(struct cw_workload *workload, const struct cw_run_request *request,
			 struct cw_error *error)
{
	const struct cw_workload *mate;
	char uid[SD_ID128_UUID_STRING_MAX];
	sd_id128_t id;
	int r;

	if (!is_name(request->pod) || !is_name(request->name))
		return cw_fail(error, -EINVAL, "a name has 1 to %d bytes; change --pod or --name",
			       CW_NAME_SIZE - 1);
	r = sd_id128_randomize(&id);
	if (r < 0)
		return cw_fail(error, r, "cannot make a UID for the pod: %s", strerror(-r));
	snprintf(uid, sizeof(uid), SD_ID128_UUID_FORMAT_STR, SD_ID128_FORMAT_VAL(id));

	workload->pod_name = strdup(request->pod);
	workload->name = strdup(request->name);
	if (!workload->pod_name || !workload->name)
		return cw_fail_oom(error);
	mate = cw_run_pod_mate(workload);
	workload->pod_uid = strdup(mate ? mate->pod_uid : uid);
	return workload->pod_uid ? 0 : cw_fail_oom(error);
}

static int take_request(struct cw_workload *workload, const struct cw_run_request *request,
			struct cw_error *error)
{
	struct cw_process_stat stat = { 0 };
	int r = name_workload(workload, request, error);

	if (r < 0)
		return r;
	workload->qos = request->qos;
	workload->demand = cw_demand_near_devices(&request->demand);
	workload->binds_memory = cw_unit_binds_memory(&request->own);
	workload->memory = request->memory;
	workload->pid = request->pid;

	workload->departures = cw_bpf_departures(workload->run->config.bpf);
	r = cw_run_watch_process(workload, request->pid, on_exit_seen);
	if (r == 0)
		r = cw_process_read_stat(request->pid, &stat);
	workload->started = stat.start_ticks;
	if (r < 0)
		return cw_fail(
			error, r,
			"cannot find the calling process (%s); run it in the host's PID namespace",
			strerror(-r));
	r = check_against_pod(workload, error);
	return r < 0 ? r : cw_run_tree_name(workload, error);
}

struct launch {
	struct cw_workload *workload;
	bool in_real_time;
};

/* A workload is on record in its own cgroup. */
static int record_launch(void *context, bool with_batch, struct cw_error *error)
{
	struct cw_workload *workload = ((struct launch *)context)->workload;

	if (with_batch)
		return cw_run_tree_add(workload, error) ?: cw_run_record_write(workload, error);
	cw_run_list_remove(workload);
	remove_cgroup(workload);
	return 0;
}

static int join(void *context, struct cw_error *error)
{
	const struct launch *launch = context;
	const struct cw_workload *workload = launch->workload;

	if (cw_process_has_exited(workload->pidfd))
		return cw_fail(error, -ESRCH, "the calling process has exited");
	/* Since Linux 6.2 an inherited affinity survives the move. A later reset would be drift. */
	(void)cw_thread_follow_cpuset(workload->pid);
	return cw_owned_cgroup_join(workload->run->config.hierarchy, workload->cgroup,
				    workload->memory > 0, launch->in_real_time, workload->pid,
				    error);
}

static int launch(struct cw_workload *workload, const struct cw_run_request *request,
		  struct cw_answer *answer)
{
	CW_AUTO(cw_choices_clear) struct cw_choices own = { 0 };
	const struct cw_container_info info = cw_run_describe(workload);
	struct cw_batch_item item = { CW_ACTION_ADMIT,        &info,
				      .has_cgroup = true,     .own_choices = &own,
				      .caller = request->pid, .warnings = request->warnings };
	struct cw_batch batch = { &item, 1, .steps = { .record = record_launch, .complete = join },
				  .context = &(struct launch){ workload, request->in_real_time } };
	int r;

	if (cw_choices_add_unit(&own, request->name, workload->cgroup, &request->own) < 0)
		return cw_fail_oom(&answer->refusal.error);
	r = cw_emit_batch(&workload->run->config.sink, &batch, answer);
	workload->cgroup_id = answer->cgroup_id;
	workload->is_tracked = answer->cgroup_id;
	return r;
}

/* The caller may have been the last process of the workload that it was called from. */
static void check_origin(struct cw_run *run, uint64_t cgroup_id)
{
	struct cw_workload *workload;

	if (!cgroup_id)
		return;
	TAILQ_FOREACH(workload, &run->workloads, link)
		if (workload->cgroup_id == cgroup_id)
			break;
	if (workload)
		check(workload);
}

static int enlist(struct cw_workload *workload, const struct cw_run_request *request,
		  struct cw_error *error)
{
	int r = cw_descriptors_check_room(error);

	if (r == 0)
		r = take_request(workload, request, error);
	if (r < 0)
		return r;
	if (!cw_cpuset_is_empty(&request->demand.cpuset) && !cw_run_owns_cpus(workload))
		return cw_fail(error, -EINVAL,
			       "--cpuset needs the CPU manager policy static, and the QoS class "
			       "Guaranteed");
	if (!cw_tuning_is_empty(&request->demand.tuning) && !cw_run_owns_cpus(workload))
		return cw_fail(error, -EINVAL,
			       "only a container with CPUs of its own can be tuned; give --cpus a "
			       "whole number");
	/* A real-time sharer would have to stay out of the cpu cgroup that has its quota. */
	if (request->in_real_time && !cw_run_owns_cpus(workload) &&
	    cw_owned_cgroup_denies_real_time(workload->run->config.hierarchy))
		return cw_fail(
			error, -EPERM,
			"this kernel gives a new cgroup no cpu.rt_runtime_us, so only a "
			"container with CPUs of its own can be real-time; give --cpus a whole "
			"number");
	return cw_run_list_add(workload) < 0 ? cw_fail_oom(error) : 0;
}

int cw_run_start(struct cw_run *run, const struct cw_run_request *request, struct cw_answer *answer)
{
	CW_AUTO(workload_free) struct cw_workload *workload = workload_new(run);
	struct cw_error *error = &answer->refusal.error;
	int r = workload ? enlist(workload, request, error) : cw_fail_oom(error);
	uint64_t origin_id;

	if (r < 0)
		return r;
	origin_id = cw_bpf_record_of(run->config.bpf, workload->pidfd).container_id;
	r = launch(workload, request, answer);
	if (r < 0)
		return r;
	(void)CW_TAKE_PTR(workload);
	check_origin(run, origin_id);
	return 0;
}
