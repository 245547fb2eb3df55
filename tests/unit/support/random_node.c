#include "support/random_node.h"

#include "support/random_machine.h"
#include "support/scenario.h"

const char *node_event_name(int event)
{
	static const char *const names[NODE_EVENT_COUNT] = {
		[CW_REQUEST_ADMIT] = "admit",
		[CW_REQUEST_START] = "start",
		[CW_REQUEST_ARRIVE] = "arrive",
		[CW_REQUEST_RESIZE] = "resize",
		[CW_REQUEST_BATCH] = "batch",
		[CW_REQUEST_STOP] = "stop",
		[CW_REQUEST_POD_FOUND] = "found",
		[CW_REQUEST_INIT_DONE] = "init-done",
		[CW_REQUEST_POD_ENDED] = "ended",
		[CW_REQUEST_FOLLOW] = "follow",
		[CW_REQUEST_HOTPLUG] = "hotplug",
		[CW_REQUEST_CONFIGURE] = "configure",
		[CW_REQUEST_SYNCED] = "synced",
		[CW_REQUEST_RETRY] = "retry",
		[NODE_RESTART] = "restart",
		[NODE_LOST_CHECKPOINT] = "lost-checkpoint",
		[NODE_NO_TOPOLOGY] = "no-topology",
		[NODE_REFUSAL] = "refusal",
		[NODE_UNDO] = "undo",
		[NODE_ADOPTION] = "adoption",
		[NODE_SHORTAGE] = "shortage",
	};

	return names[event];
}

static void note(struct node *node, int event)
{
	node->events[event]++;
	fprintf(node->log, " %s", node_event_name(event));
}

/* The enforcer knows only what it is told. */
static void enforce(struct node *node, const struct cw_decision *decision)
{
	const struct cw_change *change = &decision->change;

	if (!decision->has_change)
		return;
	if (change->pools_changed)
		node->now.pools = change->pools;
	for (size_t i = 0; i < change->count; i++)
		for (int slot = 0; slot < NODE_SLOTS; slot++)
			if (node->now.containers[slot].cgroup_id == change->targets[i]->cgroup_id)
				node->now.containers[slot].target = *change->targets[i];
}

static void record(struct node *node, const struct cw_decision *decision)
{
	struct node_assignments *saved = &node->now.saved;
	const struct cw_assignment *entries;

	for (size_t i = 0; i < decision->incident_count; i++)
		if (decision->incidents[i].kind == CW_KIND_SHORT)
			note(node, NODE_SHORTAGE);
	for (size_t i = 0; i < decision->adopted_count; i++) {
		node->step.adopted =
			cw_cpuset_or(&node->step.adopted, &decision->adopted[i]->target.owned);
		note(node, NODE_ADOPTION);
	}
	if (!decision->ledger_changed)
		return;
	entries = cw_ledger_assignments(node->ledger, &saved->count);
	assert_true(saved->count <= CW_ARRAY_SIZE(saved->entries));
	for (size_t i = 0; i < saved->count; i++) {
		saved->entries[i] = entries[i];
		fprintf(node->log, " [%s/%s=%s]", entries[i].pod_uid, entries[i].container,
			CW_CPULIST(&entries[i].cpus));
	}
}

