#include "daemon/commit.h"

#include <string.h>

#include "base/events.h"
#include "base/log.h"
#include "base/process.h"
#include "cgroup/cgroup.h"
#include "daemon/cluster.h"
#include "daemon/conditions.h"
#include "daemon/fleet.h"
#include "daemon/machine.h"
#include "daemon/systemd_sync.h"
#include "kernel/isolcpus.h"
#include "kernel/threads.h"

/* Each retry moves every sharer off the CPUs and back, so the retries back off quickly. */
#define FIRST_RETRY_NS (100 * CW_MILLISECOND)
#define LONGEST_RETRY_NS (30 * CW_SECOND)
/* How long after our change a stale write by systemd is still not counted as drift. */
#define SLOW_CALL_NS (2 * CW_SECOND)

/* Completes the request with what only the cgroup can tell. */
static int track(struct cw_daemon *daemon, struct cw_request *request, struct cw_error *error)
{
	const struct cw_container_info *info = request->container;
	bool may_be_adopted = !cw_daemon_is_ready(daemon) && cw_container_may_own(info);
	struct cw_tracking tracking = {
		.identity = &info->identity,
		.cgroup = info->cgroup,
		.tree_length = info->tree_length,
		.has_tasks = request->has_tasks,
		.found_cpus = may_be_adopted ? &request->found_cpus : NULL,
	};
	int r = cw_enforcer_track(daemon->enforcer, &tracking, error);

	request->cgroup_id = tracking.cgroup_id;
	request->is_late |=
		request->has_tasks && cw_daemon_is_ready(daemon) && !cw_daemon_may_write(daemon);
	return r;
}

/* For a cgroup that the allocator has dropped, or could not take on. */
static void untrack_if_unknown(struct cw_daemon *daemon, uint64_t cgroup_id)
{
	if (!cgroup_id || cw_allocator_find(daemon->allocator, cgroup_id))
		return;
	cw_enforcer_untrack(daemon->enforcer, cgroup_id);
	cw_systemd_sync_forget(daemon->systemd, cgroup_id);
}

void cw_daemon_on_systemd_behind(void *context, bool is_behind)
{
	struct cw_daemon *daemon = context;

	daemon->stale_writes_until_ns = is_behind ? UINT64_MAX : cw_now() + SLOW_CALL_NS;
}

static void expect_stale_writes(struct cw_daemon *daemon)
{
	if (daemon->stale_writes_until_ns != UINT64_MAX)
		daemon->stale_writes_until_ns = cw_now() + SLOW_CALL_NS;
}

static int enforce(struct cw_daemon *daemon, const struct cw_decision *decision,
		   struct cw_error *error)
{
	int r;

	if (!decision->has_change)
		return 0;
	/* A pending call to systemd may write older values after this change. That is not drift. */
	if ((daemon->pins && decision->owners_changed && cw_pins_are_being_told(daemon->pins)) ||
	    (decision->change.pools_changed && cw_fences_are_moving(&daemon->fences)))
		expect_stale_writes(daemon);
	cw_systemd_sync_note(daemon->systemd, &decision->change);
	r = cw_enforcer_apply(daemon->enforcer, &decision->change, error);
	if (decision->owners_changed && (r == 0 || !decision->change.can_be_undone))
		cw_daemon_note_placements(daemon, &decision->change);
	return r;
}

/* Takes a grant back. The containers that were to get the CPUs share, and are retried later. */
static void undo(struct cw_daemon *daemon, const struct cw_request *request, int code,
		 struct cw_answer *answer, struct cw_decision *decision)
{
	/* A container's failure is reported as an incident, and a retry's was already reported. */
	if (request->container || request->type == CW_REQUEST_RETRY)
		cw_log_debug("undoing a change: %s", answer->refusal.error.message);
	else
		cw_log_warning("cannot hand out free CPUs: %s; will keep trying",
			       answer->refusal.error.message);
	cw_allocator_undo(daemon->allocator, request, code, answer, decision);
	/* An undo cannot be refused: a write that fails is logged and retried. */
	(void)enforce(daemon, decision, &(struct cw_error){ "" });
	cw_retry_later(&daemon->retry);
}

