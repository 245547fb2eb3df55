/* What a source has concluded about a container. The allocator makes a target of it. */
#pragma once

#include "model/demand.h"
#include "model/identity.h"
#include "model/memory.h"

struct cw_container_info {
	struct cw_identity identity;

	/* What it asks for. */
	enum cw_qos qos;
	enum cw_container_kind kind;
	struct cw_demand demand;
	struct cw_memory memory; /* its future memory, used while it has no cgroup to read */
	bool has_peers; /* others in its pod want CPUs too; either all get them or none does */

	/* What the operator allows it. */
	bool ineligible;       /* is given no CPUs of its own, though it keeps any that it has */
	bool may_use_reserved; /* even under strict reservation */
	bool may_not_tune;

	/* What the source has concluded. Each text is static, and is NULL unless it applies. */
	const char *why_unmanaged; /* its manager places it, so it is left alone */
	const char *why_refused;   /* its request cannot be met in any state of the node */
	const char *why_shared;    /* reported to the pod's author if the container gets no CPUs */
	bool is_auxiliary;         /* it serves a pod, and kubelet gives it no cpuset */
	bool starts_others;        /* it starts processes that belong elsewhere */
	bool may_move_tasks;       /* it moves its tasks to other cgroups on purpose */
	bool keeps_quota;          /* another manager has set its quota, for reasons of its own */
	bool keeps_pods_quota;     /* its pod has a limit of its own */
	bool manager_is_told; /* its manager is told its CPUs, and writes the same cpuset itself */
	bool manager_keeps_copy; /* outside the pod trees; its manager may rewrite the cpuset */
	struct cw_crio_tuning managers_tuning; /* what its manager does itself */

	bool manager_binds_memory; /* to NUMA nodes, by a cpuset or a memory policy */
	bool runs_on_host;         /* a pin or a command of `run`, and not a pod */
	bool ignores_choices;      /* it may have CPUs that others on the host have chosen */
	bool is_pin;
	bool is_vm;         /* its threads other than vCPUs may use the shared CPUs */
	int vcpus_per_core; /* as its guest sees them, or 0 */

	/* How it was found. */
	bool unidentified; /* nothing is known but its cgroup */
	bool is_new;       /* it was made while this agent ran */
	bool is_starting;  /* its manager may yet write an older cpuset */
	int64_t created;   /* orders the containers that are found running */

	/* Where it is. */
	char cgroup[CW_CGROUP_PATH_SIZE];
	size_t tree_length; /* length of the pod tree's top, as a prefix of `cgroup` */
	bool in_pod_cgroup; /* its parent cgroup is its pod's cgroup */
	bool has_subgroup;  /* its runtime may keep its tasks in a child cgroup */
};

static inline bool cw_container_has_claim(const struct cw_container_info *info)
{
	return info->demand.per_node.total > 0;
}

static inline bool cw_container_may_own(const struct cw_container_info *info)
{
	return info->qos == CW_QOS_GUARANTEED || cw_container_has_claim(info);
}

/* Whether CRI-O would act on its pod's annotations. */
static inline bool cw_crio_runs_hooks(const struct cw_container_info *info)
{
	return info->qos == CW_QOS_GUARANTEED && info->demand.cpu_milli > 0 &&
	       info->demand.cpu_milli % 1000 == 0;
}

/* A claim cannot idle siblings: the scheduler has counted only the CPUs that were claimed. */
static inline bool cw_container_idles_siblings(const struct cw_container_info *info)
{
	return info->demand.tuning.values[CW_TUNABLE_IDLE_SIBLINGS] == CW_TUNING_ENABLE &&
	       !info->may_not_tune && !cw_container_has_claim(info);
}

/* Whether it is a virtual machine that has the shared CPUs in place of mixed ones. */
bool cw_uses_shared_cpus(const struct cw_container_info *info, const struct cw_tuning *tuning);