/* As cw_daemon_commit(), on a kernel that now and then refuses. Returns whether it went through. */
static bool commit(struct node *node, const struct cw_request *request)
{
	const struct cw_container_info *info = request->container;
	struct node_step *step = &node->step;
	struct cw_answer answer = { 0 };
	struct cw_decision decision;

	fputc('\n', node->log);
	note(node, request->type);
	if (info)
		fprintf(node->log, " %s/%s=%dm #%d", info->identity.pod_uid, info->identity.name,
			(int)info->demand.cpu_milli, (int)request->cgroup_id);
	else if (request->cgroup_id)
		fprintf(node->log, " #%d", (int)request->cgroup_id);
	else
		fprintf(node->log, " %s",
			request->online ? CW_CPULIST(request->online) : request->config ? CW_CPULIST(&request->config->reserved_cpus) : request->pod_uid ?: "");

	step->type = request->type;
	step->pod_uid = request->pod_uid;
	step->is_refused = cw_allocator_handle(node->allocator, request, &answer, &decision) < 0;
	step->claimed = decision.change.claimed;
	enforce(node, &decision);
	if (step->is_refused)
		note(node, NODE_REFUSAL);
	step->is_undone = decision.change.can_be_undone && !random_below(5);
	if (step->is_undone) {
		note(node, NODE_UNDO);
		cw_allocator_undo(node->allocator, request, -EBUSY, &answer, &decision);
		enforce(node, &decision);
	}
	record(node, &decision);
	return !step->is_refused && !step->is_undone;
}

static void finish_step(struct node *node)
{
	node->check(node);
	node->before = node->now;
	node->step = (struct node_step){ 0 };
}

static void tell(struct node *node, const struct cw_request *request)
{
	(void)commit(node, request);
	finish_step(node);
}

static int64_t random_amount(const struct node *node)
{
	int most = random_below(4) ? 4 : cw_cpuset_count(&node->machine.online);

	return random_below(8) ? 1000 * (1 + random_below(most)) : 500 + 200 * random_below(2);
}

static void ask(struct node *node, struct node_container *container, enum cw_request_type type)
{
	struct cw_container_info info = container->info;
	struct cw_request request = { .type = type, .container = &info };
	bool succeeded;

	/* The amount of one that is ineligible is of no account, and is not kept. */
	if (type != CW_REQUEST_START && !info.ineligible &&
	    (type == CW_REQUEST_RESIZE || !random_below(3)))
		info.demand.cpu_milli = random_amount(node);
	if (cw_request_has_cgroup(&request)) {
		container->cgroup_id = container->cgroup_id ?: ++node->last_id;
		request.cgroup_id = container->cgroup_id;
	}
	node->step.subject = container;
	succeeded = commit(node, &request);
	if (succeeded || type == CW_REQUEST_ARRIVE)
		container->info = info;
	container->is_admitted |= succeeded;
	finish_step(node);
}

static void stop(struct node *node, struct node_container *container)
{
	const struct cw_request request = { CW_REQUEST_STOP, .cgroup_id = container->cgroup_id };

	*container = (struct node_container){ .info = container->info };
	if (request.cgroup_id)
		tell(node, &request);
}

static void make_pod(struct node *node, struct node_container *pod)
{
	uint64_t uid = ++node->last_id;
	enum cw_qos qos = random_below(4) ? CW_QOS_GUARANTEED : random_below(2);

	for (int i = 0; i < NODE_POD_SIZE; i++) {
		struct cw_container_info *info = &pod[i].info;

		*info = (struct cw_container_info){ .qos = qos, .identity.name[0] = "iab"[i] };
		snprintf(info->identity.pod_uid, CW_NAME_SIZE, "%s%d", cw_qos_name(qos), (int)uid);
		info->kind = i == 0 ? CW_CONTAINER_INIT : CW_CONTAINER_APP;
		info->demand.cpu_milli = random_amount(node);
		info->created = random_below(10);
		info->ineligible = !random_below(12);
		info->may_use_reserved = !random_below(6);
	}
}

/* The end of a pod's first `count` containers may be told before or after they stop. */
static void finish(struct node *node, struct node_container *pod, int count,
		   enum cw_request_type type)
{
	for (int i = 0; i < count; i++)
		if (random_below(3))
			stop(node, &pod[i]);
	tell(node, &(struct cw_request){ type, .pod_uid = pod->info.identity.pod_uid });
	for (int i = 0; i < count; i++)
		stop(node, &pod[i]);
	if (type == CW_REQUEST_POD_ENDED)
		make_pod(node, pod);
}

