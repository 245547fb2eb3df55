#include "daemon/systemd_sync.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/index.h"
#include "base/log.h"
#include "base/retry.h"
#include "cgroup/cgroup.h"
#include "cgroup/mems.h"
#include "cgroup/unit_settings.h"
#include "kernel/threads.h"

#define RETRY_BACKOFF CW_BACKOFF(CW_SECOND / 2, 2 * CW_SECOND)
/* Gathers the repairs of a busy moment into one call. */
#define DOUBT_DELAY_NS (50 * CW_MILLISECOND)
#define SET_UP_POLL_NS (100 * CW_MILLISECOND)
/* Stop waiting for the set-up after this long, in case the program never looks started. */
#define SET_UP_LIMIT_NS (120 * CW_SECOND)

/* What systemd was last told of a container. */
struct unit_state {
	TAILQ_ENTRY(unit_state) link;
	uint64_t cgroup_id;
	struct cw_cpuset cpus; /* empty if systemd's copy may be wrong */
	bool has_mems;
	enum cw_quota_target quota, parents_quota;
	uint64_t set_up_by_ns; /* 0 once the runtime has handed over to the program */
	bool is_queued;
};

struct cw_systemd_sync {
	struct cw_systemd_sync_config config;
	const char *top;    /* of the tree whose cgroups are units, or NULL */
	bool pools_changed; /* so every container is yet to be queued */
	bool is_behind;     /* systemd has CPUs that we told it before a change of ours */
	TAILQ_HEAD(, unit_state) queue, idle;
	struct cw_index units_by_id;
	struct cw_retry step;
	struct event *period_timer, *set_up_timer;

	/* At most one of these is under way. */
	struct cw_unit_query probe;
	struct cw_unit_change change;
	uint64_t telling; /* the cgroup id of the unit that `change` is for */
};

static bool is_busy(const struct cw_systemd_sync *sync)
{
	return cw_bus_call_is_pending(&sync->change.call) ||
	       cw_bus_call_is_pending(&sync->probe.call);
}

static void step_after(struct cw_systemd_sync *sync, uint64_t delay_ns)
{
	if (!is_busy(sync) && !cw_retry_is_due(&sync->step))
		(void)event_add(sync->step.timer, CW_TIMEVAL(delay_ns));
}

static struct unit_state *find_unit(const struct cw_systemd_sync *sync, uint64_t cgroup_id)
{
	return cw_index_find(&sync->units_by_id, cgroup_id, struct unit_state, cgroup_id);
}

static void doubt(struct unit_state *unit)
{
	unit->cpus = (struct cw_cpuset){ 0 };
	unit->parents_quota = CW_QUOTA_LEAVE;
}

static void set_behind(struct cw_systemd_sync *sync, bool is_behind)
{
	if (CW_TAKE(sync->is_behind, is_behind) != is_behind)
		sync->config.on_behind(sync->config.context, is_behind);
}

/* A unit stays first in the queue until systemd has been told all of its values. */
static void on_answer(void *context, int result)
{
	struct cw_systemd_sync *sync = context;
	struct unit_state *unit = find_unit(sync, CW_TAKE(sync->telling, 0));

	if (result == 0 || result == -ENOENT) {
		if (cw_retry_succeeded(&sync->step))
			cw_log_info("systemd holds our cpusets again");
		cw_retry_now(&sync->step);
		return;
	}
	if (unit)
		doubt(unit);
	set_behind(sync, false);
	if (cw_retry_failed(&sync->step))
		cw_log_warning("cannot tell systemd our cpusets over D-Bus (%s); until we can, "
			       "what it writes back will be repaired as drift",
			       strerror(-result));
}

static void send_change(struct cw_systemd_sync *sync, const struct unit_state *unit,
			const char *cgroup, const struct cw_unit_values *values)
{
	sync->telling = unit->cgroup_id;
	cw_unit_set(&sync->change, sync->config.bus, sync->config.hierarchy, cgroup, values,
		    on_answer, sync);
}

