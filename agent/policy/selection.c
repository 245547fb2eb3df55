#include "policy/selection.h"

#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include "policy/hints.h"
#include "policy/node_search.h"
#include "policy/take.h"

static CW_PRINTF(2, 3) void say(struct cw_refusal *refusal, const char *format, ...)
{
	char *message = refusal->error.message;
	size_t used = strlen(message);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message + used, sizeof(refusal->error.message) - used, format, arguments);
	va_end(arguments);
}

static const char *plural(int64_t count)
{
	return count == 1 ? "" : "s";
}

static void begin_refusal(struct cw_refusal *refusal, enum cw_refusal_reason reason,
			  const struct cw_selection *selection)
{
	refusal->reason = reason;
	if (selection->container)
		cw_error_format(&refusal->error, "container %.100s",
				CW_PRINTABLE(selection->container));
	else
		cw_error_format(&refusal->error, "the pod");
	say(refusal, " asks for %lld exclusive CPU%s", (long long)selection->count,
	    plural(selection->count));
	if (selection->idles_siblings && selection->count > 0)
		say(refusal, " with a whole core for each");
	if (!cw_cpuset_is_empty(&selection->kept))
		say(refusal, " and has %d", cw_cpuset_count(&selection->kept));
}

static int node_id(const struct cw_layout *layout, int node)
{
	return cw_topology_node_id(&layout->topology, layout->groups[CW_LEVEL_NODE][node].id);
}

static void say_free(struct cw_refusal *refusal, const struct cw_layout *layout,
		     const struct cw_cpuset *cpus)
{
	int node_count = layout->group_count[CW_LEVEL_NODE], count = cw_cpuset_count(cpus);

	say(refusal, "%d %s free", count, count == 1 ? "is" : "are");
	if (node_count == 1)
		return;
	for (int node = 0; node < node_count; node++) {
		struct cw_cpuset here = cw_layout_on_node(layout, node, cpus);

		say(refusal, "%s%d on node %d", node ? ", " : " (", cw_cpuset_count(&here),
		    node_id(layout, node));
	}
	say(refusal, ")");
}

static void say_nodes(struct cw_refusal *refusal, const struct cw_layout *layout, uint64_t nodes)
{
	const char *separator = " ";

	say(refusal, "node%s", plural(__builtin_popcountll(nodes)));
	for (; nodes; nodes &= nodes - 1, separator = ",")
		say(refusal, "%s%d", separator, node_id(layout, __builtin_ctzll(nodes)));
}

static int missing_count(const struct cw_selection *selection)
{
	return (int)MIN(selection->count - cw_cpuset_count(&selection->kept), INT_MAX);
}

static int refuse_shortage(const struct cw_policy *policy, const struct cw_selection *selection,
			   enum cw_refusal_reason reason, struct cw_refusal *refusal)
{
	begin_refusal(refusal, reason, selection);
	say(refusal, ", but only ");
	say_free(refusal, &policy->layout, &selection->pool);
	say(refusal, ": ask for fewer, or free some");
	return -ENOSPC;
}

static int refuse_misaligned(const struct cw_policy *policy, const struct cw_selection *selection,
			     const struct cw_hints *hints, struct cw_refusal *refusal)
{
	const struct cw_node_rule *devices = &hints[CW_PROVIDER_DEVICES].rule;
	enum cw_topology_policy name = policy->config.topology_policy;
	const struct cw_layout *layout = &policy->layout;
	int width = name == CW_TOPOLOGY_RESTRICTED ? hints[CW_PROVIDER_CPUS].preferred_width : 1;

	begin_refusal(refusal, CW_REFUSAL_TOPOLOGY_AFFINITY, selection);
	say(refusal, ", and the topology policy %s wants it on %d NUMA node%s",
	    cw_topology_policy_name(name), width, plural(width));
	if (!cw_cpuset_is_empty(&selection->anchor)) {
		say(refusal, ", with the CPUs held on ");
		say_nodes(refusal, layout, cw_layout_nodes_of_cpus(layout, &selection->anchor));
	}
	for (int i = 0; i < devices->group_count; i++) {
		say(refusal, ", with a device on ");
		say_nodes(refusal, layout, devices->groups[i].nodes);
	}
	say(refusal, "; ");
	say_free(refusal, layout, &selection->pool);
	say(refusal, ": change the request, free CPUs on one node, or use the policy best-effort");
	/* If nothing is kept, the anchor consists of the CPUs that an init container left. */
	if (!cw_cpuset_is_empty(&selection->anchor) && cw_cpuset_is_empty(&selection->kept))
		say(refusal, "; an init container chose that node, which --topology-manager-scope "
			     "pod would choose for the whole pod");
	return -ENOSPC;
}