static void hotplug(struct node *node)
{
	struct cw_request request = { CW_REQUEST_HOTPLUG, .online = &node->topology.online };

	node->topology.online = random_cpus(&node->machine.online, 100 - 15 * random_below(3));
	cw_cpuset_add(&node->topology.online, 0);
	if (random_below(6))
		request.topology = &node->topology;
	else
		note(node, NODE_NO_TOPOLOGY);
	tell(node, &request);
}

static void configure(struct node *node)
{
	struct cw_policy_config config = node->config;

	config.reserved_cpus = random_cpus(&node->machine.online, 15);
	config.strict_cpu_reservation = random_below(2);
	config.topology_policy = random_below(4);
	if (cw_cpuset_is_empty(&config.reserved_cpus))
		return;
	/* An undo takes back only the grants that followed. */
	(void)commit(node, &(struct cw_request){ CW_REQUEST_CONFIGURE, .config = &config });
	if (!node->step.is_refused)
		node->config = config;
	finish_step(node);
}

static void restore(struct node *node)
{
	struct cw_error error;

	for (size_t i = 0; i < node->now.saved.count; i++) {
		struct cw_assignment assignment = node->now.saved.entries[i];

		if (cw_ledger_trim(node->ledger, &assignment) &&
		    cw_ledger_keep(node->ledger, &assignment, &error) < 0)
			fail_msg("%s", error.message);
	}
}

/* The new enforcer knows nothing, but each cgroup still has the CPUs that the old one gave it. */
static void announce(struct node *node, struct node_container *container)
{
	struct cw_request request = {
		.type = container->cgroup_id ? CW_REQUEST_ARRIVE : CW_REQUEST_POD_FOUND,
		.container = container->cgroup_id ? &container->info : NULL,
		.pod_uid = container->info.identity.pod_uid,
		.cgroup_id = container->cgroup_id,
		.found_cpus = cw_target_cpus(&container->target, &node->before.pools),
	};

	container->target = (struct cw_target){ 0 };
	assert_true(commit(node, &request));
}

static void restart(struct node *node)
{
	CW_AUTO(cw_ledger_free) struct cw_ledger *ledger = NULL;
	struct cw_error error;

	/* An agent does not start with every reserved CPU offline. */
	assert_int_equal(cw_ledger_new(&node->machine, &node->config, &ledger, &error), 0);
	if (cw_ledger_set_topology(ledger, &node->topology, &error) < 0)
		return;
	node_clear(node);
	node->ledger = CW_TAKE_PTR(ledger);
	node->now.pools = (struct cw_pools){ 0 };
	node->step.is_checkpoint_lost = !random_below(3);
	fputc('\n', node->log);
	note(node, node->step.is_checkpoint_lost ? NODE_LOST_CHECKPOINT : NODE_RESTART);
	if (!node->step.is_checkpoint_lost)
		restore(node);
	assert_int_equal(cw_allocator_new(node->ledger, CW_ROLE_ALLOCATE, &node->allocator), 0);
	for (int slot = 0; slot < NODE_SLOTS; slot++)
		announce(node, &node->now.containers[slot]);
	tell(node, &(struct cw_request){ .type = CW_REQUEST_SYNCED });
}

static int fail_at_times(CW_UNUSED void *node, struct cw_error *error)
{
	return random_below(5) ? 0 : cw_fail(error, -EIO, "refused");
}

static int track(void *node, struct cw_batch_item *item, CW_UNUSED struct cw_error *error)
{
	item->cgroup_id = ((struct node *)node)->step.subject->cgroup_id;
	return 0;
}

static int apply(void *context, CW_UNUSED const struct cw_batch *batch,
		 const struct cw_decision *decision, struct cw_error *error)
{
	struct node *node = context;

	node->step.claimed = decision->change.claimed;
	enforce(node, decision);
	return fail_at_times(node, error);
}

