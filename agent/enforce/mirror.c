#include "enforce/mirror.h"

#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/index.h"
#include "base/log.h"
#include "cgroup/cgroup.h"
#include "cgroup/driver.h"
#include "cgroup/systemd.h"
#include "cgroup/undo.h"

/* Two calls must fit in the two seconds that NRI waits. */
#define CALL_TIMEOUT_NS (750 * CW_MILLISECOND)
#define RETRY_NS (2 * CW_SECOND)
/* Gathers the revisions of a busy moment into one snapshot. */
#define REVISION_DELAY_NS (50 * CW_MILLISECOND)

/* What systemd was last told of a container. */
struct told {
	TAILQ_ENTRY(told) link;
	uint64_t cgroup_id;
	uint64_t revision;
	struct cw_cpuset cpus;
	bool seen;
};

struct cw_mirror {
	struct cw_mirror_config config;
	char top[CW_CGROUP_PATH_SIZE];
	struct cw_systemd *systemd;
	bool troubled;
	uint64_t quiet_until;

	struct cw_snapshot *snapshot; /* NULL between passes */
	size_t position;
	struct cw_cpuset fences[CW_QOS_BURSTABLE + 1];
	TAILQ_HEAD(, told) told;
	struct cw_index told_by_id;

	int revision_fd;
	struct event *revision_event;
	struct event *step_timer;
	struct event *period_timer;
};

static bool manages_cpusets(const struct cw_mirror *mirror)
{
	CW_AUTO_CLOSE int fd =
		cw_hierarchy_open(mirror->config.hierarchy, CW_CONTROLLER_CPUSET, mirror->top);

	return fd >= 0 && cw_hierarchy_is_v2(mirror->config.hierarchy);
}

/* Returns whether to go on. After a failure nothing is tried for a while. */
static bool check(struct cw_mirror *mirror, int result)
{
	if (result == 0)
		return true;
	if (!CW_TAKE(mirror->troubled, true))
		cw_log_warning(
			"cannot tell systemd our cpusets over D-Bus (%s); until we can, what it "
			"writes back will be repaired as drift",
			strerror(-result));
	/* A call that timed out may yet be carried out, and a new connection could overtake it. */
	if (result != -ETIMEDOUT)
		cw_systemd_close(&mirror->systemd);
	cw_free(&mirror->snapshot);
	mirror->quiet_until = cw_now() + RETRY_NS;
	(void)event_add(mirror->step_timer, CW_TIMEVAL(RETRY_NS));
	return false;
}

static int unless_gone(int result)
{
	return result == -ENOENT ? 0 : result;
}

static int move_fence(struct cw_mirror *mirror, enum cw_qos qos, const struct cw_cpuset *cpus)
{
	struct cw_cpuset original = { 0 };
	char path[CW_CGROUP_PATH_SIZE];
	CW_AUTO_CLOSE int fd = -1;
	int r;

	if (cw_cpuset_equal(cpus, &mirror->fences[qos]) ||
	    cw_driver_class_path(CW_DRIVER_SYSTEMD, mirror->top, qos, path) < 0)
		return 0;
	fd = cw_hierarchy_open(mirror->config.hierarchy, CW_CONTROLLER_CPUSET, path);
	if (fd < 0)
		return 0;
	(void)cw_cgroup_read_cpus_at(fd, "cpuset.cpus", &original);
	(void)cw_undo_remember_as(fd, CW_CPULIST(&original));
	r = cw_systemd_set_cpus(mirror->systemd, path, cpus);
	mirror->fences[qos] = r == 0 ? *cpus : (struct cw_cpuset){ 0 };
	return unless_gone(r);
}

/* Takes a snapshot and moves the fences. Returns whether there is more to do. */
static bool begin_pass(struct cw_mirror *mirror)
{
	const struct cw_snapshot *snapshot;
	struct cw_cpuset fence;
	struct told *told;
	int r = 0;

	cw_free(&mirror->snapshot);
	if (cw_now() < mirror->quiet_until || !manages_cpusets(mirror))
		return false;
	snapshot = mirror->snapshot = mirror->config.take_snapshot(mirror->config.context);
	if (!snapshot || snapshot->mode != CW_MODE_ENFORCING ||
	    snapshot->policy != CW_CPU_POLICY_STATIC) {
		cw_free(&mirror->snapshot);
		return false;
	}
	mirror->position = 0;
	TAILQ_FOREACH(told, &mirror->told, link)
		told->seen = false;

	if (!mirror->systemd)
		r = cw_systemd_connect(mirror->config.hierarchy, CALL_TIMEOUT_NS, &mirror->systemd);
	fence = cw_cpuset_or(&snapshot->shared, &snapshot->reserved);
	for (enum cw_qos qos = CW_QOS_BEST_EFFORT; r == 0 && qos <= CW_QOS_BURSTABLE; qos++)
		if (!snapshot->following)
			r = move_fence(mirror, qos, &fence);
	return check(mirror, r);
}

static void forget(struct cw_mirror *mirror, struct told *told)
{
	cw_index_remove(&mirror->told_by_id, &told->cgroup_id);
	TAILQ_REMOVE(&mirror->told, told, link);
	free(told);
}

static void end_pass(struct cw_mirror *mirror)
{
	cw_tailq_foreach_safe(told, &mirror->told, link)
		if (!told->seen)
			forget(mirror, told);
	cw_free(&mirror->snapshot);
	if (CW_TAKE(mirror->troubled, false))
		cw_log_info("systemd holds our cpusets again");
}

