/* The life of a workload: from its request, or from the tree at start, to its last process. */
#include <string.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/log.h"
#include "cgroup/cgroup.h"
#include "cgroup/owned_cgroup.h"
#include "kernel/process.h"
#include "source/run/internal.h"

/* A cgroup stays busy for a moment after its last process is gone. */
#define FIRST_TIDY_NS (20 * CW_MILLISECOND)
#define LAST_TIDY_NS (30 * CW_SECOND)

static int tell(const struct cw_workload *workload, enum cw_event_type type,
		struct cw_answer *answer)
{
	const struct cw_event event = {
		.type = type,
		.container = &workload->info,
		.pod_uid = workload->info.identity.pod_uid,
		.cgroup_id = workload->cgroup_id,
	};

	return cw_emit(&workload->run->config.sink, &event, answer);
}

static struct cw_workload *workload_new(struct cw_run *run)
{
	struct cw_workload *workload = calloc(1, sizeof(*workload));

	if (!workload)
		return NULL;
	workload->run = run;
	workload->pidfd = -1;
	workload->info.is_new = true;
	workload->info.tree_length = strlen(run->top);
	(void)cw_text_copy(workload->info.identity.namespace, CW_NAME_SIZE, CW_RUN_NAMESPACE);
	return workload;
}

static void workload_free(struct cw_workload **workload)
{
	if (!*workload)
		return;
	cw_event_free(&(*workload)->exit_event);
	cw_close(&(*workload)->pidfd);
	cw_free(workload);
}

static bool may_write(const struct cw_run *run)
{
	return run->config.may_write(run->config.context);
}

static void tidy_after(struct cw_run *run, uint64_t delay_ns)
{
	run->tidy_delay_ns = delay_ns < LAST_TIDY_NS ? delay_ns : LAST_TIDY_NS;
	(void)event_add(run->tidy_timer, CW_TIMEVAL(run->tidy_delay_ns));
}

static void tidy(struct cw_run *run)
{
	if (!may_write(run) || cw_run_tree_tidy(run) < 0)
		tidy_after(run, 2 * run->tidy_delay_ns + FIRST_TIDY_NS);
}

static CW_CALLBACK(on_tidy_time, run)
{
	tidy(run);
}

static void end(struct cw_workload *workload)
{
	struct cw_run *run = workload->run;

	TAILQ_REMOVE(&run->workloads, workload, link);
	(void)tell(workload, CW_EVENT_STOP, NULL);
	if (!cw_run_pod_mate(workload))
		(void)tell(workload, CW_EVENT_POD_ENDED, NULL);
	if (!may_write(run) || cw_run_tree_remove(workload) < 0)
		tidy_after(run, FIRST_TIDY_NS);
	workload_free(&workload);
}

static CW_CALLBACK(on_exit_seen, workload);

static int watch_process(struct cw_workload *workload, pid_t pid)
{
	cw_event_free(&workload->exit_event);
	cw_close(&workload->pidfd);
	workload->pidfd = cw_process_open(pid);
	if (workload->pidfd < 0)
		return workload->pidfd;
	workload->exit_event =
		cw_event_on_readable(workload->run->base, workload->pidfd, on_exit_seen, workload);
	return workload->exit_event ? 0 : -ENOMEM;
}

/* A command that forks a daemon and exits has not ended. Returns -ESRCH if nothing is left. */
static int watch_survivor(struct cw_workload *workload)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(workload->run->config.hierarchy,
						 CW_CONTROLLER_CPUSET, workload->info.cgroup);
	pid_t pid, tried = 0;
	int r = -ESRCH;

	if (fd < 0)
		return cw_cgroup_is_gone(fd) ? -ESRCH : fd;
	while (r == -ESRCH && (pid = cw_cgroup_any_process(fd)) > 0 && pid != tried) {
		tried = pid;
		r = watch_process(workload, pid);
	}
	return r;
}

