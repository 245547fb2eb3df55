/* Start-up: refuses the settings that kubelet refuses, and reserves CPUs. */
#include "policy/policy.h"

#include "policy/take.h"

static int check_topology(const struct cw_topology *topology, struct cw_error *error)
{
	if (cw_cpuset_is_empty(&topology->online))
		return cw_fail(error, -EINVAL, "the topology has no online CPU");
	cw_cpuset_foreach(cpu, &topology->online) {
		int node = topology->cpus[cpu].node;

		if (node < 0 || node >= CW_MAX_NODES)
			return cw_fail(error, -EINVAL,
				       "CPU %d is on NUMA node %d, and ids must be below %d", cpu,
				       node, CW_MAX_NODES);
	}
	return 0;
}

static int refuse_pair(const char *one, const char *other, struct cw_error *error)
{
	return cw_fail(error, -EINVAL, "%s and %s cannot be used together: drop one of them", one,
		       other);
}

static int check_cpu_options(const struct cw_policy_config *config, struct cw_error *error)
{
	static const char cores[] = "distribute-cpus-across-cores";
	static const char numa[] = "distribute-cpus-across-numa";
	static const char uncore[] = "prefer-align-cpus-by-uncorecache";

	if (config->cpu_policy == CW_CPU_POLICY_NONE &&
	    (config->full_pcpus_only || config->distribute_cpus_across_numa ||
	     config->distribute_cpus_across_cores || config->align_by_socket ||
	     config->prefer_align_cpus_by_uncorecache || config->strict_cpu_reservation))
		return cw_fail(error, -EINVAL,
			       "the CPU manager policy none takes no options: "
			       "remove them, or use the policy static");
	if (config->cpu_policy == CW_CPU_POLICY_NONE &&
	    !cw_cpuset_is_empty(&config->exclusive_cpus))
		return refuse_pair("--exclusive-cpus", "the CPU manager policy none", error);
	if (config->cpu_policy == CW_CPU_POLICY_NONE && !cw_cpuset_is_empty(&config->mixed_cpus))
		return refuse_pair("--mixed-cpus", "the CPU manager policy none", error);

	if (config->distribute_cpus_across_cores && config->full_pcpus_only)
		return refuse_pair(cores, "full-pcpus-only", error);
	if (config->distribute_cpus_across_cores && config->distribute_cpus_across_numa)
		return refuse_pair(cores, numa, error);
	if (config->distribute_cpus_across_cores && config->prefer_align_cpus_by_uncorecache)
		return refuse_pair(cores, uncore, error);
	if (config->distribute_cpus_across_numa && config->prefer_align_cpus_by_uncorecache)
		return refuse_pair(numa, uncore, error);
	if (config->align_by_socket && config->topology_policy == CW_TOPOLOGY_SINGLE_NUMA_NODE)
		return refuse_pair("align-by-socket", "the topology policy single-numa-node",
				   error);
	return 0;
}

static int check_nodes_fit_sockets(const struct cw_layout *layout, struct cw_error *error)
{
	for (int i = 0; i < layout->group_count[CW_LEVEL_NODE]; i++) {
		const struct cw_cpu_group *node = &layout->groups[CW_LEVEL_NODE][i];
		int socket = layout->group_of[CW_LEVEL_SOCKET][cw_cpuset_next(&node->cpus, -1)];

		if (!cw_cpuset_is_subset(&node->cpus,
					 &layout->groups[CW_LEVEL_SOCKET][socket].cpus))
			return cw_fail(error, -EINVAL,
				       "align-by-socket needs each NUMA node to lie in one socket, "
				       "and node %d spans several: drop the option",
				       cw_topology_node_id(&layout->topology, node->id));
	}
	return 0;
}