static struct told *told_of(struct cw_mirror *mirror, uint64_t id)
{
	struct told *told = cw_index_find(&mirror->told_by_id, id, struct told, cgroup_id);

	if (told)
		return told;
	told = calloc(1, sizeof(*told));
	if (!told)
		return NULL;
	told->cgroup_id = id;
	if (cw_index_add(&mirror->told_by_id, &told->cgroup_id) < 0) {
		free(told);
		return NULL;
	}
	TAILQ_INSERT_TAIL(&mirror->told, told, link);
	return told;
}

static int tell(struct cw_mirror *mirror, const struct cw_container_view *view)
{
	char pod[CW_CGROUP_PATH_SIZE];
	/* First: any change makes systemd write all that it holds, an old cpuset included. */
	int r = cw_systemd_set_cpus(mirror->systemd, view->cgroup, &view->cpus);

	if (r < 0 || view->placement != CW_PLACEMENT_EXCLUSIVE || !view->is_verified)
		return unless_gone(r);

	(void)cw_text_copy(pod, sizeof(pod), view->cgroup);
	(void)cw_cgroup_path_ascend(pod);
	r = cw_systemd_set_quota(mirror->systemd, view->cgroup, CW_QUOTA_UNLIMITED);
	if (r == 0)
		r = cw_systemd_set_quota(mirror->systemd, pod, CW_QUOTA_UNLIMITED);
	return unless_gone(r);
}

static bool is_systemds(const struct cw_mirror *mirror, const struct cw_container_view *view)
{
	return cw_cgroup_path_is_within(view->cgroup, mirror->top) &&
	       cw_systemd_is_unit(view->cgroup) &&
	       !(mirror->snapshot->following && view->placement == CW_PLACEMENT_UNIDENTIFIED);
}

static CW_CALLBACK(step, context)
{
	struct cw_mirror *mirror = context;

	if (!mirror->snapshot) {
		mirror->quiet_until = 0;
		if (!begin_pass(mirror))
			return;
	}
	while (mirror->position < mirror->snapshot->container_count) {
		const struct cw_container_view *view =
			&mirror->snapshot->containers[mirror->position++];
		struct told *told =
			is_systemds(mirror, view) ? told_of(mirror, view->cgroup_id) : NULL;

		if (!told)
			continue;
		told->seen = true;
		if (told->revision == view->revision && cw_cpuset_equal(&told->cpus, &view->cpus))
			continue;
		told->cpus = (struct cw_cpuset){ 0 };
		if (!check(mirror, tell(mirror, view)))
			return;
		told->revision = view->revision;
		told->cpus = view->cpus;
		(void)event_add(mirror->step_timer, CW_TIMEVAL(0));
		return;
	}
	end_pass(mirror);
}

static void start_over(struct cw_mirror *mirror, uint64_t delay_ns)
{
	cw_free(&mirror->snapshot);
	if (!evtimer_pending(mirror->step_timer, NULL))
		(void)event_add(mirror->step_timer, CW_TIMEVAL(delay_ns));
}

void cw_mirror_update(struct cw_mirror *mirror, bool pools_changed)
{
	if (pools_changed)
		(void)begin_pass(mirror);
	start_over(mirror, 0);
}

static CW_CALLBACK(on_revision, context)
{
	struct cw_mirror *mirror = context;

	(void)eventfd_read(mirror->revision_fd, &(eventfd_t){ 0 });
	start_over(mirror, REVISION_DELAY_NS);
}

/* Kubelet may have made its slices since the last pass. */
static CW_CALLBACK(on_period, mirror)
{
	start_over(mirror, 0);
}

int cw_mirror_new(struct event_base *base, const struct cw_mirror_config *config,
		  struct cw_mirror **result)
{
	CW_AUTO(cw_mirror_free) struct cw_mirror *mirror = calloc(1, sizeof(*mirror));

	if (!mirror)
		return -ENOMEM;
	mirror->config = *config;
	TAILQ_INIT(&mirror->told);
	mirror->revision_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (mirror->revision_fd < 0)
		return cw_errno();
	mirror->revision_event =
		cw_event_on_readable(base, mirror->revision_fd, on_revision, mirror);
	mirror->step_timer = evtimer_new(base, step, mirror);
	mirror->period_timer = cw_event_every(base, config->period_ns, on_period, mirror);
	if (!mirror->revision_event || !mirror->step_timer || !mirror->period_timer)
		return -ENOMEM;
	if (cw_driver_kubelet_tree(CW_DRIVER_SYSTEMD, config->cgroup_root, mirror->top) < 0)
		return -ENAMETOOLONG;
	*result = CW_TAKE_PTR(mirror);
	return 0;
}

void cw_mirror_free(struct cw_mirror **pointer)
{
	struct cw_mirror *mirror = *pointer;

	if (!mirror)
		return;
	cw_tailq_foreach_safe(told, &mirror->told, link)
		forget(mirror, told);
	cw_event_free(&mirror->revision_event);
	cw_event_free(&mirror->step_timer);
	cw_event_free(&mirror->period_timer);
	cw_close(&mirror->revision_fd);
	cw_systemd_close(&mirror->systemd);
	free(mirror->snapshot);
	cw_free(pointer);
}

int cw_mirror_revision_fd(const struct cw_mirror *mirror)
{
	return mirror->revision_fd;
}

bool cw_mirror_is_connected(const struct cw_mirror *mirror)
{
	return mirror->systemd && !mirror->troubled;
}
