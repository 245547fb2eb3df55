#include "enforce/order.h"

#include <string.h>

#include "enforce/container.h"
#include "enforce/cpuset.h"
#include "enforce/events.h"
#include "enforce/loop.h"
#include "enforce/meter.h"
#include "enforce/partition.h"
#include "enforce/queue.h"
#include "enforce/reconcile.h"
#include "enforce/release.h"
#include "enforce/slow_write.h"
#include "enforce/thread_events.h"

/* A long change stops this often for the repairs that are waiting. */
#define MOVES_PER_TURN 16

static enum cw_phase phase_of(const struct cw_container *container, const struct cw_target *target)
{
	if (!cw_target_is_owner(target))
		return CW_PHASE_SHARERS_MOVE;
	return cw_cpuset_is_subset(&target->owned, &container->target.owned)
		       ? CW_PHASE_OWNERS_SHRINK
		       : CW_PHASE_OWNERS_GROW;
}

/* Whether the cpuset was verified, and is known not to have been written since. */
static bool is_known_right(const struct cw_container *container)
{
	return cw_container_state(container) == CW_DRIFT_VERIFIED && !container->queue &&
	       !cw_container_is_moving(container) && !container->threads &&
	       container->enforcer->watch.fd >= 0 && container->files[CW_FILE_CPUS].fd >= 0;
}

/*
 * The fast path for sharers, all of which move at each admission or release. Returns false if the
 * container needs a full reconcile.
 */
static bool move_unseen(struct cw_container *container, const struct cw_cpuset *cpus,
			struct cw_error *error)
{
	struct cw_enforcer *enforcer = container->enforcer;
	bool grows = cw_cpuset_is_subset(&container->wanted, cpus);

	if (!cw_enforcer_may_write(enforcer) || !is_known_right(container) ||
	    !(grows || cw_cpuset_is_subset(cpus, &container->wanted)) ||
	    cw_enforcer_is_stale(enforcer, &(struct cw_cpuset){ 0 }))
		return false;
	/*
	 * BPF must allow the wider of the old and new sets while the kernel migrates the threads.
	 */
	if ((grows && cw_container_allow(container, cpus, error) < 0) ||
	    !cw_container_write_at_once(container, cpus))
		return false;
	container->wanted = *cpus;
	container->allows_too_much = !grows;
	return true;
}

/*
 * Narrows what BPF allows the sharers that shrank. This is done last, so that owners wait only for
 * the sharers' cpuset writes.
 */
static void narrow_allowed(struct cw_enforcer *enforcer)
{
	struct cw_container *container;
	struct cw_error logged;

	TAILQ_FOREACH(container, &enforcer->containers, link)
		if (CW_TAKE(container->allows_too_much, false) && is_known_right(container) &&
		    cw_container_allow(container, &container->wanted, &logged) < 0)
			cw_container_enqueue(container);
}

static int move_to(struct cw_container *container, const struct cw_cpuset *cpus,
		   struct cw_error *error)
{
	struct cw_cpuset either = cw_cpuset_or(&container->allowed, cpus);
	int r;

	/*
	 * Allow both the old and the new CPUs while the kernel migrates the threads. If either set
	 * is empty, allow every CPU.
	 */
	if (cw_cpuset_is_empty(&container->allowed) || cw_cpuset_is_empty(cpus))
		either = container->enforcer->pools.online;
	cw_container_want(container, cpus);
	r = cw_container_allow(container, &either, error);
	if (r < 0) {
		cw_container_enqueue(container);
		return r;
	}
	return cw_container_reconcile(container, error);
}

static void count_move(struct cw_progress *progress)
{
	if (++progress->moves % MOVES_PER_TURN)
		return;
	cw_events_take(progress->enforcer);
	cw_loop_keep_to_budget(progress->enforcer->loop);
}

static bool refuses_change(const struct cw_change *change, const struct cw_container *container,
			   int result)
{
	bool is_subject = container->id == change->subject_id;

	if (cw_cgroup_is_gone(result))
		return is_subject;
	/*
	 * If the cpuset is verified, the failure was in another property, which is retried later.
	 */
	if (!cw_reconcile_failed(result) || cw_container_is_verified(container))
		return false;
	return is_subject || cw_cpuset_overlaps(&container->target.owned, &change->claimed);
}

static void await(struct cw_progress *progress, struct cw_container *container)
{
	container->is_awaited = true;
	progress->awaited++;
}

