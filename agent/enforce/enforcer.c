/* Starts and stops the enforcer, and carries each of the main thread's calls to its loop. */
#include "enforce/container.h"
#include "enforce/events.h"
#include "enforce/incident.h"
#include "enforce/loop.h"
#include "enforce/meter.h"
#include "enforce/order.h"
#include "enforce/partition.h"
#include "enforce/queue.h"
#include "enforce/reconcile.h"
#include "enforce/release.h"
#include "enforce/thread_events.h"
#include "enforce/worker.h"

/* A scrape is read in batches, so that no repair has to wait for all of it. */
#define STATUSES_PER_CALL 256
/*
 * Enough calls to empty a full ring of thread events. Any more means that a storm is refilling it.
 */
#define CALLS_PER_SCAN 512

struct untracking {
	uint64_t cgroup_id;
	int dir_fd; /* handed over to the caller if BPF has watched the container's tasks */
	bool has_had_escape;
	bool was_writing[CW_PROPERTY_COUNT];
	bool follows_partitions;
};

/* The arguments and the result of any one call. */
struct call {
	struct cw_enforcer *enforcer;
	union {
		struct cw_tracking *tracking;
		struct untracking *untracking;
		struct cw_progress *progress;
		enum cw_mode mode;
		struct {
			uint64_t scan_began_ns;
			uint64_t events_lost; /* before the scan */
		};
		struct cw_cpuset *cpus;
		struct {
			struct cw_container_status *statuses;
			size_t count;
			struct cw_counters *counters;
		};
	};
	struct cw_error *error;
	int result;
};

static int call_on_loop(void (*function)(void *), struct call *call)
{
	cw_loop_call(call->enforcer->loop, function, call);
	return call->result;
}

/*
 * The loop must not block on the worker, so it returns -EINPROGRESS. This thread waits instead, and
 * then calls the loop again.
 */
static int call_until_done(void (*function)(void *), struct call *call)
{
	while (call_on_loop(function, call) == -EINPROGRESS)
		cw_worker_wait(cw_enforcer_mover(call->enforcer));
	return call->result;
}

static void track(void *context)
{
	struct call *call = context;

	call->result = cw_container_track(call->enforcer, call->tracking, call->error);
}

int cw_enforcer_track(struct cw_enforcer *enforcer, struct cw_tracking *tracking,
		      struct cw_error *error)
{
	return call_on_loop(track,
			    &(struct call){ enforcer, .tracking = tracking, .error = error });
}

static void untrack(void *context)
{
	struct call *call = context;
	struct untracking *untracking = call->untracking;
	struct cw_container *container = cw_container_find(call->enforcer, untracking->cgroup_id);
	bool was_owner;

	if (!container)
		return;
	was_owner = cw_target_is_owner(&container->target);
	cw_threads_take_priorities_back(container);
	if (container->has_had_records)
		untracking->dir_fd = CW_TAKE_FD(container->dir_fd);
	untracking->has_had_escape = container->has_had_escape;
	for (int id = 0; id < CW_PROPERTY_COUNT; id++)
		untracking->was_writing[id] = container->drift[id].slow;
	cw_bpf_forget(call->enforcer->config.bpf, container->id);
	cw_container_dequeue(container);
	cw_container_free(&container);
	if (was_owner)
		cw_publish_owners(call->enforcer, false);
	untracking->follows_partitions = was_owner && call->enforcer->has_had_partitions;
	if (untracking->follows_partitions)
		cw_release_follow_targets(call->enforcer);
}

static void make_due_partitions(void *context)
{
	struct call *call = context;

	call->result = cw_make_due_partitions(call->enforcer);
}