static void keep_to_reserved_cpus(struct cw_daemon *daemon)
{
	/* This fails with no reservation, and in a pod that kubelet keeps off those CPUs. */
	cw_own_threads_set_affinity(&cw_allocator_pools(daemon->allocator)->reserved);
}

static void gather_orders(struct cw_daemon *daemon, struct cw_shield_orders *orders)
{
	const struct cw_shield_status *status = &daemon->shields.status;

	*orders = (struct cw_shield_orders){
		.exclusive = cw_pools_exclusive(cw_allocator_pools(daemon->allocator)),
	};
	if (status->enabled[CW_SHIELD_PARTITION] && !status->enabled[CW_SHIELD_HOST])
		orders->unpartitioned = cw_enforcer_unpartitioned(daemon->enforcer);
	cw_allocator_needs(daemon->allocator, &orders->needs);
}

static void shield(struct cw_daemon *daemon, __typeof__(cw_shields_update) *update)
{
	CW_AUTO_FREE const char **pinned = daemon->pins ? cw_pins_cgroups(daemon->pins) : NULL;

	/* Before Linux 6.2, a write to the cpuset that we are in undoes our affinity. */
	if ((pinned || !daemon->pins) && update(&daemon->shields, &daemon->orders, pinned))
		keep_to_reserved_cpus(daemon);
}

void cw_daemon_shield_host(struct cw_daemon *daemon)
{
	if (cw_daemon_is_ready(daemon) && cw_daemon_may_write(daemon))
		shield(daemon, cw_shields_update_host);
}

void cw_daemon_spread_pools(struct cw_daemon *daemon)
{
	if (!cw_daemon_is_ready(daemon) || !cw_daemon_may_write(daemon))
		return;
	gather_orders(daemon, &daemon->orders);
	if (cw_shields_cover_host(&daemon->shields))
		cw_survey_evict(&daemon->survey, &daemon->orders.exclusive);
	shield(daemon, cw_shields_update);
	cw_fences_move(&daemon->fences, cw_allocator_pools(daemon->allocator),
		       cw_cluster_fenced_owners(daemon->cluster));
}

static void follow_pools(struct cw_daemon *daemon)
{
	const struct cw_pools *pools = cw_allocator_pools(daemon->allocator);
	struct cw_pools *before = &daemon->spread_pools;
	bool was_exhausted =
		cw_cpuset_is_empty(&before->shared) && !cw_cpuset_is_empty(&before->online);

	if (!cw_daemon_is_ready(daemon) || cw_pools_equal(pools, before))
		return;
	*before = *pools;
	if (cw_cpuset_is_empty(&pools->shared) && !was_exhausted)
		cw_log_warning("the shared pool is empty: shared containers run on the reserved "
			       "CPUs (%s) until an exclusive container ends",
			       CW_CPULIST(&pools->reserved));
	cw_bpf_set_reserved(daemon->bpf, &pools->reserved);
	keep_to_reserved_cpus(daemon);
	cw_daemon_spread_pools(daemon);
	cw_cluster_check_soon(daemon->cluster);
	cw_fleet_note_change(daemon->fleet);
}

/* An owner can start or stop without changing the pools, and the shields must still follow. */
static void follow_owners(struct cw_daemon *daemon)
{
	struct cw_shield_orders orders;

	gather_orders(daemon, &orders);
	if (memcmp(&orders, &daemon->orders, sizeof(orders)) != 0)
		cw_daemon_spread_pools(daemon);
}

/* The targets of an agent that only observes are hypothetical, unless they are kubelet's. */
static bool are_targets_in_force(struct cw_daemon *daemon)
{
	return cw_role_follows_kubelet(daemon->settings->role) || cw_daemon_may_write(daemon);
}