static int refuse_long_search(const struct cw_policy *policy, const struct cw_selection *selection,
			      struct cw_refusal *refusal)
{
	begin_refusal(refusal, CW_REFUSAL_TOPOLOGY_AFFINITY, selection);
	say(refusal,
	    ", and there are too many ways to place it on %d NUMA nodes (above %d the search is "
	    "limited): ask for fewer%s",
	    policy->layout.group_count[CW_LEVEL_NODE], CW_SEARCH_EXACT_NODES,
	    policy->config.prefer_closest_numa_nodes ? ", or drop prefer-closest-numa-nodes"
						     : " devices");
	return -E2BIG;
}

static void gather_hints(const struct cw_policy *policy, const struct cw_selection *selection,
			 struct cw_hints hints[CW_PROVIDER_COUNT])
{
	struct cw_cpuset candidates = cw_cpuset_or(&selection->kept, &selection->pool);

	if (selection->count > 0)
		cw_hints_for_cpus(&hints[CW_PROVIDER_CPUS], policy, &candidates, &selection->anchor,
				  selection->count);
	for (size_t i = 0; i < selection->device_user_count; i++) {
		const struct cw_container_spec *user = &selection->device_users[i];

		for (size_t device = 0; device < user->device_count; device++)
			cw_hints_add_device(&hints[CW_PROVIDER_DEVICES], &policy->layout,
					    user->device_nodes[device]);
	}
}

void cw_selection_keep_to_free_cores(const struct cw_policy *policy, struct cw_selection *selection)
{
	const struct cw_layout *layout = &policy->layout;
	struct cw_cpuset firsts = { 0 }, usable;

	if (!selection->idles_siblings)
		return;
	for (int i = 0; i < layout->group_count[CW_LEVEL_CORE]; i++) {
		const struct cw_cpuset *core = &layout->groups[CW_LEVEL_CORE][i].cpus;

		if (cw_cpuset_is_subset(core, &selection->pool))
			cw_cpuset_add(&firsts, cw_cpuset_next(core, -1));
	}
	selection->pool = firsts;
	usable = cw_cpuset_or(&selection->kept, &selection->pool);
	selection->anchor = cw_cpuset_and(&selection->anchor, &usable);
}

int cw_selection_align(const struct cw_policy *policy, const struct cw_selection *selection,
		       uint64_t *nodes, struct cw_refusal *refusal)
{
	struct cw_hints hints[CW_PROVIDER_COUNT] = { 0 };
	struct cw_affinity best;

	*nodes = CW_ANY_NODE;
	if (policy->config.topology_policy == CW_TOPOLOGY_NONE)
		return 0;
	gather_hints(policy, selection, hints);
	if (cw_hints_merge(policy, hints, &best) < 0)
		return refuse_long_search(policy, selection, refusal);

	if (best.preferred || policy->config.topology_policy == CW_TOPOLOGY_BEST_EFFORT) {
		/* An intersection with a device's hint can have lost the nodes of the kept CPUs. */
		*nodes = best.nodes | cw_layout_nodes_of_cpus(&policy->layout, &selection->kept);
		return 0;
	}
	if (missing_count(selection) > cw_cpuset_count(&selection->pool))
		return refuse_shortage(policy, selection, CW_REFUSAL_TOPOLOGY_AFFINITY, refusal);
	return refuse_misaligned(policy, selection, hints, refusal);
}