static void judge(struct cw_progress *progress, struct cw_container *container, int result,
		  const struct cw_error *error)
{
	if (result == -EINPROGRESS)
		await(progress, container);
	else if (progress->result == 0 && refuses_change(progress->change, container, result))
		progress->result = cw_fail(progress->error, result, "cannot apply CPUs %.200s: %s",
					   CW_CPULIST(&container->wanted), error->message);
}

/*
 * Resumes the containers that waited for the worker. Each may need the worker again, after its
 * ancestors are widened or for its subgroup.
 */
static void take_awaited(struct cw_progress *progress)
{
	struct cw_container *container;
	struct cw_error error;

	TAILQ_FOREACH(container, &progress->enforcer->containers, link) {
		if (!CW_TAKE(container->is_awaited, false))
			continue;
		progress->awaited--;
		judge(progress, container, cw_container_reconcile(container, &error), &error);
		count_move(progress);
	}
}

/*
 * New rules start with a new thread table, once the threads that the old rules placed are restored.
 */
static void take_thread_rules(struct cw_container *container, const struct cw_target *target)
{
	struct cw_slow_write *slow = container->drift[CW_PROPERTY_THREADS].slow;

	if (target->thread_rules_sum == container->target.thread_rules_sum)
		return;
	cw_threads_take_priorities_back(container);
	cw_thread_table_free(&container->threads);
	free(CW_TAKE(container->thread_rules,
		     target->thread_rules ? strdup(target->thread_rules) : NULL));
	container->thread_note_is_right = false;
	container->has_had_thread_rules = true;
	if (slow)
		slow->is_outdated = true;
}

/* A container that fails is logged and retried, and must not hold up the others. */
static void take_target(struct cw_progress *progress, struct cw_container *container)
{
	const struct cw_change *change = progress->change;
	struct cw_cpuset cpus = cw_target_cpus(container->next_target, &change->pools);
	struct cw_error error;
	int r;

	progress->owners_changed |= cw_target_is_owner(&container->target) ||
				    cw_target_is_owner(container->next_target);
	take_thread_rules(container, container->next_target);
	container->target = *CW_TAKE_PTR(container->next_target);
	container->target.thread_rules = container->thread_rules;
	r = move_to(container, &cpus, &error);
	/* Tasks that are older than the container's entry in BPF have no records. */
	if (CW_TAKE(container->needs_scan, false))
		cw_enqueue_scan(progress->enforcer);

	judge(progress, container, r, &error);
	count_move(progress);
}

/* Such a target can be skipped, because the change that undoes this one sets a new target. */
static bool is_to_be_undone(const struct cw_progress *progress, const struct cw_target *target)
{
	return progress->result < 0 && progress->change->can_be_undone &&
	       cw_cpuset_overlaps(&target->owned, &progress->change->claimed);
}

static void take_targets(struct cw_progress *progress, enum cw_phase phase)
{
	for (size_t i = 0; i < progress->change->count; i++) {
		const struct cw_target *target = progress->change->targets[i];
		struct cw_container *container =
			cw_container_find(progress->enforcer, target->cgroup_id);

		if (!container || !container->next_target || phase_of(container, target) != phase)
			continue;
		if (phase == CW_PHASE_OWNERS_GROW && is_to_be_undone(progress, target))
			container->next_target = NULL;
		else
			take_target(progress, container);
	}
}

/* Moves the containers whose target is unchanged, but refers to a pool that has changed. */
static void follow_pools(struct cw_progress *progress)
{
	struct cw_container *container;
	struct cw_error logged;

	TAILQ_FOREACH(container, &progress->enforcer->containers, link) {
		struct cw_cpuset cpus;

		if (container->next_target || !cw_target_has_cpus(&container->target))
			continue;
		cpus = cw_target_cpus(&container->target, &progress->change->pools);
		if (cw_cpuset_equal(&cpus, &container->wanted))
			continue;
		if (!move_unseen(container, &cpus, &logged) &&
		    move_to(container, &cpus, &logged) == -EINPROGRESS)
			await(progress, container);
		count_move(progress);
	}
}