/* As `run` does, which may fail before the kernel has the change or after. */
static void resize_in_batch(struct node *node, struct node_container *container)
{
	const struct cw_enforcement enforcement = { track, apply, node };
	struct cw_container_info info = container->info;
	struct cw_batch_item item = { CW_ACTION_RESIZE, &info, .has_cgroup = true };
	struct cw_batch batch = { &item, 1, .steps = { fail_at_times, .complete = fail_at_times } };
	struct cw_decision decision;

	if (info.ineligible)
		return;
	info.demand.cpu_milli = random_amount(node);
	fputc('\n', node->log);
	note(node, CW_REQUEST_BATCH);
	node->step = (struct node_step){ CW_REQUEST_BATCH, .subject = container };
	node->step.is_refused = cw_allocator_transact(node->allocator, &batch, &enforcement,
						      &(struct cw_answer){ 0 }, &decision) < 0;
	if (!node->step.is_refused)
		container->info = info;
	record(node, &decision);
	finish_step(node);
}

static void act(struct node *node, struct node_container *container)
{
	int choice = random_below(4);

	if (container->cgroup_id && choice == 0)
		stop(node, container);
	else if (container->is_admitted || container->cgroup_id)
		ask(node, container, choice == 1 ? CW_REQUEST_RESIZE : CW_REQUEST_START);
	else
		ask(node, container, choice < 2 ? CW_REQUEST_ADMIT : CW_REQUEST_ARRIVE);
}

void node_take_step(struct node *node)
{
	int slot = random_below(NODE_SLOTS), choice = random_below(25);
	struct node_container *pod = &node->now.containers[slot - slot % NODE_POD_SIZE];

	if (choice == 0)
		restart(node);
	else if (choice == 24)
		configure(node);
	else if (choice == 1)
		tell(node,
		     &(struct cw_request){ CW_REQUEST_RETRY,
					   .cgroup_id = node->now.containers[slot].cgroup_id });
	else if (choice == 2)
		finish(node, pod, 1, CW_REQUEST_INIT_DONE);
	else if (choice < 5)
		finish(node, pod, NODE_POD_SIZE, CW_REQUEST_POD_ENDED);
	else if (choice < 7)
		hotplug(node);
	else if (choice < 9 && node->now.containers[slot].cgroup_id &&
		 node->now.containers[slot].info.kind != CW_CONTAINER_INIT)
		resize_in_batch(node, &node->now.containers[slot]);
	else
		act(node, &node->now.containers[slot]);
}

void node_end_all_pods(struct node *node)
{
	for (int slot = 0; slot < NODE_SLOTS; slot += NODE_POD_SIZE)
		finish(node, &node->now.containers[slot], NODE_POD_SIZE, CW_REQUEST_POD_ENDED);
}

void node_boot(struct node *node)
{
	do {
		random_machine(&node->machine, 4, false);
		node->config = (struct cw_policy_config){ .cpu_policy = CW_CPU_POLICY_STATIC };
		node->config.full_pcpus_only = !random_below(5);
		node->config.strict_cpu_reservation = random_below(2);
		node->config.reserved_cpus = random_cpus(&node->machine.online, 10);
		node->config.reserved_milli = 1000;
		node->config.topology_policy = random_below(4);
		node->config.topology_scope = random_below(2);
	} while (cw_ledger_new(&node->machine, &node->config, &node->ledger,
			       &(struct cw_error){ "" }) < 0);
	node->topology = node->machine;
	fprintf(node->log, "CPUs %s", CW_CPULIST(&node->machine.online));
	for (int slot = 0; slot < NODE_SLOTS; slot += NODE_POD_SIZE)
		make_pod(node, &node->now.containers[slot]);
	restart(node);
}

void node_clear(struct node *node)
{
	cw_allocator_free(&node->allocator);
	cw_ledger_free(&node->ledger);
}
