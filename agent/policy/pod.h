/* What the policy needs to know of a pod. The structures borrow their strings and arrays. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cpuset.h"
#include "policy/topology.h"

enum cw_qos {
	CW_QOS_BEST_EFFORT,
	CW_QOS_BURSTABLE,
	CW_QOS_GUARANTEED,
};

enum cw_container_kind {
	CW_CONTAINER_APP,
	CW_CONTAINER_INIT,
	CW_CONTAINER_SIDECAR,
};

/* How many CPUs to take from each NUMA node, as the scheduler has decided for a ResourceClaim. */
struct cw_node_counts {
	int total;
	uint16_t on[CW_MAX_NODES];
};

struct cw_container_spec {
	const char *name;
	enum cw_container_kind kind;
	int64_t cpu_milli;            /* the request */
	const uint64_t *device_nodes; /* for each device, the NUMA nodes that it is near */
	size_t device_count;
	bool prefers_devices; /* prefer the devices' nodes even where kubelet would ignore them */
	bool idles_siblings;  /* each of its CPUs is to have its core to itself */
	const struct cw_cpuset *cpuset; /* exactly these CPUs, as many as it requests; or NULL */
	const struct cw_node_counts *per_node; /* in place of the request, under any QoS; or NULL */
};

/* Narrows the choice of CPUs, which kubelet never does. */
struct cw_steering {
	struct cw_cpuset within; /* new CPUs come only from these */
	struct cw_cpuset first;  /* a container that has none yet gets these before any other */
};

struct cw_pod_spec {
	const char *uid;
	enum cw_qos qos;
	bool has_pod_resources; /* spec.resources is set, so no container gets exclusive CPUs */
	const struct cw_container_spec *containers; /* init containers and sidecars first */
	size_t container_count;
	const struct cw_steering *steering; /* or NULL */
};

/* "Guaranteed", "Burstable" or "BestEffort". */
const char *cw_qos_name(enum cw_qos qos);

/* "app", "init" or "sidecar", as in the agent's files. Parsing returns false for other names. */
const char *cw_container_kind_name(enum cw_container_kind kind);
bool cw_container_kind_parse(const char *name, enum cw_container_kind *kind);

/* How many exclusive CPUs a container asks for; 0 if it shares. */
int cw_pod_demand(const struct cw_pod_spec *pod, const struct cw_container_spec *container);

/* Why a container shares, such as "Burstable: no memory limit". `qos_cause` may be NULL. */
void cw_pod_explain_sharing(enum cw_qos qos, const char *qos_cause, int64_t cpu_milli,
			    struct cw_error *why);

/* Whether a container has a `cpuset` or `per_node`, in which case the pod is not aligned. */
bool cw_pod_names_cpus(const struct cw_pod_spec *pod);