/* Whether a container that could not be moved is still on some of the `claimed` CPUs. */
static bool blocks(struct cw_container *container, const struct cw_cpuset *claimed)
{
	struct cw_kernel_cpus found;
	struct cw_error error;
	int r;

	if (container->result == 0 || container->next_target ||
	    !cw_target_has_cpus(&container->target) ||
	    cw_cpuset_overlaps(&container->wanted, claimed))
		return false;
	r = cw_container_read_cpus(container, &found, &error);
	if (r < 0)
		return !cw_cgroup_is_gone(r) && cw_cpuset_overlaps(&container->allowed, claimed);
	return cw_cpuset_overlaps(&found.effective, claimed);
}

static int check_cleared(struct cw_enforcer *enforcer, const struct cw_cpuset *claimed,
			 struct cw_error *error)
{
	struct cw_container *container;

	if (!cw_enforcer_may_write(enforcer) || cw_cpuset_is_empty(claimed))
		return 0;
	TAILQ_FOREACH(container, &enforcer->containers, link)
		if (blocks(container, claimed))
			return cw_fail(error, -EBUSY,
				       "%s cannot be moved off CPUs %s; see the agent's log",
				       CW_NAME_OF(container), CW_CPULIST(claimed));
	return 0;
}

int cw_make_due_partitions(struct cw_enforcer *enforcer)
{
	struct cw_container *container;
	struct cw_error logged;

	if (enforcer->is_releasing)
		return -EINPROGRESS;
	TAILQ_FOREACH(container, &enforcer->containers, link)
		if (cw_partition_is_due(container))
			(void)cw_container_reconcile(container, &logged);
	return 0;
}

/* Sets each container's `next_target`. Returns whether any partition may have to change. */
static bool hand_out_targets(struct cw_enforcer *enforcer, const struct cw_change *change)
{
	bool owners_change = false;

	for (size_t i = 0; i < change->count; i++) {
		const struct cw_target *target = change->targets[i];
		struct cw_container *container = cw_container_find(enforcer, target->cgroup_id);

		if (!container)
			continue;
		container->next_target = target;
		enforcer->has_had_partitions |= target->partition != CW_PARTITION_NONE;
		owners_change |= target->partition != container->target.partition ||
				 !cw_cpuset_equal(&target->owned, &container->target.owned);
	}
	/*
	 * An undo may repeat a target that was never replaced, so a change of the pools counts too.
	 */
	return enforcer->has_had_partitions && (owners_change || change->pools_changed);
}

static void begin(struct cw_progress *progress)
{
	struct cw_enforcer *enforcer = progress->enforcer;
	const struct cw_change *change = progress->change;
	bool is_first = cw_cpuset_is_empty(&enforcer->pools.online);

	/* Tasks that are older than this agent may have escaped, or have no records. */
	if (is_first)
		cw_enqueue_scan(enforcer);
	enforcer->pools = change->pools;
	enforcer->stamp = change->stamp;
	if (change->cores)
		*enforcer->cores = *change->cores;
	/* An earlier agent may have left partitions too. */
	progress->follows_partitions = hand_out_targets(enforcer, change) || is_first;
	if (progress->follows_partitions)
		cw_release_follow_targets(enforcer);
}

static void take_phase(struct cw_progress *progress, enum cw_phase phase)
{
	struct cw_enforcer *enforcer = progress->enforcer;
	const struct cw_change *change = progress->change;

	switch (phase) {
	case CW_PHASE_BEGIN:
		begin(progress);
		break;
	case CW_PHASE_PARTITIONS:
		if (progress->follows_partitions)
			(void)cw_make_due_partitions(enforcer);
		break;
	case CW_PHASE_OWNERS_SHRINK:
		take_targets(progress, phase);
		break;
	case CW_PHASE_SHARERS_MOVE:
		take_targets(progress, phase);
		if (change->pools_changed)
			follow_pools(progress);
		break;
	case CW_PHASE_OWNERS_GROW:
		if (progress->result == 0)
			progress->result =
				check_cleared(enforcer, &change->claimed, progress->error);
		take_targets(progress, phase);
		break;
	case CW_PHASE_END:
		if (change->pools_changed)
			narrow_allowed(enforcer);
		if (change->pools_changed || progress->owners_changed)
			cw_publish_owners(enforcer, change->defers_meters);
		break;
	}
}

int cw_apply_in_order(struct cw_progress *progress)
{
	if (progress->awaited)
		take_awaited(progress);
	while (progress->next <= CW_PHASE_END) {
		if (progress->awaited || progress->enforcer->is_releasing)
			return -EINPROGRESS;
		take_phase(progress, progress->next++);
	}
	return progress->result;
}
