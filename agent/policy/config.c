#include "policy/config.h"

#include <ctype.h>
#include <limits.h>
#include <stddef.h>
#include <string.h>

#include "base/quantity.h"
#include "base/text.h"

enum cpu_option {
	FULL_PCPUS_ONLY,
	ACROSS_NUMA,
	ACROSS_CORES,
	ALIGN_BY_SOCKET,
	ALIGN_BY_UNCORECACHE,
	STRICT_RESERVATION,
};

enum topology_option {
	PREFER_CLOSEST,
	MAX_NODES,
};

static const char *const cpu_policies[] = {
	[CW_CPU_POLICY_NONE] = "none",
	[CW_CPU_POLICY_STATIC] = "static",
	NULL,
};

static const char *const cpu_options[] = {
	[FULL_PCPUS_ONLY] = "full-pcpus-only",
	[ACROSS_NUMA] = "distribute-cpus-across-numa",
	[ACROSS_CORES] = "distribute-cpus-across-cores",
	[ALIGN_BY_SOCKET] = "align-by-socket",
	[ALIGN_BY_UNCORECACHE] = "prefer-align-cpus-by-uncorecache",
	[STRICT_RESERVATION] = "strict-cpu-reservation",
	NULL,
};

static const char *const topology_policies[] = {
	[CW_TOPOLOGY_NONE] = "none",
	[CW_TOPOLOGY_BEST_EFFORT] = "best-effort",
	[CW_TOPOLOGY_RESTRICTED] = "restricted",
	[CW_TOPOLOGY_SINGLE_NUMA_NODE] = "single-numa-node",
	NULL,
};

static const char *const topology_scopes[] = {
	[CW_SCOPE_CONTAINER] = "container",
	[CW_SCOPE_POD] = "pod",
	NULL,
};

static const char *const topology_options[] = {
	[PREFER_CLOSEST] = "prefer-closest-numa-nodes",
	[MAX_NODES] = "max-allowable-numa-nodes",
	NULL,
};

/* Returns the position of `name` in `names`, or -EINVAL. */
static int look_up(const char *what, const char *const *names, const char *name,
		   struct cw_error *error)
{
	for (int i = 0; names[i]; i++)
		if (strcmp(names[i], name) == 0)
			return i;

	cw_error_format(error, "unknown %s \"%.200s\": use %s", what, CW_PRINTABLE(name), names[0]);
	for (int i = 1; names[i]; i++)
		cw_error_format(error, "%s%s%s", error->message, names[i + 1] ? ", " : " or ",
				names[i]);
	return -EINVAL;
}

static int set_boolean(bool *option, const char *name, const char *value, struct cw_error *error)
{
	if (cw_boolean_parse(value, option) < 0)
		return cw_fail(error, -EINVAL, "%s is \"%.200s\": use true or false", name,
			       CW_PRINTABLE(value));
	return 0;
}

static int set_node_limit(int *limit, const char *name, const char *value, struct cw_error *error)
{
	char *end;
	long nodes;

	errno = 0;
	nodes = strtol(value, &end, 10);
	if (errno || *end || isspace((unsigned char)*value) || nodes < CW_DEFAULT_NODE_LIMIT)
		return cw_fail(error, -EINVAL, "%s is \"%.200s\": use a whole number, at least %d",
			       name, CW_PRINTABLE(value), CW_DEFAULT_NODE_LIMIT);
	*limit = nodes < INT_MAX ? (int)nodes : INT_MAX;
	return 0;
}

int cw_config_set_cpu_policy(struct cw_policy_config *config, const char *name,
			     struct cw_error *error)
{
	int policy = look_up("CPU manager policy", cpu_policies, name, error);

	if (policy < 0)
		return policy;
	config->cpu_policy = policy;
	return 0;
}

int cw_config_set_cpu_option(struct cw_policy_config *config, const char *name, const char *value,
			     struct cw_error *error)
{
	bool *const fields[] = {
		[FULL_PCPUS_ONLY] = &config->full_pcpus_only,
		[ACROSS_NUMA] = &config->distribute_cpus_across_numa,
		[ACROSS_CORES] = &config->distribute_cpus_across_cores,
		[ALIGN_BY_SOCKET] = &config->align_by_socket,
		[ALIGN_BY_UNCORECACHE] = &config->prefer_align_cpus_by_uncorecache,
		[STRICT_RESERVATION] = &config->strict_cpu_reservation,
	};
	int option = look_up("CPU manager policy option", cpu_options, name, error);

	return option < 0 ? option : set_boolean(fields[option], name, value, error);
}

int cw_config_set_topology_policy(struct cw_policy_config *config, const char *name,
				  struct cw_error *error)
{
	int policy = look_up("topology manager policy", topology_policies, name, error);

	if (policy < 0)
		return policy;
	config->topology_policy = policy;
	return 0;
}

int cw_config_set_topology_scope(struct cw_policy_config *config, const char *name,
				 struct cw_error *error)
{
	int scope = look_up("topology manager scope", topology_scopes, name, error);

	if (scope < 0)
		return scope;
	config->topology_scope = scope;
	return 0;
}

int cw_config_set_topology_option(struct cw_policy_config *config, const char *name,
				  const char *value, struct cw_error *error)
{
	int option = look_up("topology manager policy option", topology_options, name, error);

	if (option < 0)
		return option;
	if (option == MAX_NODES)
		return set_node_limit(&config->max_allowable_numa_nodes, name, value, error);
	return set_boolean(&config->prefer_closest_numa_nodes, name, value, error);
}

const char *cw_cpu_policy_name(enum cw_cpu_policy policy)
{
	return cpu_policies[policy];
}

const char *cw_topology_policy_name(enum cw_topology_policy policy)
{
	return topology_policies[policy];
}

const char *cw_topology_scope_name(enum cw_topology_scope scope)
{
	return topology_scopes[scope];
}
