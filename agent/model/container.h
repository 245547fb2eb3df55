/* What a source knows about a container. The allocator makes a target of it. */
#pragma once

#include "base/cpuset.h"
#include "model/identity.h"
#include "model/tuning.h"
#include "policy/pod.h"

#define CW_MAX_DEVICES 16

struct cw_container_info {
	struct cw_identity identity;

	/* What it asks for. */
	enum cw_qos qos;
	enum cw_container_kind kind;
	int64_t cpu_milli;
	uint64_t device_nodes[CW_MAX_DEVICES];
	size_t device_count;
	bool prefers_devices;           /* under any topology policy, unlike a pod of kubelet's */
	struct cw_cpuset cpuset;        /* exactly these CPUs, unless it is empty */
	struct cw_node_counts per_node; /* what its ResourceClaims give it, if it has any */
	bool has_peers; /* others in its pod want CPUs too, and they get them all or none */
	struct cw_tuning tuning;

	/* What the operator allows it. */
	bool ineligible;       /* is given no CPUs of its own, though it keeps any that it has */
	bool may_use_reserved; /* even under strict reservation */
	bool may_not_tune;

	/* What it is. */
	bool is_pause;
	bool keeps_quota;     /* another manager has set it, for reasons of its own */
	bool manager_is_told; /* of its CPUs, and writes the same cpuset itself */
	bool privileged;
	bool unidentified; /* nothing is known but its cgroup */
	bool is_new;       /* it was made while this agent ran */
	bool is_starting;  /* the runtime may yet write a cpuset that NRI gave it earlier */
	int64_t created;   /* orders the containers that are found running */

	/* Signs that its runtime places it. */
	bool is_sandboxed;             /* its pod's work is done in the pause container's cgroup */
	bool is_monitor;               /* CRI-O's conmon, which is no container of kubelet's */
	bool is_platform;              /* it says that it is one of OpenShift's management pods */
	bool runtime_tunes;            /* CRI-O, which acts on its own annotations */
	bool has_foreign_cpuset;       /* one that neither we nor kubelet chose */
	struct cw_cpuset runtime_cpus; /* what CRI-O gave it when it was made */

	/* Where it is. */
	char cgroup[CW_CGROUP_PATH_SIZE];
	size_t tree_length; /* how much of `cgroup` is the top of its pod tree */
	bool in_pod_cgroup; /* its parent is its pod's */
	bool is_scope; /* outside the pod trees, and systemd writes its cpuset back at a reload */
	bool has_runtime; /* an OCI runtime made its cgroup, and may have made a subgroup */
};

/* Takes the NUMA nodes that a device is near; none, or one device too many, is passed over. */
static inline void cw_container_add_device(struct cw_container_info *info, uint64_t nodes)
{
	if (nodes && info->device_count < CW_MAX_DEVICES)
		info->device_nodes[info->device_count++] = nodes;
}

static inline bool cw_container_has_claim(const struct cw_container_info *info)
{
	return info->per_node.total > 0;
}

static inline bool cw_container_may_own(const struct cw_container_info *info)
{
	return info->qos == CW_QOS_GUARANTEED || cw_container_has_claim(info);
}

/* The scheduler has counted a claim's CPUs, and would not know of more. */
static inline bool cw_container_idles_siblings(const struct cw_container_info *info)
{
	return info->tuning.values[CW_TUNABLE_IDLE_SIBLINGS] == CW_TUNING_ENABLE &&
	       !info->may_not_tune && !cw_container_has_claim(info);
}

/* Its memory draws its CPUs as a device does. `mems` is a list of NUMA nodes, and may be empty. */
static inline void cw_container_add_memory(struct cw_container_info *info, const char *mems)
{
	struct cw_cpuset nodes = { 0 };

	(void)cw_cpuset_parse(mems, &nodes);
	cw_container_add_device(info, nodes.words[0]);
	info->prefers_devices |= nodes.words[0] != 0;
}