void cw_enforcer_untrack(struct cw_enforcer *enforcer, uint64_t cgroup_id)
{
	struct untracking untracking = { cgroup_id, .dir_fd = -1 };

	(void)call_on_loop(untrack, &(struct call){ enforcer, .untracking = &untracking });
	/* The caller may restore the cgroup next, so wait for our pending writes to finish. */
	for (int id = 0; id < CW_PROPERTY_COUNT; id++)
		/* Moving pages can take minutes, and cw_mems_bind() notices a restore by itself. */
		if (untracking.was_writing[id] && id != CW_PROPERTY_MEMS)
			cw_worker_wait(enforcer->workers[id]);
	if (untracking.follows_partitions)
		(void)call_until_done(make_due_partitions, &(struct call){ .enforcer = enforcer });
	/*
	 * Have a scan drop the records of any remaining tasks. The records stay if the cgroup is
	 * tracked again before that scan.
	 */
	if (untracking.dir_fd >= 0 &&
	    (untracking.has_had_escape || cw_cgroup_is_populated(untracking.dir_fd)))
		cw_request_scan(enforcer);
	cw_close(&untracking.dir_fd);
}

static void finish_scan(void *context)
{
	struct call *call = context;
	struct cw_enforcer *enforcer = call->enforcer;

	call->result = cw_events_take_threads(enforcer) ? -EAGAIN : 0;
	if (call->result == 0 &&
	    call->events_lost == cw_bpf_thread_events_lost(enforcer->config.bpf))
		cw_threads_finish_listing(enforcer, call->scan_began_ns);
}

int cw_enforcer_scan(struct cw_enforcer *enforcer)
{
	struct call call = { enforcer, .scan_began_ns = cw_now(),
			     .events_lost = cw_bpf_thread_events_lost(enforcer->config.bpf) };
	int r = cw_bpf_scan_tasks(enforcer->config.bpf);

	for (int i = 0; r == 0 && i < CALLS_PER_SCAN && call_on_loop(finish_scan, &call) == -EAGAIN;
	     i++)
		continue;
	return r;
}

static void apply(void *context)
{
	struct call *call = context;

	call->result = cw_apply_in_order(call->progress);
}

int cw_enforcer_apply(struct cw_enforcer *enforcer, const struct cw_change *change,
		      struct cw_error *error)
{
	struct cw_progress progress = { enforcer, change, .error = error };

	/*
	 * Without a scan, a thread that has pinned itself is not seen until it is next switched in.
	 */
	if (change->moves_owner)
		(void)cw_enforcer_scan(enforcer);
	return call_until_done(apply, &(struct call){ enforcer, .progress = &progress });
}

static void start_meters(void *context)
{
	struct call *call = context;

	cw_publish_owners(call->enforcer, false);
}

void cw_enforcer_start_meters(struct cw_enforcer *enforcer)
{
	(void)call_on_loop(start_meters, &(struct call){ .enforcer = enforcer });
}

static void set_mode(void *context)
{
	struct call *call = context;

	call->enforcer->mode = call->mode;
	cw_release_catch_up(call->enforcer);
	call->result = call->enforcer->is_releasing ? -EINPROGRESS : 0;
	if (call->result == 0)
		cw_enqueue_all(call->enforcer);
}

void cw_enforcer_set_mode(struct cw_enforcer *enforcer, enum cw_mode mode)
{
	(void)call_until_done(set_mode, &(struct call){ enforcer, .mode = mode });
}

static void read_statuses(void *context)
{
	struct call *call = context;
	const struct cw_enforcer *enforcer = call->enforcer;

	for (size_t i = 0; i < call->count; i++) {
		struct cw_container_status *status = &call->statuses[i];
		const struct cw_container *container =
			cw_container_find(enforcer, status->cgroup_id);

		if (!container)
			continue;
		status->cpus = container->wanted;
		status->is_verified = cw_container_is_verified(container);
		status->conflicts = container->conflicts;
		status->mems = container->mems.state;
		status->partition = container->partition.state;
	}
	if (!call->counters)
		return;
	*call->counters = enforcer->counters;
	call->counters->writes_dropped = enforcer->watch.dropped;
	call->counters->watching_writes = enforcer->watch.fd >= 0;
}

