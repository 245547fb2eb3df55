#include "daemon/commit.h"

#include <string.h>

#include "base/events.h"
#include "base/log.h"
#include "daemon/cluster.h"
#include "daemon/machine.h"
#include "daemon/reports.h"
#include "daemon/systemd_sync.h"
#include "kernel/process.h"

/* Each attempt moves every sharer off the CPUs and back, so they soon become rare. */
#define FIRST_RETRY_NS (100 * CW_MILLISECOND)
#define LONGEST_RETRY_NS (30 * CW_SECOND)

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

static int enforce(struct cw_daemon *daemon, const struct cw_decision *decision,
		   struct cw_error *error)
{
	if (!decision->has_change)
		return 0;
	cw_systemd_sync_note(daemon->systemd, &decision->change);
	return cw_enforcer_apply(daemon->enforcer, &decision->change, error);
}

/* Whoever was to get the CPUs shares for now, and is offered them again later. */
static void undo(struct cw_daemon *daemon, const struct cw_request *request, int code,
		 struct cw_answer *answer, struct cw_decision *decision)
{
	uint64_t delay_ns;

	/* A container's refusal is an incident, and a retry's was reported the first time. */
	if (request->container || request->type == CW_REQUEST_RETRY)
		cw_log_debug("undoing a change: %s", answer->refusal.error.message);
	else
		cw_log_warning("cannot hand out free CPUs: %s; will keep trying",
			       answer->refusal.error.message);
	cw_allocator_undo(daemon->allocator, request, code, answer, decision);
	/* The way back has no conditions: what fails on it is logged, and tried again. */
	(void)enforce(daemon, decision, &(struct cw_error){ "" });
	if (evtimer_pending(daemon->retry_timer, NULL))
		return;
	delay_ns = cw_backoff_next(&daemon->retry_backoff);
	(void)event_add(daemon->retry_timer, CW_TIMEVAL(delay_ns));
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

void cw_daemon_spread_pools(struct cw_daemon *daemon)
{
	const struct cw_pools *pools = cw_allocator_pools(daemon->allocator);
	CW_AUTO_FREE const char **pinned = NULL;

	if (!cw_daemon_is_ready(daemon) || !cw_daemon_may_write(daemon))
		return;
	pinned = daemon->pins ? cw_pins_cgroups(daemon->pins) : NULL;
	gather_orders(daemon, &daemon->orders);
	/* Before Linux 6.2, a write to the cpuset that we are in undoes our affinity. */
	if ((pinned || !daemon->pins) &&
	    cw_shields_update(&daemon->shields, &daemon->orders, pinned))
		keep_to_reserved_cpus(daemon);
	cw_overrides_follow(daemon->overrides, &daemon->orders.exclusive);
	cw_fences_move(&daemon->fences, pools, cw_cluster_fenced_owners(daemon->cluster));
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
}

/* An owner starts and stops while the pools stay the same. */
static void follow_owners(struct cw_daemon *daemon)
{
	struct cw_shield_orders orders;

	gather_orders(daemon, &orders);
	if (memcmp(&orders, &daemon->orders, sizeof(orders)) != 0)
		cw_daemon_spread_pools(daemon);
}

/* What an observer would have given is nobody's. */
static bool are_targets_in_force(struct cw_daemon *daemon)
{
	return daemon->settings->follows_kubelet || cw_daemon_may_write(daemon);
}

int cw_daemon_commit(void *context, const struct cw_request *given, struct cw_answer *answer)
{
	struct cw_error *error = &answer->refusal.error;
	struct cw_request request = *given;
	struct cw_daemon *daemon = context;
	struct cw_decision decision;
	bool is_undone;
	int r, refused;

	if (request.container && cw_daemon_is_ready(daemon))
		cw_hotplug_check(&daemon->hotplug);
	if (request.container)
		cw_daemon_prepare_for(daemon, request.container);
	r = cw_request_has_cgroup(&request) ? track(daemon, &request, error) : 0;
	if (r < 0)
		return r;

	/* Decide, and have the kernel follow. Nothing slow comes before this is done. */
	r = cw_allocator_handle(daemon->allocator, &request, answer, &decision);
	untrack_if_unknown(daemon, request.cgroup_id);
	refused = enforce(daemon, &decision, error);
	is_undone = refused < 0 && decision.change.can_be_undone;
	if (is_undone)
		undo(daemon, &request, refused, answer, &decision);
	if (request.running_since_ns && r == 0 && refused == 0)
		cw_histogram_add(&daemon->placement_delay, cw_now() - request.running_since_ns);

	/* What an observer would have done is no promise. */
	if (decision.ledger_changed && !daemon->settings->observe)
		cw_saver_save(&daemon->saver);
	if (decision.ledger_changed && daemon->pins)
		cw_pins_follow_ledger(daemon->pins);
	/* Before the answer, so that the host has left when the new owner starts. */
	follow_pools(daemon);
	if (decision.owners_changed) {
		follow_owners(daemon);
		cw_accounting_follow_owners(daemon->accounting);
	}
	cw_allocator_announce(daemon->allocator, &request,
			      are_targets_in_force(daemon) && (refused == 0 || is_undone),
			      &decision);
	cw_daemon_report_decision(daemon, &decision);

	/* What a source says of the node is true, whatever became of the CPUs that it freed. */
	return r < 0 || !request.container ? r : refused;
}

static void offer_again(struct cw_daemon *daemon, uint64_t cgroup_id)
{
	const struct cw_request request = { .type = CW_REQUEST_RETRY, .cgroup_id = cgroup_id };

	(void)cw_emit(&daemon->sink, &request, NULL);
}

static CW_CALLBACK(retry, context)
{
	const struct cw_allocation *allocation = NULL;
	struct cw_daemon *daemon = context;

	/* One at a time, and then those who did not fit beside them. */
	while ((allocation = cw_allocator_next(daemon->allocator, allocation)))
		if (allocation->awaits_retry)
			offer_again(daemon, allocation->target.cgroup_id);
	offer_again(daemon, 0);
	if (!evtimer_pending(daemon->retry_timer, NULL))
		cw_backoff_reset(&daemon->retry_backoff);
}

int cw_daemon_start_commits(struct cw_daemon *daemon)
{
	daemon->retry_backoff = CW_BACKOFF(FIRST_RETRY_NS, LONGEST_RETRY_NS);
	daemon->retry_timer = evtimer_new(daemon->base, retry, daemon);
	return daemon->retry_timer ? cw_allocator_new(daemon->ledger, &daemon->allocator) : -ENOMEM;
}