static CW_CALLBACK(on_exit_seen, context)
{
	struct cw_workload *workload = context;
	int r = watch_survivor(workload);

	if (r == -ESRCH)
		end(workload);
	else if (r < 0)
		cw_log_warning("%s: cannot watch its processes (%s); it keeps its CPUs until the "
			       "agent restarts",
			       CW_FULL_NAME(&workload->info.identity), strerror(-r));
}

static int adopt(int dir_fd, const char *path, void *context)
{
	CW_AUTO(workload_free) struct cw_workload *workload = workload_new(context);
	struct cw_run *run = context;
	struct cw_answer answer = { 0 };
	int64_t started;
	int r = -ESRCH;

	if (!workload)
		return -ENOMEM;
	if (cw_run_record_read(dir_fd, workload) < 0)
		return 0;
	(void)cw_text_copy(workload->info.cgroup, CW_CGROUP_PATH_SIZE, path);
	/* The command may be alive and have been moved out, in which case it will be moved back. */
	if (cw_process_start_time(workload->pid, &started) == 0 &&
	    started == workload->info.created)
		r = watch_process(workload, workload->pid);
	if (r == -ESRCH)
		r = watch_survivor(workload);
	if (r == 0)
		r = tell(workload, CW_EVENT_START, &answer);
	if (r < 0)
		return r == -ESRCH ? 0 : r;
	workload->cgroup_id = answer.cgroup_id;
	TAILQ_INSERT_TAIL(&run->workloads, workload, link);
	(void)CW_TAKE_PTR(workload);
	return 0;
}

int cw_run_new(struct event_base *base, const struct cw_run_config *config, struct cw_run **result,
	       struct cw_error *error)
{
	CW_AUTO(cw_run_free) struct cw_run *run = calloc(1, sizeof(*run));
	int r;

	if (!run)
		return cw_fail_oom(error);
	*run = (struct cw_run){ .config = *config, .base = base, .top_fd = -1 };
	TAILQ_INIT(&run->workloads);
	run->tidy_timer = evtimer_new(base, on_tidy_time, run);
	if (!run->tidy_timer)
		return cw_fail_oom(error);
	if (cw_cgroup_path_join(run->top, config->cgroup_root, CW_RUN_TREE) < 0)
		return cw_fail(error, -EINVAL, "--cgroup-root is too long; choose a shorter one");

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
	cw_event_free(&(*run)->tidy_timer);
	cw_close(&(*run)->top_fd);
	cw_free(run);
}

static int check_against_pod(const struct cw_workload *workload, struct cw_error *error)
{
	const struct cw_identity *own = &workload->info.identity;
	const struct cw_workload *other;

	TAILQ_FOREACH(other, &workload->run->workloads, link) {
		if (strcmp(other->info.identity.pod, own->pod) != 0)
			continue;
		if (strcmp(other->info.identity.name, own->name) == 0)
			return cw_fail(error, -EEXIST,
				       "%s/%s is running already; choose another --name", own->pod,
				       own->name);
		if (other->info.qos != workload->info.qos)
			return cw_fail(
				error, -EINVAL,
				"pod %s is %s and this container would be %s; change --qos or "
				"--cpus, or choose another --pod",
				own->pod, cw_qos_name(other->info.qos),
				cw_qos_name(workload->info.qos));
	}
	return 0;
}

static int describe(struct cw_workload *workload, const struct cw_run_request *request,
		    struct cw_error *error)
{
	struct cw_container_info *info = &workload->info;
	const struct cw_workload *mate;
	int r;

	if (!*request->pod || !cw_text_copy(info->identity.pod, CW_NAME_SIZE, request->pod) ||
	    !*request->name || !cw_text_copy(info->identity.name, CW_NAME_SIZE, request->name))
		return cw_fail(error, -EINVAL, "a name has 1 to %d bytes; change --pod or --name",
			       CW_NAME_SIZE - 1);
	info->qos = request->qos;
	info->cpu_milli = request->cpu_milli;
	for (size_t i = 0; i < request->device_count; i++)
		cw_container_add_device(info, request->device_nodes[i]);
	workload->memory = request->memory;
	workload->pid = request->pid;