static void report(struct cw_daemon *daemon, const struct cw_decision *decision)
{
	for (size_t i = 0; i < decision->adopted_count; i++)
		cw_log_info("%s keeps CPUs %s, where it was found running",
			    CW_FULL_NAME(&decision->adopted[i]->info.identity),
			    CW_CPULIST(&decision->adopted[i]->target.owned));
	for (size_t i = 0; i < decision->incident_count; i++) {
		struct cw_incident incident = decision->incidents[i];

		incident.noticed_ns = cw_now();
		cw_channels_post(&daemon->channels, &incident);
	}
}

static void save(struct cw_daemon *daemon, const struct cw_decision *decision)
{
	/* An agent that only observes has granted nothing, so it saves nothing. */
	if (decision->ledger_changed && cw_role_writes(daemon->settings->role))
		cw_saver_save(&daemon->saver);
}

/* The steps that follow once a decision has been applied to the kernel, or undone. */
static void conclude(struct cw_daemon *daemon, const struct cw_request *request, bool is_in_force,
		     struct cw_decision *decision)
{
	const struct cw_hold *hold;

	while (daemon->pins && (hold = cw_allocator_take_changed_hold(daemon->allocator)))
		cw_pins_follow(daemon->pins, &hold->info.identity, &hold->outcome);
	/* Before the reply, so that the host's processes are off the CPUs when the owner starts. */
	follow_pools(daemon);
	cw_sharers_follow_pool(daemon->sharers);
	if (decision->owners_changed) {
		follow_owners(daemon);
		/*
		 * Start the meters only now, so that the host's time before the shields moved is
		 * not counted as the owner's loss.
		 */
		if (decision->change.defers_meters)
			cw_enforcer_start_meters(daemon->enforcer);
		cw_accounting_follow_owners(daemon->accounting);
	}
	cw_allocator_announce(daemon->allocator, request,
			      are_targets_in_force(daemon) && is_in_force, decision);
	report(daemon, decision);
}

/* Once a container's program runs, its affinity may be the program's own choice. */
static bool is_starting_pod(const struct cw_daemon *daemon, const struct cw_request *request)
{
	const struct cw_container_info *info = request->container;

	return request->has_tasks && info->in_pod_cgroup && info->is_new &&
	       (!cw_allocator_find(daemon->allocator, request->cgroup_id) ||
		!cw_program_has_begun(&daemon->hierarchy, info->cgroup));
}

static int commit_one(struct cw_daemon *daemon, struct cw_request request, struct cw_answer *answer)
{
	struct cw_error *error = &answer->refusal.error;
	struct cw_decision decision;
	bool is_undone, inherits_isolation;
	int r, refused;

	if (request.container)
		cw_daemon_prepare_for(daemon, request.container);
	r = cw_request_has_cgroup(&request) ? track(daemon, &request, error) : 0;
	if (r < 0)
		return r;
	if (request.type == CW_REQUEST_STOP)
		cw_authors_note_stop(&daemon->authors, request.cgroup_id);
	inherits_isolation = cw_isolcpus_is_set() && is_starting_pod(daemon, &request);

	/* Decide, and have the kernel follow. Nothing slow comes before this is done. */
	r = cw_allocator_handle(daemon->allocator, &request, answer, &decision);
	untrack_if_unknown(daemon, request.cgroup_id);
	refused = enforce(daemon, &decision, error);
	is_undone = refused < 0 && decision.change.can_be_undone;
	if (is_undone)
		undo(daemon, &request, refused, answer, &decision);
	if (inherits_isolation && cw_daemon_may_write(daemon))
		cw_isolcpus_follow_container(&daemon->hierarchy, request.container->cgroup,
					     answer->exclusive || answer->waiting);
	if (request.running_since_ns && r == 0 && refused == 0)
		cw_histogram_add(&daemon->placement_delay, cw_now() - request.running_since_ns);

	save(daemon, &decision);
	conclude(daemon, &request, refused == 0 || is_undone, &decision);
	/*
	 * A request that only states a fact succeeds, even if the CPUs that it freed were not
	 * granted.
	 */
	return r < 0 || !request.container ? r : refused;
}

static void commit_about(struct cw_daemon *daemon, enum cw_request_type type, uint64_t cgroup_id)
{
	(void)commit_one(daemon, (struct cw_request){ type, .cgroup_id = cgroup_id },
			 &(struct cw_answer){ 0 });
}