static int check_topology_options(const struct cw_policy_config *config,
				  const struct cw_topology *topology, struct cw_error *error)
{
	int limit = config->max_allowable_numa_nodes ?: CW_DEFAULT_NODE_LIMIT;
	int nodes = __builtin_popcountll(topology->nodes);

	if (limit < CW_DEFAULT_NODE_LIMIT)
		return cw_fail(error, -EINVAL, "max-allowable-numa-nodes is %d: use at least %d",
			       limit, CW_DEFAULT_NODE_LIMIT);
	if (nodes > limit)
		return cw_fail(error, -EINVAL,
			       "the machine has %d NUMA nodes and the topology policy allows %d: "
			       "set the topology option max-allowable-numa-nodes=%d",
			       nodes, limit, nodes);
	if (config->prefer_closest_numa_nodes && nodes > 1 && !topology->has_distances)
		return cw_fail(error, -EINVAL,
			       "prefer-closest-numa-nodes needs NUMA distances, "
			       "and the machine reports none: drop the option");
	return 0;
}

static int reserve_listed(struct cw_policy *policy, struct cw_error *error)
{
	const struct cw_cpuset *online = &policy->layout.topology.online;
	struct cw_cpuset missing = cw_cpuset_minus(&policy->config.reserved_cpus, online);

	if (!cw_cpuset_is_empty(&missing))
		return cw_fail(error, -EINVAL,
			       "reserved CPUs %.200s are not online: "
			       "choose reservedSystemCPUs (--reserved-cpus) among %.200s",
			       CW_CPULIST(&missing), CW_CPULIST(online));
	policy->reserved = policy->config.reserved_cpus;
	return 0;
}

static int reserve_counted(struct cw_policy *policy, struct cw_error *error)
{
	int64_t milli = policy->config.reserved_milli;
	int64_t count = milli / 1000 + (milli % 1000 > 0);
	struct cw_cpuset others =
		cw_cpuset_minus(&policy->layout.topology.online, &policy->config.exclusive_cpus);

	if (count <= 0)
		return cw_fail(error, -EINVAL,
			       "the static policy needs a reserved CPU: set reservedSystemCPUs "
			       "(--reserved-cpus), or cpu in kubeReserved or systemReserved");
	if (count > policy->layout.cpu_count)
		return cw_fail(error, -EINVAL,
			       "kubeReserved and systemReserved add up to %lld CPUs, "
			       "and the machine has %d: reserve fewer",
			       (long long)count, policy->layout.cpu_count);
	if (count > cw_cpuset_count(&others))
		return cw_fail(error, -EINVAL,
			       "--exclusive-cpus leaves %d CPUs, and %lld are to be reserved: "
			       "list fewer, or reserve fewer",
			       cw_cpuset_count(&others), (long long)count);
	if (cw_take(policy, &others, (int)count, &policy->reserved) < 0)
		return cw_fail_oom(error);
	return 0;
}

static int reserve(struct cw_policy *policy, struct cw_error *error)
{
	bool listed = !cw_cpuset_is_empty(&policy->config.reserved_cpus);
	int r = listed ? reserve_listed(policy, error) : reserve_counted(policy, error);

	if (r < 0)
		return r;
	policy->reserved_cores = cw_layout_widen(&policy->layout, CW_LEVEL_CORE, &policy->reserved);
	return 0;
}

int cw_policy_init(struct cw_policy *policy, const struct cw_topology *topology,
		   const struct cw_policy_config *config, struct cw_error *error)
{
	int r = check_topology(topology, error);

	if (r < 0)
		return r;
	policy->config = *config;
	if (cw_layout_init(&policy->layout, topology) < 0)
		return cw_fail_oom(error);

	r = check_cpu_options(config, error);
	if (r == 0 && config->align_by_socket)
		r = check_nodes_fit_sockets(&policy->layout, error);
	if (r == 0 && config->topology_policy != CW_TOPOLOGY_NONE)
		r = check_topology_options(config, topology, error);
	if (r == 0 && config->cpu_policy == CW_CPU_POLICY_STATIC)
		r = reserve(policy, error);
	policy->assignable = cw_cpuset_minus(&topology->online, &policy->reserved);
	policy->assignable = cw_cpuset_minus(&policy->assignable, &config->mixed_cpus);
	if (!cw_cpuset_is_empty(&config->exclusive_cpus))
		policy->assignable = cw_cpuset_and(&policy->assignable, &config->exclusive_cpus);
	return r;
}

void cw_policy_clear(struct cw_policy *policy)
{
	cw_layout_clear(&policy->layout);
}
