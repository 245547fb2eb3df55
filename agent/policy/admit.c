#include <sys/param.h>

#include "policy/draft.h"
#include "policy/selection.h"

/* Kubelet's checkpoint does not say which containers are init containers; the pod spec does. */
static void learn_kinds(struct cw_draft *draft)
{
	for (size_t i = 0; i < draft->pod->container_count; i++) {
		const struct cw_container_spec *container = &draft->pod->containers[i];
		struct cw_assignment *entry = cw_draft_find(draft, container->name);

		if (entry && entry->kind == CW_CONTAINER_APP)
			entry->kind = container->kind;
	}
}

/*
 * Whether the container has yet to be admitted. An init container without an assignment may have
 * released it: it counts as finished once any app container has CPUs.
 */
static bool is_waiting(const struct cw_draft *draft, const struct cw_container_spec *container)
{
	if (cw_draft_find(draft, container->name))
		return false;
	if (container->kind != CW_CONTAINER_INIT)
		return true;
	for (size_t i = 0; i < draft->pod->container_count; i++) {
		const struct cw_container_spec *other = &draft->pod->containers[i];

		if (other->kind == CW_CONTAINER_APP && cw_draft_find(draft, other->name))
			return false;
	}
	return true;
}

/* The most CPUs that the pod will use at once, or 0 if no container still needs any. */
static int64_t peak_demand(const struct cw_draft *draft)
{
	struct cw_cpuset held = cw_draft_held(draft), reusable = cw_draft_reusable(draft);
	int64_t running = cw_cpuset_count(&held) - cw_cpuset_count(&reusable), peak = 0;

	for (size_t i = 0; i < draft->pod->container_count; i++) {
		const struct cw_container_spec *container = &draft->pod->containers[i];
		int64_t demand = (int64_t)cw_draft_demand(draft, container) *
				 cw_draft_cost(draft, container->idles_siblings);

		if (demand == 0 || !is_waiting(draft, container))
			continue;
		peak = MAX(peak, running + demand);
		if (container->kind != CW_CONTAINER_INIT)
			running += demand;
	}
	return peak ? MAX(peak, cw_cpuset_count(&held)) : 0;
}

/* A pod whose containers arrive one by one stays on the NUMA nodes of its earlier containers. */
static int align_pod(const struct cw_draft *draft, uint64_t *nodes, struct cw_refusal *refusal)
{
	struct cw_selection selection = {
		.count = peak_demand(draft),
		.kept = cw_draft_held(draft),
		.pool = cw_draft_available(draft),
		.anchor = cw_draft_held(draft),
		.device_users = draft->pod->containers,
		.device_user_count = draft->pod->container_count,
	};

	if (selection.count == 0 && draft->count > 0)
		return 0;
	return cw_selection_align(draft->policy, &selection, nodes, refusal);
}

static int record(struct cw_draft *draft, const struct cw_container_spec *container,
		  const struct cw_cpuset *cpus, struct cw_refusal *refusal)
{
	struct cw_assignment *entry = &draft->entries[draft->count];

	*entry = (struct cw_assignment){
		.kind = container->kind,
		.idles_siblings = container->idles_siblings,
		.cpus = *cpus,
		.promised = *cpus,
	};
	if (!cw_text_copy(entry->pod_uid, sizeof(entry->pod_uid), draft->pod->uid) ||
	    !cw_text_copy(entry->container, sizeof(entry->container), container->name))
		return cw_refuse(refusal, CW_REFUSAL_UNEXPECTED_ADMISSION, -ENAMETOOLONG,
				 "a pod's UID and its containers' names may have %d bytes at most",
				 CW_NAME_SIZE - 1);
	draft->count++;
	return 0;
}

/*
 * Gives the selection the free CPUs of `steering->first`, if they fit in the request. Under
 * full-pcpus-only they are widened to whole cores, which must then be all free.
 */
static void take_first(const struct cw_draft *draft, struct cw_selection *selection)
{
	struct cw_cpuset first = cw_cpuset_and(&draft->pod->steering->first, &selection->pool);

	if (draft->policy->config.full_pcpus_only)
		first = cw_layout_widen(&draft->policy->layout, CW_LEVEL_CORE, &first);
	if (cw_cpuset_is_empty(&first) || cw_cpuset_count(&first) > selection->count ||
	    !cw_cpuset_is_subset(&first, &selection->pool))
		return;
	selection->kept = selection->anchor = first;
	selection->pool = cw_cpuset_minus(&selection->pool, &first);
}

static int admit_container(struct cw_draft *draft, const struct cw_container_spec *container,
			   uint64_t nodes, struct cw_refusal *refusal)
{
	const struct cw_policy *policy = draft->policy;
	struct cw_cpuset available = cw_draft_available(draft), reusable = cw_draft_reusable(draft);
	struct cw_selection selection = {
		.container = container->name,
		.count = cw_draft_demand(draft, container),
		.pool = cw_cpuset_or(&available, &reusable),
		.anchor = reusable,
		.idles_siblings = container->idles_siblings,
		.device_users = container,
		.device_user_count = 1,
	};
	struct cw_cpuset cpus;
	int r = 0;

	/* The operator has named the CPUs, so the topology policy does not apply. */
	if (container->cpuset && selection.count > 0) {
		r = cw_selection_check_cpuset(policy, &selection, container->cpuset, refusal);
		return r < 0 ? r : record(draft, container, container->cpuset, refusal);
	}
	if (container->per_node && selection.count > 0) {
		r = cw_selection_fill_per_node(policy, &selection, container->per_node, &cpus,
					       refusal);
		return r < 0 ? r : record(draft, container, &cpus, refusal);
	}
	cw_selection_keep_to_free_cores(policy, &selection);
	if (draft->pod->steering)
		take_first(draft, &selection);
	/* Even a sharer can be refused here, if its devices cannot be aligned. */
	if (policy->config.topology_scope == CW_SCOPE_CONTAINER)
		r = cw_selection_align(policy, &selection, &nodes, refusal);
	if (r < 0 || selection.count == 0)
		return r;

	if (container->prefers_devices && nodes == CW_ANY_NODE)
		nodes = cw_selection_device_nodes(policy, &selection);
	r = cw_selection_check_cores(policy, &selection, &available, refusal);
	if (r < 0)
		return r;
	r = cw_selection_fill(policy, &selection, nodes, &cpus, refusal);
	if (r < 0)
		return r;
	return record(draft, container, &cpus, refusal);
}

int cw_draft_admit(struct cw_draft *draft, struct cw_refusal *refusal)
{
	uint64_t nodes = CW_ANY_NODE;
	int r = 0;

	learn_kinds(draft);
	if (draft->policy->config.topology_scope == CW_SCOPE_POD && !cw_pod_names_cpus(draft->pod))
		r = align_pod(draft, &nodes, refusal);
	cw_draft_keep_to_nodes(draft, nodes);
	for (size_t i = 0; i < draft->pod->container_count && r == 0; i++) {
		const struct cw_container_spec *container = &draft->pod->containers[i];

		if (is_waiting(draft, container))
			r = admit_container(draft, container, nodes, refusal);
	}
	return r;
}