/* The quota that systemd is to hold for a cgroup. Returns false if its own is to stay. */
static bool find_quota(const struct cw_systemd_sync *sync, const char *cgroup,
		       enum cw_quota_target target, bool is_parent, struct cw_quota *quota)
{
	const struct cw_hierarchy *hierarchy = sync->config.hierarchy;
	CW_AUTO_CLOSE int dir_fd = -1, fd = -1;
	int64_t found;

	*quota = (struct cw_quota){ .microseconds = CW_QUOTA_UNLIMITED };
	if (target != CW_QUOTA_RESTORE)
		return target == CW_QUOTA_LIFT;
	dir_fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPU, cgroup);
	fd = openat(dir_fd, cw_cgroup_quota_file(hierarchy), O_RDONLY | O_CLOEXEC);
	if (cw_undo_recall_quota(fd, quota) < 0 || cw_cgroup_read_quota(fd, &found) < 0)
		return false;
	/*
	 * A parent's quota may stay lifted for another owner. Otherwise the enforcer restores it,
	 * and that queues the unit again.
	 */
	return found == quota->microseconds || (found == CW_QUOTA_UNLIMITED && !is_parent);
}

/* Tell systemd only the nodes that are already written, or its write would migrate the pages. */
static struct cw_cpuset find_mems(const struct cw_systemd_sync *sync,
				  const struct cw_allocation *allocation)
{
	CW_AUTO_CLOSE int fd = allocation->target.mems ? cw_hierarchy_open(sync->config.hierarchy,
									   CW_CONTROLLER_CPUSET,
									   allocation->info.cgroup)
						       : -1;

	return fd < 0 ? (struct cw_cpuset){ 0 } : cw_mems_read_binding(fd);
}

static bool is_verified(const struct cw_systemd_sync *sync, uint64_t cgroup_id)
{
	struct cw_container_status status = { .cgroup_id = cgroup_id };

	cw_enforcer_read(sync->config.enforcer, &status, 1, NULL);
	return status.is_verified;
}

/*
 * Each call makes systemd replace the unit's BPF device filter. During set-up, runc looks that
 * filter up and then has the kernel swap it for runc's own. If the filter is gone by then, the
 * container's start fails with ENOENT.
 */
static bool is_being_set_up(struct cw_systemd_sync *sync, struct unit_state *unit,
			    const char *cgroup)
{
	if (cw_now() >= unit->set_up_by_ns || cw_program_has_begun(sync->config.hierarchy, cgroup))
		unit->set_up_by_ns = 0;
	if (unit->set_up_by_ns && !evtimer_pending(sync->set_up_timer, NULL))
		(void)event_add(sync->set_up_timer, CW_TIMEVAL(SET_UP_POLL_NS));
	return unit->set_up_by_ns;
}

/* Begins at most one call, and returns whether it has. */
static bool tell(struct cw_systemd_sync *sync, struct unit_state *unit)
{
	const struct cw_allocator *allocator = sync->config.allocator;
	const struct cw_allocation *allocation = cw_allocator_find(allocator, unit->cgroup_id);
	struct cw_cpuset cpus = cw_target_cpus(&allocation->target, cw_allocator_pools(allocator));
	enum cw_quota_target target = allocation->target.quota;
	char path[CW_CGROUP_PATH_SIZE];
	struct cw_quota quota;

	if (is_being_set_up(sync, unit, allocation->info.cgroup))
		return false;
	/*
	 * Once the cpuset is verified, the enforcer lifts the quota, which queues the unit again.
	 */
	if (target == CW_QUOTA_LIFT && unit->quota != target && !is_verified(sync, unit->cgroup_id))
		target = CW_QUOTA_LEAVE;
	(void)cw_text_copy(path, sizeof(path), allocation->info.cgroup);

	if (!cw_cpuset_is_empty(&cpus) &&
	    (!cw_cpuset_equal(&cpus, &unit->cpus) || unit->quota != target)) {
		bool has_quota = find_quota(sync, path, target, false, &quota);
		struct cw_cpuset mems = find_mems(sync, allocation);
		bool has_mems =
			CW_TAKE(unit->has_mems, !cw_cpuset_is_empty(&mems)) || unit->has_mems;

		unit->cpus = cpus;
		unit->quota = target;
		send_change(sync, unit, path,
			    &(struct cw_unit_values){ &cpus, has_mems ? &mems : NULL,
						      has_quota ? &quota : NULL });
	} else if (CW_TAKE(unit->parents_quota, target) != target &&
		   allocation->target.parent_has_quota && cw_cgroup_path_ascend(path) &&
		   find_quota(sync, path, target, true, &quota)) {
		send_change(sync, unit, path, &(struct cw_unit_values){ .quota = &quota });
	}
	return is_busy(sync);
}

