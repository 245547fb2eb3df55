#include "allocate/bindings.h"

#include <string.h>
#include <sys/param.h>

#include "allocate/assignments.h"

struct cw_binding {
	TAILQ_ENTRY(cw_binding) link;
	struct cw_identity identity;
	uint64_t nodes;
	struct cw_memory need;
	bool is_pods; /* `need` is that of its whole pod */
	bool is_managers;
	struct cw_error no_room; /* empty if there is room */
};

static bool holds(const struct cw_binding *binding)
{
	return !binding->is_managers && !*binding->no_room.message;
}

static int wish_of(const struct cw_allocator *allocator, const struct cw_container_info *info)
{
	int value = info->demand.tuning.values[CW_TUNABLE_MEMS];

	if (value && value != CW_TUNING_MALFORMED && !info->may_not_tune)
		return value;
	return allocator->machine.binds_memory ? CW_TUNING_ENABLE : CW_TUNING_DISABLE;
}

bool cw_wants_binding(const struct cw_allocator *allocator, const struct cw_container_info *info)
{
	return wish_of(allocator, info) != CW_TUNING_DISABLE;
}

static const char *why_never(const struct cw_allocator *allocator,
			     const struct cw_container_info *info)
{
	const struct cw_machine *machine = &allocator->machine;

	if (!machine->memory_nodes)
		return "this kernel has no NUMA nodes, or has one above 63";
	if (wish_of(allocator, info) == CW_TUNING_LIST &&
	    (info->demand.tuning.nodes & ~machine->memory_nodes))
		return "it names a NUMA node that has no memory, or does not exist";
	if (machine->kubelet_binds_memory && !info->runs_on_host)
		return "kubelet's Memory Manager chooses its memory nodes";
	return NULL;
}

static uint64_t nodes_for(const struct cw_allocator *allocator,
			  const struct cw_container_info *info, const struct cw_cpuset *cpus)
{
	if (wish_of(allocator, info) == CW_TUNING_LIST)
		return info->demand.tuning.nodes;
	return cw_local_nodes(cw_ledger_topology(allocator->ledger), cpus,
			      allocator->machine.memory_nodes);
}

/* Returns 0 if the container is not to be bound. */
static uint64_t nodes_wanted(const struct cw_allocator *allocator,
			     const struct cw_container_info *info)
{
	const struct cw_assignment *assignment;

	if (!cw_wants_binding(allocator, info) || why_never(allocator, info))
		return 0;
	assignment = cw_assignment_of(allocator, info);
	return assignment ? nodes_for(allocator, info, &assignment->cpus) : 0;
}

static struct cw_binding *find(const struct cw_allocator *allocator,
			       const struct cw_container_info *info)
{
	struct cw_binding *binding;

	TAILQ_FOREACH(binding, &allocator->bindings, link)
		if (cw_identity_is_same_owner(&binding->identity, &info->identity))
			return binding;
	return NULL;
}

static bool is_in_force(const struct cw_allocator *allocator, const struct cw_binding *binding)
{
	return holds(binding) && cw_assignment_named(allocator, &binding->identity);
}

static bool is_same_pod(const struct cw_binding *binding, const struct cw_identity *identity)
{
	return binding->is_pods && strcmp(binding->identity.pod_uid, identity->pod_uid) == 0;
}

static bool repeats_its_pod(const struct cw_allocator *allocator, const struct cw_binding *binding)
{
	for (const struct cw_binding *other = TAILQ_NEXT(binding, link); other;
	     other = TAILQ_NEXT(other, link))
		if (is_same_pod(other, &binding->identity) && other->nodes == binding->nodes &&
		    is_in_force(allocator, other))
			return true;
	return false;
}

/* A workload that is bound to several nodes is assumed to need an equal part of each. */
static uint64_t promised_to_others(const struct cw_room *room, uint64_t nodes,
				   enum cw_page_kind kind)
{
	const struct cw_identity *own = &room->info->identity;
	const struct cw_binding *other;
	uint64_t sum = 0;

	TAILQ_FOREACH(other, &room->allocator->bindings, link)
		if (!cw_identity_is_same_owner(&other->identity, own) && !is_same_pod(other, own) &&
		    is_in_force(room->allocator, other) && !repeats_its_pod(room->allocator, other))
			sum += other->need.bytes[kind] /
			       (uint64_t)__builtin_popcountll(other->nodes) *
			       (uint64_t)__builtin_popcountll(other->nodes & nodes);
	return sum;
}

/* Room was found for the whole pod, and another of its containers may have begun to use it. */
static bool has_mate_on(const struct cw_room *room, uint64_t nodes)
{
	const struct cw_identity *own = &room->info->identity;
	const struct cw_binding *other;

	TAILQ_FOREACH(other, &room->allocator->bindings, link)
		if (is_same_pod(other, own) && !cw_identity_is_same_owner(&other->identity, own) &&
		    !(other->nodes & ~nodes) && is_in_force(room->allocator, other))
			return true;
	return false;
}

static int check_nodes(const struct cw_room *room, uint64_t nodes, struct cw_error *error)
{
	static const char *const kinds[CW_PAGE_KINDS] = { "memory", "huge pages of 2 MiB",
							  "huge pages of 1 GiB", "huge pages" };
	const struct cw_memory total = cw_memory_on(&room->facts.total, nodes),
			       used = cw_memory_on(&room->facts.used, nodes);
	const struct cw_memory available = cw_memory_on(&room->facts.available, nodes);
	const struct cw_cpuset list = cw_cpuset_of_word(nodes);

	for (enum cw_page_kind kind = 0; kind < CW_PAGE_KINDS; kind++) {
		uint64_t unpromised = total.bytes[kind] -
				      MIN(total.bytes[kind], promised_to_others(room, nodes, kind));
		uint64_t left = MIN(unpromised, available.bytes[kind] + used.bytes[kind]);

		if (room->need.bytes[kind] > left && !has_mate_on(room, nodes))
			return cw_fail(
				error, -ENOSPC,
				"it needs %s of %s, and there is room for %s on NUMA node%s %.200s",
				CW_BYTES(room->need.bytes[kind]), kinds[kind], CW_BYTES(left),
				cw_cpuset_count(&list) > 1 ? "s" : "", CW_CPULIST(&list));
	}
	return 0;
}

