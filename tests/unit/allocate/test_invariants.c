/*
 * What must hold after any sequence of requests, refusals by the kernel, hotplugs and restarts.
 * SEED in the environment picks one sequence.
 */
#include <string.h>

#include "support/random_machine.h"
#include "support/random_node.h"
#include "support/scenario.h"

#define SEEDS 300
#define STEPS 80

#define check(condition)                                                                           \
	do {                                                                                       \
		if (!(condition))                                                                  \
			fail_msg("%s", #condition);                                                \
	} while (0)

struct run {
	struct node node;
	unsigned int seed;
	char *log; /* of the sequence under way */
	size_t log_size;
};

static const char *pod_of(const struct node_container *container)
{
	return container->info.identity.pod_uid;
}

static int demand_of(const struct node_container *container)
{
	const struct cw_container_info *info = &container->info;

	return info->demand.cpu_milli % 1000 ? 0 : (int)(info->demand.cpu_milli / 1000);
}

static const struct cw_assignment *end_of(const struct node_assignments *list)
{
	return list->entries + list->count;
}

static struct cw_cpuset cpus_in(const struct node_assignments *list, const char *pod_uid,
				const char *name)
{
	struct cw_cpuset cpus = { 0 };

	for (const struct cw_assignment *each = list->entries; each < end_of(list); each++)
		if (strcmp(each->pod_uid, pod_uid) == 0 &&
		    (!name || strcmp(each->container, name) == 0))
			cpus = cw_cpuset_or(&cpus, &each->cpus);
	return cpus;
}

static void check_same(const struct node_assignments *list, const struct cw_assignment *entries,
		       size_t count)
{
	check(list->count == count);
	for (const struct cw_assignment *each = list->entries; each < end_of(list); each++) {
		check(strcmp(each->pod_uid, entries->pod_uid) == 0);
		check(strcmp(each->container, entries->container) == 0);
		check(cw_cpuset_equal(&each->cpus, &entries->cpus));
		check(cw_cpuset_equal(&each->promised, &entries->promised));
		entries++;
	}
}

static void check_copies(const struct node *node)
{
	const struct cw_allocation *allocation = NULL;
	size_t count;
	const struct cw_assignment *entries = cw_ledger_assignments(node->ledger, &count);

	check_same(&node->now.saved, entries, count);
	check(cw_pools_equal(&node->now.pools, cw_allocator_pools(node->allocator)));
	for (int slot = 0; slot < NODE_SLOTS; slot++) {
		const struct node_container *container = &node->now.containers[slot];
		const struct cw_allocation *found;

		if (!container->cgroup_id)
			continue;
		found = cw_allocator_find(node->allocator, container->cgroup_id);
		check(found && cw_target_equal(&found->target, &container->target) &&
		      found->info.demand.cpu_milli == container->info.demand.cpu_milli);
		allocation = cw_allocator_next(node->allocator, allocation);
		check(allocation);
	}
	check(!cw_allocator_next(node->allocator, allocation));
}

static void check_target(const struct node *node, const struct node_container *container)
{
	const struct cw_target *target = &container->target;
	const struct cw_pools *pools = &node->now.pools;
	struct cw_cpuset common = cw_cpuset_or(&pools->shared, &pools->reserved);
	struct cw_cpuset cpus = cw_target_cpus(target, pools);
	struct cw_cpuset promised =
		cpus_in(&node->now.saved, pod_of(container), container->info.identity.name);

	promised = cw_cpuset_and(&promised, &pools->online);
	check(cw_cpuset_equal(&target->owned, &promised));
	check(!cw_cpuset_overlaps(&target->owned, &common));
	check(cw_cpuset_is_subset(&cpus, &node->topology.online));
	check(cw_target_is_owner(target) == (target->quota == CW_QUOTA_LIFT));
	check(cw_target_is_owner(target) != target->uses_shared);
	/* With every reserved CPU offline there may be nowhere to go, and nothing is written. */
	check(!cw_cpuset_is_empty(&cpus) || !cw_cpuset_overlaps(&common, &pools->online));

	for (const struct node_container *other = node->now.containers; other < container;
	     other++) {
		struct cw_cpuset theirs = cw_target_cpus(&other->target, pools);

		if (cw_cpuset_overlaps(&cpus, &theirs) &&
		    (cw_target_is_owner(target) || cw_target_is_owner(&other->target)))
			check(strcmp(pod_of(container), pod_of(other)) == 0 &&
			      other->info.kind == CW_CONTAINER_INIT);
	}
}

/*
 * One reserved CPU must stay free. If the containers that ask for CPUs run on all of them, one of
 * those containers has to move. An unplaced container runs on the reserved CPUs that nobody owns.
 */
static bool may_have_last_reserved(const struct node *node, const struct cw_cpuset *cpus)
{
	struct cw_cpuset left = cw_cpuset_and(&node->config.reserved_cpus, &node->topology.online);

	if (!cw_cpuset_overlaps(&left, cpus))
		return false;
	for (int slot = 0; slot < NODE_SLOTS; slot++) {
		const struct node_container *each = &node->before.containers[slot];

		if (each->cgroup_id && cw_container_may_own(&each->info) && demand_of(each) &&
		    !cw_target_is_owner(&each->target))
			return true;
		left = cw_cpuset_minus(&left, &each->target.owned);
	}
	return cw_cpuset_is_empty(&left);
}

static bool may_move(const struct node *node, const struct node_container *container,
		     const struct cw_cpuset *kept)
{
	const struct node_step *step = &node->step;
	bool is_of_pod = step->pod_uid && strcmp(step->pod_uid, pod_of(container)) == 0;

	if (step->type == CW_REQUEST_RESIZE || step->type == CW_REQUEST_BATCH)
		return container == step->subject && !step->is_refused && !step->is_undone;
	if (step->type == CW_REQUEST_INIT_DONE)
		return is_of_pod && container->info.kind == CW_CONTAINER_INIT;
	if (step->type == CW_REQUEST_POD_ENDED)
		return is_of_pod;
	/* A cpuset of the wrong size is not recognised. */
	return step->is_checkpoint_lost && (cw_cpuset_count(kept) != demand_of(container) ||
					    may_have_last_reserved(node, kept));
}

/* An owner keeps all of its CPUs that are online, and gains only what it lacks. */
static void check_continuity(const struct node *node, int slot)
{
	const struct node_container *container = &node->now.containers[slot];
	const struct cw_cpuset *old = &node->before.containers[slot].target.owned;
	const struct cw_cpuset *owned = &container->target.owned;
	struct cw_cpuset kept = cw_cpuset_and(old, &node->topology.online);
	const char *name = container->info.identity.name;
	struct cw_cpuset had = cpus_in(&node->before.saved, pod_of(container), name);
	struct cw_cpuset has = cpus_in(&node->now.saved, pod_of(container), name);

	if (cw_cpuset_is_empty(old) || may_move(node, container, &kept))
		return;
	/* A cpuset that is found with an offline CPU in it is not adopted either. */
	if (node->step.is_checkpoint_lost && !cw_cpuset_equal(&kept, old))
		return;
	check(cw_cpuset_is_subset(&kept, owned));
	check(cw_cpuset_is_subset(&has, &had) || cw_cpuset_count(&has) == demand_of(container));
}

/* No pod gains a CPU unless the kernel is to clear it, or it was found there. */
static void check_gains(const struct node *node)
{
	const struct node_step *step = &node->step;
	const struct node_assignments none = { 0 }, *now = &node->now.saved;
	const struct node_assignments *before =
		step->is_checkpoint_lost ? &none : &node->before.saved;

	for (const struct cw_assignment *each = now->entries; each < end_of(now); each++) {
		struct cw_cpuset had = cpus_in(before, each->pod_uid, NULL), gained;

		had = cw_cpuset_or(&had, &step->adopted);
		gained = cw_cpuset_minus(&each->cpus, &had);
		check(cw_cpuset_is_subset(&gained, &step->claimed));
		check(cw_cpuset_is_empty(&gained) || !(step->is_refused || step->is_undone));
	}
	if (step->is_undone)
		return;
	check(!cw_cpuset_overlaps(&step->claimed, &node->now.pools.shared));
	if (step->type == CW_REQUEST_START || step->type == CW_REQUEST_ARRIVE)
		check(cw_cpuset_is_subset(&step->subject->target.owned, &step->claimed));
}

static void check_step(const struct node *node)
{
	const struct node_step *step = &node->step;

	check_copies(node);
	check_gains(node);
	for (int slot = 0; slot < NODE_SLOTS; slot++) {
		if (!node->now.containers[slot].cgroup_id)
			continue;
		check_target(node, &node->now.containers[slot]);
		check_continuity(node, slot);
	}
	/* The other requests tell of something that stays true. */
	if ((step->is_refused || step->is_undone) &&
	    (step->subject || step->type == CW_REQUEST_RETRY)) {
		check_same(&node->before.saved, node->now.saved.entries, node->now.saved.count);
		check(cw_pools_equal(&node->before.pools, &node->now.pools));
	}
}

static void exercise(struct run *run, unsigned int *events)
{
	struct node *node = &run->node;
	struct cw_cpuset exclusive;

	*node = (struct node){ .check = check_step };
	node->events = events;
	node->log = open_memstream(&run->log, &run->log_size);
	assert_non_null(node->log);
	random_seed(run->seed);
	node_boot(node);
	for (int step = 0; step < STEPS; step++)
		node_take_step(node);

	node_end_all_pods(node);
	exclusive = cw_pools_exclusive(&node->now.pools);
	check(node->now.saved.count == 0 && cw_cpuset_is_empty(&exclusive));
	node_clear(node);
	fclose(CW_TAKE_PTR(node->log));
	cw_free(&run->log);
}

static void hold_on_random_nodes(void **state)
{
	unsigned int events[NODE_EVENT_COUNT] = { 0 };
	const char *chosen = getenv("SEED");
	struct run *run = *state;

	if (chosen) {
		run->seed = strtoul(chosen, NULL, 10);
		exercise(run, events);
		return;
	}
	for (run->seed = 0; run->seed < SEEDS; run->seed++)
		exercise(run, events);
	for (int event = 0; event < NODE_EVENT_COUNT; event++)
		if (event != CW_REQUEST_FOLLOW && events[event] < SEEDS / 10)
			fail_msg("%s occurred only %u times", node_event_name(event),
				 events[event]);
}

/* Only a failure leaves the log open. */
static int print_steps(void **state)
{
	struct run *run = *state;

	if (run->node.log && fclose(run->node.log) == 0)
		fprintf(stderr, "%s\nSEED=%u repeats these steps\n", run->log, run->seed);
	cw_free(&run->log);
	node_clear(&run->node);
	return 0;
}

int main(void)
{
	static struct run run;
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate_setup_teardown(hold_on_random_nodes, NULL, print_steps,
							 &run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