uint64_t cw_selection_best_nodes(const struct cw_policy *policy,
				 const struct cw_selection *selection)
{
	struct cw_hints hints[CW_PROVIDER_COUNT] = { 0 };
	struct cw_affinity best;

	if (policy->config.topology_policy == CW_TOPOLOGY_NONE)
		return CW_ANY_NODE;
	gather_hints(policy, selection, hints);
	return cw_hints_merge(policy, hints, &best) < 0 ? CW_ANY_NODE : best.nodes;
}

uint64_t cw_selection_device_nodes(const struct cw_policy *policy,
				   const struct cw_selection *selection)
{
	struct cw_hints hints[CW_PROVIDER_COUNT] = { 0 };
	const struct cw_node_rule *devices = &hints[CW_PROVIDER_DEVICES].rule;
	uint64_t nodes = 0;

	gather_hints(policy, selection, hints);
	for (int i = 0; i < devices->group_count; i++)
		nodes |= devices->groups[i].nodes;
	return nodes ?: CW_ANY_NODE;
}

static const char *why_unassignable(const struct cw_policy *policy, const struct cw_cpuset *cpus)
{
	if (cw_cpuset_is_subset(cpus, &policy->reserved))
		return "reserved";
	if (cw_cpuset_overlaps(cpus, &policy->config.mixed_cpus))
		return cw_cpuset_is_subset(cpus, &policy->config.mixed_cpus)
			       ? "among --mixed-cpus"
			       : "not to be given out, and some are among --mixed-cpus";
	return cw_cpuset_overlaps(cpus, &policy->reserved) ? "reserved, or outside --exclusive-cpus"
							   : "outside --exclusive-cpus";
}

static int check_free(const struct cw_policy *policy, const struct cw_selection *selection,
		      const struct cw_cpuset *cpus, struct cw_refusal *refusal)
{
	struct cw_cpuset lacking = cw_cpuset_minus(cpus, &selection->pool);
	struct cw_cpuset faulty = cw_cpuset_minus(&lacking, &policy->layout.topology.online);

	refusal->reason = CW_REFUSAL_UNEXPECTED_ADMISSION;
	if (!cw_cpuset_is_empty(&faulty))
		return cw_fail(&refusal->error, -ENOSPC,
			       "CPUs %.200s are offline, withheld or not in this machine: choose "
			       "among %.200s",
			       CW_CPULIST(&faulty), CW_CPULIST(&policy->assignable));
	faulty = cw_cpuset_minus(&lacking, &policy->assignable);
	if (!cw_cpuset_is_empty(&faulty))
		return cw_fail(&refusal->error, -EINVAL, "CPUs %.200s are %s: choose among %.200s",
			       CW_CPULIST(&faulty), why_unassignable(policy, &faulty),
			       CW_CPULIST(&policy->assignable));
	if (!cw_cpuset_is_empty(&lacking))
		return cw_fail(&refusal->error, -EBUSY, "CPUs %.200s are taken",
			       CW_CPULIST(&lacking));
	return 0;
}

int cw_selection_check_cpuset(const struct cw_policy *policy, const struct cw_selection *selection,
			      const struct cw_cpuset *cpus, struct cw_refusal *refusal)
{
	const struct cw_layout *layout = &policy->layout;
	struct cw_cpuset held = selection->idles_siblings
					? cw_layout_widen(layout, CW_LEVEL_CORE, &selection->kept)
					: selection->kept;
	struct cw_cpuset gained = cw_cpuset_minus(cpus, &held), cores;
	int r = check_free(policy, selection, &gained, refusal);

	if (r < 0)
		return r;
	cores = cw_layout_widen(layout, CW_LEVEL_CORE, cpus);
	gained = cw_cpuset_minus(&cores, &held);
	r = selection->idles_siblings ? check_free(policy, selection, &gained, refusal) : 0;
	if (r < 0)
		return cw_fail(&refusal->error, r, "its SMT siblings are to be idle, but %s",
			       refusal->error.message);
	if (policy->config.full_pcpus_only && !selection->idles_siblings &&
	    !cw_cpuset_equal(&cores, cpus))
		return cw_refuse(refusal, CW_REFUSAL_SMT_ALIGNMENT, -EINVAL,
				 "CPUs %.200s split a core, but full-pcpus-only gives whole cores: "
				 "name %.200s",
				 CW_CPULIST(cpus), CW_CPULIST(&cores));
	return 0;
}