void cw_enforcer_read(struct cw_enforcer *enforcer, struct cw_container_status *statuses,
		      size_t count, struct cw_counters *counters)
{
	struct call call = { enforcer, .statuses = statuses, .counters = counters };

	for (; count > STATUSES_PER_CALL; count -= STATUSES_PER_CALL) {
		call.count = STATUSES_PER_CALL;
		(void)call_on_loop(read_statuses, &call);
		call.statuses += STATUSES_PER_CALL;
	}
	call.count = count;
	(void)call_on_loop(read_statuses, &call);
}

static void read_unpartitioned(void *context)
{
	struct call *call = context;

	*call->cpus = cw_unpartitioned_cpus(call->enforcer);
}

struct cw_cpuset cw_enforcer_unpartitioned(struct cw_enforcer *enforcer)
{
	struct cw_cpuset cpus = { 0 };

	(void)call_on_loop(read_unpartitioned, &(struct call){ enforcer, .cpus = &cpus });
	return cpus;
}

static void doubt_partitions(void *context)
{
	struct call *call = context;
	struct cw_container *container;

	TAILQ_FOREACH(container, &call->enforcer->containers, link)
		if (cw_partition_stands(container->partition.state) &&
		    cw_cpuset_overlaps(&container->partition.cpus, call->cpus))
			cw_container_enqueue(container);
}

void cw_enforcer_doubt_partitions(struct cw_enforcer *enforcer, struct cw_cpuset cpus)
{
	(void)call_on_loop(doubt_partitions, &(struct call){ enforcer, .cpus = &cpus });
}

int cw_enforcer_new(const struct cw_enforcer_config *config, struct cw_enforcer **result,
		    struct cw_error *error)
{
	CW_AUTO(cw_enforcer_free) struct cw_enforcer *enforcer = malloc(sizeof(*enforcer));
	struct event_base *base;
	int r;

	if (!enforcer)
		return cw_fail_oom(error);
	*enforcer = (struct cw_enforcer){
		.config = *config,
		.mode = config->mode,
		.watch = CW_WRITE_WATCH_OFF,
		.cpus = calloc(CW_MAX_CPUS, sizeof(*enforcer->cpus)),
		.cores = calloc(1, sizeof(*enforcer->cores)),
	};
	TAILQ_INIT(&enforcer->containers);
	cw_bpf_set_on_escape(config->bpf, config->on_escape);
	r = cw_loop_new(&enforcer->loop, error);
	if (r < 0)
		return r;
	base = cw_loop_base(enforcer->loop);
	if (!enforcer->cpus || !enforcer->cores || cw_incidents_start(enforcer, base) < 0 ||
	    cw_queue_start(enforcer, base) < 0 || cw_release_start(enforcer, base) < 0 ||
	    cw_events_start(enforcer, base) < 0)
		return cw_fail_oom(error);
	for (enum cw_property_id id = 0; r == 0 && id < CW_PROPERTY_COUNT; id++)
		if (cw_property_needs_worker(id))
			r = cw_worker_new(base, &enforcer->workers[id], error);
	if (r == 0)
		r = cw_loop_start(enforcer->loop, config->log_fd, error);
	if (r < 0)
		return r;
	*result = CW_TAKE_PTR(enforcer);
	return 0;
}

void cw_enforcer_free(struct cw_enforcer **pointer)
{
	struct cw_enforcer *enforcer = *pointer;

	if (!enforcer)
		return;
	cw_loop_stop(enforcer->loop);
	cw_tailq_foreach_safe(container, &enforcer->containers, link) {
		cw_container_dequeue(container);
		cw_container_free(&container);
	}
	for (int id = 0; id < CW_PROPERTY_COUNT; id++)
		cw_worker_free(&enforcer->workers[id]);
	cw_events_stop(enforcer);
	cw_release_stop(enforcer);
	cw_queue_stop(enforcer);
	cw_incidents_stop(enforcer);
	cw_loop_free(&enforcer->loop);
	free(enforcer->cpus);
	free(enforcer->cores);
	cw_free(pointer);
}