static struct unit_state *add_unit(struct cw_systemd_sync *sync, uint64_t cgroup_id)
{
	CW_AUTO_FREE struct unit_state *unit = calloc(1, sizeof(*unit));

	if (!unit)
		return NULL;
	unit->cgroup_id = cgroup_id;
	unit->set_up_by_ns = cw_now() + SET_UP_LIMIT_NS;
	if (cw_index_add(&sync->units_by_id, &unit->cgroup_id) < 0)
		return NULL;
	TAILQ_INSERT_TAIL(&sync->idle, unit, link);
	return CW_TAKE_PTR(unit);
}

static void set_queued(struct cw_systemd_sync *sync, struct unit_state *unit, bool is_queued)
{
	if (unit->is_queued == is_queued)
		return;
	unit->is_queued = is_queued;
	if (is_queued) {
		TAILQ_REMOVE(&sync->idle, unit, link);
		TAILQ_INSERT_TAIL(&sync->queue, unit, link);
	} else {
		TAILQ_REMOVE(&sync->queue, unit, link);
		TAILQ_INSERT_TAIL(&sync->idle, unit, link);
	}
}

static bool is_unit(const struct cw_systemd_sync *sync, const struct cw_container_info *info)
{
	return info->manager_keeps_copy ||
	       (sync->top && cw_cgroup_path_is_within(info->cgroup, sync->top) &&
		cw_systemd_is_unit(info->cgroup));
}

/* Returns NULL if the container is no unit that we keep in step. */
static struct unit_state *enqueue(struct cw_systemd_sync *sync,
				  const struct cw_allocation *allocation)
{
	struct unit_state *unit;

	if (!allocation || !cw_target_has_cpus(&allocation->target) ||
	    !is_unit(sync, &allocation->info))
		return NULL;
	unit = find_unit(sync, allocation->target.cgroup_id)
		       ?: add_unit(sync, allocation->target.cgroup_id);
	if (unit)
		set_queued(sync, unit, true);
	return unit;
}

static bool has_tree(const struct cw_systemd_sync *sync)
{
	CW_AUTO_CLOSE int fd = sync->top ? cw_hierarchy_open(sync->config.hierarchy,
							     CW_CONTROLLER_CPUSET, sync->top)
					 : -1;

	return fd >= 0;
}

static CW_CALLBACK(step, context)
{
	struct cw_systemd_sync *sync = context;
	const struct cw_allocator *allocator = sync->config.allocator;
	struct unit_state *unit;

	if (sync->config.mode != CW_MODE_ENFORCING || is_busy(sync))
		return;
	if (CW_TAKE(sync->pools_changed, false))
		for (const struct cw_allocation *each = NULL;
		     (each = cw_allocator_next(allocator, each));)
			(void)enqueue(sync, each);
	while ((unit = TAILQ_FIRST(&sync->queue)) && !tell(sync, unit))
		set_queued(sync, unit, false);
	if (!unit)
		set_behind(sync, false);
	/* The metrics say whether systemd can be reached, before there is anything to tell it. */
	if (!unit && !cw_systemd_sync_is_connected(sync) &&
	    (sync->step.is_failing || has_tree(sync)))
		cw_unit_describe(&sync->probe, sync->config.bus, "-.slice", CW_UNIT_STATE,
				 on_answer, sync);
}

static CW_CALLBACK(on_set_up_time, context)
{
	struct cw_systemd_sync *sync = context;

	cw_tailq_foreach_safe(unit, &sync->idle, link)
		if (unit->set_up_by_ns)
			set_queued(sync, unit, true);
	step_after(sync, 0);
}

