/* The settings that decide placement, with kubelet's meanings. { 0 } is kubelet's default. */
#pragma once

#include "base/cpuset.h"
#include "base/error.h"

/* Kubelet's default for max-allowable-numa-nodes, and its lowest value. */
#define CW_DEFAULT_NODE_LIMIT 8

enum cw_cpu_policy {
	CW_CPU_POLICY_NONE,
	CW_CPU_POLICY_STATIC,
};

enum cw_topology_policy {
	CW_TOPOLOGY_NONE,
	CW_TOPOLOGY_BEST_EFFORT,
	CW_TOPOLOGY_RESTRICTED,
	CW_TOPOLOGY_SINGLE_NUMA_NODE,
};

enum cw_topology_scope {
	CW_SCOPE_CONTAINER,
	CW_SCOPE_POD,
};

struct cw_policy_config {
	enum cw_cpu_policy cpu_policy;
	bool full_pcpus_only;
	bool distribute_cpus_across_numa;
	bool distribute_cpus_across_cores;
	bool align_by_socket;
	bool prefer_align_cpus_by_uncorecache;
	bool strict_cpu_reservation;

	struct cw_cpuset reserved_cpus; /* if empty, reserved_milli decides */
	int64_t reserved_milli;         /* kubeReserved plus systemReserved */

	/* cpuwarden's own settings, which kubelet does not have. */
	struct cw_cpuset exclusive_cpus;  /* only these are given out; if empty, any */
	bool exclusive_cpus_are_isolated; /* sharers stay off them even while they are free */
	struct cw_cpuset mixed_cpus;      /* never given out; an owner may ask to share them */

	enum cw_topology_policy topology_policy;
	enum cw_topology_scope topology_scope;
	bool prefer_closest_numa_nodes;
	int max_allowable_numa_nodes; /* 0 means kubelet's default, 8 */
};

/* Each reads one of kubelet's names into `config`, or fails with the names that exist. */
int cw_config_set_cpu_policy(struct cw_policy_config *config, const char *name,
			     struct cw_error *error);
int cw_config_set_cpu_option(struct cw_policy_config *config, const char *name, const char *value,
			     struct cw_error *error);
int cw_config_set_topology_policy(struct cw_policy_config *config, const char *name,
				  struct cw_error *error);
int cw_config_set_topology_scope(struct cw_policy_config *config, const char *name,
				 struct cw_error *error);
int cw_config_set_topology_option(struct cw_policy_config *config, const char *name,
				  const char *value, struct cw_error *error);

const char *cw_cpu_policy_name(enum cw_cpu_policy policy);
const char *cw_topology_policy_name(enum cw_topology_policy policy);
const char *cw_topology_scope_name(enum cw_topology_scope scope);