int cw_selection_check_cores(const struct cw_policy *policy, const struct cw_selection *selection,
			     const struct cw_cpuset *available, struct cw_refusal *refusal)
{
	int threads = cw_layout_average_size(&policy->layout, CW_LEVEL_CORE);
	struct cw_cpuset usable;

	if (!policy->config.full_pcpus_only || selection->idles_siblings)
		return 0;
	if (selection->count % threads != 0) {
		begin_refusal(refusal, CW_REFUSAL_SMT_ALIGNMENT, selection);
		say(refusal,
		    ", but full-pcpus-only gives whole cores of %d threads: ask for a multiple of "
		    "%d",
		    threads, threads);
		return -EINVAL;
	}
	if (!available)
		return 0;

	usable = cw_cpuset_minus(available, &policy->reserved_cores);
	if (missing_count(selection) > cw_cpuset_count(&usable)) {
		begin_refusal(refusal, CW_REFUSAL_SMT_ALIGNMENT, selection);
		say(refusal,
		    ", but full-pcpus-only counts only cores with no reserved CPU, where ");
		say_free(refusal, &policy->layout, &usable);
		say(refusal, ": ask for fewer, or free some");
		return -ENOSPC;
	}
	return 0;
}

int cw_selection_fill(const struct cw_policy *policy, const struct cw_selection *selection,
		      uint64_t nodes, struct cw_cpuset *cpus, struct cw_refusal *refusal)
{
	struct cw_cpuset near = cw_layout_cpus_of_nodes(&policy->layout, nodes);
	struct cw_cpuset chosen = selection->kept, far;
	int missing = missing_count(selection), from_near;

	if (missing > cw_cpuset_count(&selection->pool))
		return refuse_shortage(policy, selection, CW_REFUSAL_UNEXPECTED_ADMISSION, refusal);

	if (policy->config.align_by_socket)
		near = cw_layout_widen(&policy->layout, CW_LEVEL_SOCKET, &near);
	near = cw_cpuset_and(&selection->pool, &near);
	far = cw_cpuset_minus(&selection->pool, &near);
	from_near = MIN(missing, cw_cpuset_count(&near));
	if (cw_take(policy, &near, from_near, &chosen) < 0 ||
	    cw_take(policy, &far, missing - from_near, &chosen) < 0)
		return cw_refuse_oom(refusal);
	*cpus = chosen;
	return 0;
}

int cw_selection_fill_per_node(const struct cw_policy *policy, const struct cw_selection *selection,
			       const struct cw_node_counts *counts, struct cw_cpuset *cpus,
			       struct cw_refusal *refusal)
{
	const struct cw_topology *topology = &policy->layout.topology;
	struct cw_cpuset chosen = selection->kept;

	for (int node = 0; node < CW_MAX_NODES; node++) {
		struct cw_selection part = { .container = selection->container,
					     .count = counts->on[node] };
		struct cw_cpuset here;
		int r;

		if (part.count == 0)
			continue;
		here = cw_topology_cpus_of_node(topology, node);
		part.kept = cw_cpuset_and(&selection->kept, &here);
		part.pool = cw_cpuset_and(&selection->pool, &here);
		if (missing_count(&part) <= 0)
			continue;
		if (missing_count(&part) > cw_cpuset_count(&part.pool)) {
			begin_refusal(refusal, CW_REFUSAL_UNEXPECTED_ADMISSION, &part);
			say(refusal, " on NUMA node %d, and ", cw_topology_node_id(topology, node));
			say_free(refusal, &policy->layout, &selection->pool);
			say(refusal, ": remove a pod that holds some there");
			return -ENOSPC;
		}
		r = cw_selection_check_cores(policy, &part, &part.pool, refusal);
		if (r == 0)
			r = cw_selection_fill(policy, &part, CW_ANY_NODE, &here, refusal);
		if (r < 0)
			return r;
		chosen = cw_cpuset_or(&chosen, &here);
	}
	*cpus = chosen;
	return 0;
}