/* A hold keeps its CPUs even if its cgroup has just been removed. */
static int track_item(void *daemon, struct cw_batch_item *item, struct cw_error *error)
{
	struct cw_request request = { .container = item->container, .has_tasks = item->has_tasks };
	int r = track(daemon, &request, error);

	item->cgroup_id = r < 0 ? 0 : request.cgroup_id;
	return cw_cgroup_is_gone(r) && item->action == CW_ACTION_HOLD ? 0 : r;
}

static int apply_batch(void *context, const struct cw_batch *batch,
		       const struct cw_decision *decision, struct cw_error *error)
{
	struct cw_daemon *daemon = context;
	int r;

	cw_batch_foreach(item, batch) {
		untrack_if_unknown(daemon, item->cgroup_id);
		/*
		 * Our systemd reload follows, and may briefly disable cpuset in the unit's slice.
		 */
		if (item->cgroup_id && item->container->manager_is_told)
			expect_stale_writes(daemon);
	}
	r = enforce(daemon, decision, error);
	/*
	 * Save before the source completes the change, so that a crash cannot leave the source
	 * ahead of the checkpoint.
	 */
	if (r == 0 || !decision->change.can_be_undone)
		save(daemon, decision);
	return r;
}

static void stop_released(struct cw_daemon *daemon)
{
	const struct cw_allocation *each, *next = cw_allocator_next(daemon->allocator, NULL);

	while ((each = next)) {
		next = cw_allocator_next(daemon->allocator, each);
		if (each->is_released)
			commit_about(daemon, CW_REQUEST_STOP, each->target.cgroup_id);
	}
}

static int commit_batch(struct cw_daemon *daemon, const struct cw_request *request,
			struct cw_answer *answer)
{
	const struct cw_enforcement enforcement = { track_item, apply_batch, daemon };
	struct cw_decision decision;
	int r;

	cw_batch_foreach(item, request->batch)
		cw_daemon_prepare_for(daemon, item->container);
	r = cw_survey_look(&daemon->survey, request->batch, &answer->refusal.error);
	if (r < 0)
		return r;
	r = cw_allocator_transact(daemon->allocator, request->batch, &enforcement, answer,
				  &decision);
	conclude(daemon, request, true, &decision);
	daemon->survey.is_fresh = false;
	if (decision.has_released)
		stop_released(daemon);
	/* Offer the freed CPUs only now, when the batch can no longer fail and need them back. */
	if (decision.has_freed_cpus)
		commit_about(daemon, CW_REQUEST_RETRY, 0);
	return r;
}

int cw_daemon_commit(void *context, const struct cw_request *request, struct cw_answer *answer)
{
	struct cw_daemon *daemon = context;
	bool is_batch = request->type == CW_REQUEST_BATCH;

	if ((request->container || is_batch) && cw_daemon_is_ready(daemon))
		cw_hotplug_check(&daemon->hotplug);
	return is_batch ? commit_batch(daemon, request, answer)
			: commit_one(daemon, *request, answer);
}

static CW_CALLBACK(retry, context)
{
	const struct cw_allocation *allocation = NULL;
	struct cw_daemon *daemon = context;

	/* Retry each undone grant alone, and then offer what is left to the others who wait. */
	while ((allocation = cw_allocator_next(daemon->allocator, allocation)))
		if (allocation->awaits_retry)
			commit_about(daemon, CW_REQUEST_RETRY, allocation->target.cgroup_id);
	commit_about(daemon, CW_REQUEST_RETRY, 0);
	if (!cw_retry_is_due(&daemon->retry))
		(void)cw_retry_succeeded(&daemon->retry);
}

int cw_daemon_start_commits(struct cw_daemon *daemon)
{
	return cw_retry_init(&daemon->retry, daemon->base,
			     CW_BACKOFF(FIRST_RETRY_NS, LONGEST_RETRY_NS), retry, daemon)
		       ?: cw_allocator_new(daemon->ledger, daemon->settings->role,
					   &daemon->allocator);
}