bool cw_room_measure(const struct cw_allocator *allocator, const struct cw_container_info *info,
		     struct cw_room *room)
{
	const struct cw_machine *machine = &allocator->machine;
	struct cw_memory used;

	if (!cw_wants_binding(allocator, info) || why_never(allocator, info))
		return false;
	*room = (struct cw_room){ allocator, .info = info };
	machine->read_memory(machine->context, info, &room->facts);
	used = cw_memory_on(&room->facts.used, CW_ALL_NODES);
	for (enum cw_page_kind kind = 0; kind < CW_PAGE_KINDS; kind++)
		room->need.bytes[kind] = MAX(used.bytes[kind], room->facts.limit.bytes[kind]
								       ?: info->memory.bytes[kind]);
	/* The nodes in a pod's bundle may have been set by the agent itself, through NRI. */
	return !info->manager_binds_memory || (room->facts.is_bound && !info->is_pin);
}

struct cw_cpuset cw_room_best_cpus(const struct cw_room *room)
{
	const struct cw_topology *topology = cw_ledger_topology(room->allocator->ledger);
	bool is_named = wish_of(room->allocator, room->info) == CW_TUNING_LIST;
	struct cw_cpuset best = { 0 };

	for (int node = 0; node < CW_MAX_NODES; node++) {
		struct cw_cpuset cpus = cw_topology_cpus_of_node(topology, node);

		if (!cw_cpuset_is_empty(&cpus) &&
		    (is_named ? (room->info->demand.tuning.nodes & CW_NODE_BIT(node)) != 0
			      : cw_room_check(room, &cpus, &(struct cw_error){ "" }) == 0))
			best = cw_cpuset_or(&best, &cpus);
	}
	return best;
}

int cw_room_check(const struct cw_room *room, const struct cw_cpuset *cpus, struct cw_error *error)
{
	return room->facts.is_bound
		       ? 0
		       : check_nodes(room, nodes_for(room->allocator, room->info, cpus), error);
}

static void drop(struct cw_allocator *allocator, struct cw_binding *binding)
{
	TAILQ_REMOVE(&allocator->bindings, binding, link);
	free(binding);
}

/* Memory that is already bound stays bound without a new check, unless it is to lose a node. */
static void decide(struct cw_allocator *allocator, const struct cw_container_info *info,
		   struct cw_binding *binding, uint64_t nodes)
{
	bool had_room = binding->nodes && holds(binding),
	     gains = had_room && !(binding->nodes & ~nodes);
	struct cw_room room;

	binding->is_managers = !cw_room_measure(allocator, info, &room);
	binding->no_room = (struct cw_error){ "" };
	if (!binding->is_managers && !gains && (had_room || !room.facts.is_bound))
		(void)check_nodes(&room, nodes, &binding->no_room);
	binding->nodes = nodes;
	binding->need = room.need;
}

void cw_binding_update(struct cw_allocator *allocator, const struct cw_container_info *info)
{
	struct cw_binding *binding = find(allocator, info);
	uint64_t nodes = nodes_wanted(allocator, info);

	if (binding && !nodes)
		drop(allocator, binding);
	if (!nodes || (binding && binding->nodes == nodes &&
		       (!info->is_pin || binding->is_managers == info->manager_binds_memory)))
		return;
	cw_tailq_foreach_safe(other, &allocator->bindings, link)
		if (other != binding && !cw_assignment_named(allocator, &other->identity))
			drop(allocator, other);
	if (!binding && (binding = calloc(1, sizeof(*binding)))) {
		binding->identity = info->identity;
		binding->is_pods = !info->runs_on_host;
		TAILQ_INSERT_TAIL(&allocator->bindings, binding, link);
	}
	if (binding)
		decide(allocator, info, binding, nodes);
}

void cw_binding_forget_refusal(struct cw_allocator *allocator, const struct cw_container_info *info)
{
	struct cw_binding *binding = find(allocator, info);

	if (binding && (!holds(binding) || !cw_assignment_of(allocator, info)))
		drop(allocator, binding);
}

uint64_t cw_bound_nodes(const struct cw_allocator *allocator, const struct cw_container_info *info)
{
	const struct cw_binding *binding = find(allocator, info);

	return binding && holds(binding) && cw_wants_binding(allocator, info) ? binding->nodes : 0;
}

const char *cw_why_not_bound(const struct cw_allocator *allocator,
			     const struct cw_container_info *info)
{
	const struct cw_binding *binding = find(allocator, info);

	if (!binding || holds(binding))
		return why_never(allocator, info);
	return binding->is_managers ? CW_MANAGERS_MEMS : binding->no_room.message;
}

bool cw_binding_lacks_room(const struct cw_allocator *allocator,
			   const struct cw_container_info *info)
{
	const struct cw_binding *binding = find(allocator, info);

	return binding && *binding->no_room.message;
}

void cw_bindings_clear(struct cw_allocator *allocator)
{
	cw_tailq_foreach_safe(binding, &allocator->bindings, link)
		drop(allocator, binding);
}
