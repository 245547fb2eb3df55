/* What a workload asks for, whether it is a pod, a claim, a pin or a command of `run`. */
#pragma once

#include "base/cpuset.h"
#include "model/tuning.h"
#include "policy/pod.h"

#define CW_MAX_DEVICES 16

struct cw_demand {
	int64_t cpu_milli;
	struct cw_cpuset cpuset;               /* exactly these CPUs, unless it is empty */
	struct cw_node_counts per_node;        /* what its ResourceClaims give it, if it has any */
	uint64_t device_nodes[CW_MAX_DEVICES]; /* for each device, the NUMA nodes that it is near */
	size_t device_count;
	uint64_t memory_nodes; /* the nodes that its manager has set; also counted as a device */
	bool prefers_devices;  /* stay near the devices under any topology policy, unlike kubelet */
	bool is_forced; /* take CPUs even if a bystander then has none of the CPUs that it chose */
	struct cw_tuning tuning;
};

/* Ignores a device that is near no NUMA node, and any device beyond CW_MAX_DEVICES. */
void cw_demand_add_device(struct cw_demand *demand, uint64_t nodes);
/*
 * Makes the demand prefer CPUs near its memory, as it would for a device. `mems` is a list of NUMA
 * nodes, and may be empty.
 */
void cw_demand_add_memory(struct cw_demand *demand, const char *mems);
/*
 * A copy of an operator's demand for the policy: it prefers CPUs near its devices, and leaves out
 * the devices that have no NUMA node.
 */
struct cw_demand cw_demand_near_devices(const struct cw_demand *asked);

/* How a JSON object gives the amount. */
enum cw_amount_key {
	CW_AMOUNT_MILLI, /* "cpu_milli" */
	CW_AMOUNT_COUNT, /* "count" */
};

/* For the amount, `cpuset`, `device_nodes`, `force` and `tuning`. Each returns 0 or -errno. */
int cw_demand_add_to_json(json_t *object, const struct cw_demand *demand, enum cw_amount_key key);
int cw_demand_from_json(const json_t *object, enum cw_amount_key key, struct cw_demand *demand,
			struct cw_error *error);