	mate = cw_run_pod_mate(workload);
	if (mate)
		(void)cw_text_copy(info->identity.pod_uid, CW_NAME_SIZE,
				   mate->info.identity.pod_uid);
	else
		snprintf(info->identity.pod_uid, CW_NAME_SIZE, "%08x-%04x-4%03x-8%03x-%04x%08x",
			 arc4random(), arc4random() >> 16, arc4random() >> 20, arc4random() >> 20,
			 arc4random() >> 16, arc4random());

	r = watch_process(workload, request->pid);
	if (r == 0)
		r = cw_process_start_time(request->pid, &info->created);
	if (r < 0)
		return cw_fail(
			error, r,
			"cannot find the calling process (%s); run it in the host's PID namespace",
			strerror(-r));
	return check_against_pod(workload, error);
}

static int record(const struct cw_workload *workload, struct cw_error *error)
{
	int r = cw_run_record_write(workload);

	return r < 0 ? cw_fail(error, r, "cannot label cgroup %s: %s", workload->info.cgroup,
			       strerror(-r))
		     : 0;
}

static int launch(struct cw_workload *workload, struct cw_answer *answer)
{
	struct cw_error *error = &answer->refusal.error;
	int r = cw_run_tree_add(workload, error);

	if (r == 0)
		r = record(workload, error);
	if (r < 0)
		return r;
	r = tell(workload, CW_EVENT_START, answer);
	workload->cgroup_id = answer->cgroup_id;
	if (r < 0)
		return r;
	if (cw_process_has_exited(workload->pidfd))
		return cw_fail(error, -ESRCH, "the calling process has exited");
	return cw_owned_cgroup_join(workload->info.cgroup, workload->memory > 0, workload->pid,
				    error);
}

static int name_refusal(int code, struct cw_refusal *refusal)
{
	return cw_fail(&refusal->error, code, "%s: %s", cw_refusal_reason_name(refusal->reason),
		       refusal->error.message);
}

int cw_run_start(struct cw_run *run, const struct cw_run_request *request, struct cw_answer *answer)
{
	CW_AUTO(workload_free) struct cw_workload *workload = workload_new(run);
	int r;

	if (!workload)
		return cw_fail_oom(&answer->refusal.error);
	r = describe(workload, request, &answer->refusal.error);
	if (r < 0)
		return r;
	r = tell(workload, CW_EVENT_ADMIT, answer);
	if (r < 0)
		return name_refusal(r, &answer->refusal);

	TAILQ_INSERT_TAIL(&run->workloads, workload, link);
	r = launch(workload, answer);
	if (r < 0)
		end(workload);
	(void)CW_TAKE_PTR(workload);
	return r;
}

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

int cw_run_resize(struct cw_run *run, const char *name, int64_t cpu_milli, struct cw_answer *answer)
{
	struct cw_error *error = &answer->refusal.error;
	struct cw_workload *workload;
	int64_t before;
	int r = find_by_name(run, name, &workload, error);

	if (r < 0)
		return r;
	if (workload->info.qos == CW_QOS_BEST_EFFORT)
		return cw_fail(
			error, -EINVAL,
			"Infeasible: %s is BestEffort, and a resize cannot change the QoS class; "
			"run it again with --cpus",
			name);
	before = CW_TAKE(workload->info.cpu_milli, cpu_milli);
	r = tell(workload, CW_EVENT_RESIZE, answer);
	if (r < 0) {
		workload->info.cpu_milli = before;
		return name_refusal(r, &answer->refusal);
	}
	r = record(workload, error);
	if (r == 0)
		r = cw_run_tree_set_limits(workload, error);
	/* So that the new quota of an exclusive workload is lifted before we answer. */
	return r < 0 ? r : tell(workload, CW_EVENT_START, answer);
}
