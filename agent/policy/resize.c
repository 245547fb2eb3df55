#include "policy/draft.h"
#include "policy/selection.h"

static int check_request(const struct cw_draft *draft, const struct cw_container_spec *container,
			 struct cw_error *error)
{
	const struct cw_assignment *entry = cw_draft_find(draft, container->name);
	int demand = cw_draft_demand(draft, container);

	if (!entry && (demand == 0 || container->kind == CW_CONTAINER_INIT))
		return 0;
	if (!entry)
		return cw_fail(error, -EINVAL,
			       "container %.100s shares CPUs and cannot change to %d exclusive in "
			       "place: ask for a fractional amount, or recreate it",
			       CW_PRINTABLE(container->name), demand);
	if (demand == 0)
		return cw_fail(
			error, -EINVAL,
			"container %.100s has exclusive CPUs (%d) and cannot change to shared "
			"ones (%lldm, %s) in place: ask for whole CPUs, or recreate it",
			CW_PRINTABLE(container->name), cw_cpuset_count(&entry->cpus),
			(long long)container->cpu_milli, cw_qos_name(draft->pod->qos));
	if (demand < cw_cpuset_count(&entry->promised))
		return cw_fail(
			error, -EINVAL,
			"container %.100s cannot go down to %d, as it keeps the CPUs promised "
			"at its admission (%.200s): ask for at least %d, or recreate it",
			CW_PRINTABLE(container->name), demand, CW_CPULIST(&entry->promised),
			cw_cpuset_count(&entry->promised));
	return 0;
}

/* How many CPUs a container is to gain; negative if it is to lose some. */
static int growth(const struct cw_draft *draft, const struct cw_container_spec *container)
{
	const struct cw_assignment *entry = cw_draft_find(draft, container->name);

	return entry ? cw_draft_demand(draft, container) - cw_cpuset_count(&entry->cpus) : 0;
}

/* Giving CPUs back never worsens alignment, so the topology policy cannot refuse a shrink. */
static int shrink(struct cw_draft *draft, const struct cw_container_spec *container,
		  struct cw_refusal *refusal)
{
	struct cw_assignment *entry = cw_draft_find(draft, container->name);
	struct cw_selection selection = {
		.container = container->name,
		.count = cw_draft_demand(draft, container),
		.kept = entry->promised,
		.pool = cw_cpuset_minus(&entry->cpus, &entry->promised),
		.anchor = entry->promised,
		.idles_siblings = entry->idles_siblings,
	};
	int r = cw_selection_check_cores(draft->policy, &selection, NULL, refusal);

	if (r < 0)
		return r;
	return cw_selection_fill(draft->policy, &selection,
				 cw_selection_best_nodes(draft->policy, &selection), &entry->cpus,
				 refusal);
}

/* In pod scope, all that the pod holds grows as if it were one container. */
static int align_pod(const struct cw_draft *draft, uint64_t *nodes, struct cw_refusal *refusal)
{
	struct cw_cpuset held = cw_draft_held(draft);
	struct cw_selection selection = {
		.kept = held,
		.pool = cw_draft_available(draft),
		.anchor = held,
		.device_users = draft->pod->containers,
		.device_user_count = draft->pod->container_count,
	};

	for (size_t i = 0; i < draft->pod->container_count; i++) {
		const struct cw_container_spec *container = &draft->pod->containers[i];

		selection.count += (int64_t)growth(draft, container) *
				   cw_draft_cost(draft, container->idles_siblings);
	}
	if (selection.count <= 0)
		return 0;
	selection.count += cw_cpuset_count(&held);
	return cw_selection_align(draft->policy, &selection, nodes, refusal);
}

static int grow(struct cw_draft *draft, const struct cw_container_spec *container, uint64_t nodes,
		struct cw_refusal *refusal)
{
	struct cw_assignment *entry = cw_draft_find(draft, container->name);
	struct cw_selection selection = {
		.container = container->name,
		.count = cw_draft_demand(draft, container),
		.kept = entry->cpus,
		.pool = cw_draft_available(draft),
		.anchor = entry->cpus,
		.idles_siblings = entry->idles_siblings,
		.device_users = container,
		.device_user_count = 1,
	};
	int r;

	/* A container that named its CPUs can only regain those; it never takes others. */
	if (container->cpuset) {
		r = cw_selection_check_cpuset(draft->policy, &selection, container->cpuset,
					      refusal);
		if (r == 0)
			entry->cpus = *container->cpuset;
		return r;
	}
	if (container->per_node)
		return cw_selection_fill_per_node(draft->policy, &selection, container->per_node,
						  &entry->cpus, refusal);
	cw_selection_keep_to_free_cores(draft->policy, &selection);
	r = cw_selection_check_cores(draft->policy, &selection, &selection.pool, refusal);
	if (r == 0 && draft->policy->config.topology_scope == CW_SCOPE_CONTAINER)
		r = cw_selection_align(draft->policy, &selection, &nodes, refusal);
	if (r < 0)
		return r;
	if (container->prefers_devices && nodes == CW_ANY_NODE)
		nodes = cw_selection_device_nodes(draft->policy, &selection);
	return cw_selection_fill(draft->policy, &selection, nodes, &entry->cpus, refusal);
}

int cw_draft_resize(struct cw_draft *draft, struct cw_refusal *refusal)
{
	const struct cw_container_spec *containers = draft->pod->containers;
	size_t count = draft->pod->container_count;
	uint64_t nodes = CW_ANY_NODE;
	int r = 0;

	/* Shrinking comes first, so that containers can trade CPUs on a full machine. */
	for (size_t i = 0; i < count && r == 0; i++) {
		r = check_request(draft, &containers[i], &refusal->error);
		if (r == 0 && growth(draft, &containers[i]) < 0)
			r = shrink(draft, &containers[i], refusal);
	}
	if (r == 0 && draft->policy->config.topology_scope == CW_SCOPE_POD &&
	    !cw_pod_names_cpus(draft->pod))
		r = align_pod(draft, &nodes, refusal);
	cw_draft_keep_to_nodes(draft, nodes);
	for (size_t i = 0; i < count && r == 0; i++)
		if (growth(draft, &containers[i]) > 0)
			r = grow(draft, &containers[i], nodes, refusal);
	return r;
}