/* Kubelet may have made its tree since. */
static CW_CALLBACK(on_period, sync)
{
	step_after(sync, 0);
}

static bool is_outdated(const struct cw_systemd_sync *sync, const struct unit_state *unit,
			const struct cw_target *target)
{
	struct cw_cpuset cpus = cw_target_cpus(target, cw_allocator_pools(sync->config.allocator));

	return !cw_cpuset_is_empty(&unit->cpus) && !cw_cpuset_equal(&cpus, &unit->cpus);
}

void cw_systemd_sync_note(struct cw_systemd_sync *sync, const struct cw_change *change)
{
	bool falls_behind;

	if (!sync)
		return;
	sync->pools_changed |= change->pools_changed;
	falls_behind =
		change->pools_changed && !(TAILQ_EMPTY(&sync->queue) && TAILQ_EMPTY(&sync->idle));
	for (size_t i = 0; i < change->count && !change->pools_changed; i++) {
		const struct cw_target *target = change->targets[i];
		const struct unit_state *unit =
			enqueue(sync, cw_allocator_find(sync->config.allocator, target->cgroup_id));

		falls_behind |= unit && is_outdated(sync, unit, target);
	}
	if (falls_behind && !sync->step.is_failing)
		set_behind(sync, true);
	step_after(sync, 0);
}

void cw_systemd_sync_doubt(struct cw_systemd_sync *sync, uint64_t cgroup_id)
{
	struct unit_state *unit =
		sync ? enqueue(sync, cw_allocator_find(sync->config.allocator, cgroup_id)) : NULL;

	if (!unit)
		return;
	doubt(unit);
	step_after(sync, DOUBT_DELAY_NS);
}

void cw_systemd_sync_forget(struct cw_systemd_sync *sync, uint64_t cgroup_id)
{
	struct unit_state *unit = sync ? find_unit(sync, cgroup_id) : NULL;

	if (!unit)
		return;
	set_queued(sync, unit, false);
	TAILQ_REMOVE(&sync->idle, unit, link);
	cw_index_remove(&sync->units_by_id, &unit->cgroup_id);
	free(unit);
}

void cw_systemd_sync_set_mode(struct cw_systemd_sync *sync, enum cw_mode mode)
{
	if (!sync)
		return;
	sync->config.mode = mode;
	step_after(sync, 0);
}

bool cw_systemd_sync_is_connected(const struct cw_systemd_sync *sync)
{
	return sync && cw_bus_is_connected(sync->config.bus) && !sync->step.is_failing;
}

int cw_systemd_sync_new(struct event_base *base, const struct cw_systemd_sync_config *config,
			struct cw_systemd_sync **result)
{
	CW_AUTO(cw_systemd_sync_free) struct cw_systemd_sync *sync = calloc(1, sizeof(*sync));

	if (!sync)
		return -ENOMEM;
	sync->config = *config;
	TAILQ_INIT(&sync->queue);
	TAILQ_INIT(&sync->idle);
	cw_trees_foreach(tree, config->trees)
		if (tree->is_systemds)
			sync->top = tree->top;
	sync->period_timer = cw_event_every(base, config->period_ns, on_period, sync);
	sync->set_up_timer = evtimer_new(base, on_set_up_time, sync);
	if (!sync->period_timer || !sync->set_up_timer ||
	    cw_retry_init(&sync->step, base, RETRY_BACKOFF, step, sync) < 0)
		return -ENOMEM;
	*result = CW_TAKE_PTR(sync);
	return 0;
}

void cw_systemd_sync_free(struct cw_systemd_sync **pointer)
{
	struct cw_systemd_sync *sync = *pointer;

	if (!sync)
		return;
	cw_tailq_foreach_safe(unit, &sync->queue, link)
		set_queued(sync, unit, false);
	cw_tailq_foreach_safe(unit, &sync->idle, link)
		cw_systemd_sync_forget(sync, unit->cgroup_id);
	cw_retry_clear(&sync->step);
	cw_event_free(&sync->period_timer);
	cw_event_free(&sync->set_up_timer);
	cw_unit_change_cancel(&sync->change);
	cw_bus_call_cancel(&sync->probe.call);
	cw_free(pointer);
}
