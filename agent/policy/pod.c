#include "policy/pod.h"

#include <limits.h>
#include <string.h>

const char *cw_qos_name(enum cw_qos qos)
{
	static const char *const names[] = {
		[CW_QOS_BEST_EFFORT] = "BestEffort",
		[CW_QOS_BURSTABLE] = "Burstable",
		[CW_QOS_GUARANTEED] = "Guaranteed",
	};

	return names[qos];
}

const char *cw_container_kind_name(enum cw_container_kind kind)
{
	static const char *const names[] = {
		[CW_CONTAINER_APP] = "app",
		[CW_CONTAINER_INIT] = "init",
		[CW_CONTAINER_SIDECAR] = "sidecar",
	};

	return names[kind];
}

bool cw_container_kind_parse(const char *name, enum cw_container_kind *kind)
{
	for (*kind = CW_CONTAINER_APP; *kind <= CW_CONTAINER_SIDECAR; (*kind)++)
		if (strcmp(cw_container_kind_name(*kind), name) == 0)
			return true;
	return false;
}

int cw_pod_demand(const struct cw_pod_spec *pod, const struct cw_container_spec *container)
{
	int64_t whole = container->cpu_milli / 1000;

	if (container->per_node)
		return container->per_node->total;
	if (pod->qos != CW_QOS_GUARANTEED || pod->has_pod_resources)
		return 0;
	if (whole <= 0 || container->cpu_milli % 1000 != 0)
		return 0;
	return whole < INT_MAX ? (int)whole : INT_MAX;
}

void cw_pod_explain_sharing(enum cw_qos qos, const char *qos_cause, int64_t cpu_milli,
			    struct cw_error *why)
{
	if (qos != CW_QOS_GUARANTEED)
		cw_error_format(why, "%s: %s", cw_qos_name(qos),
				qos_cause ?: "it is not Guaranteed");
	else if (cpu_milli == 0)
		cw_error_format(why, "no CPU request");
	else
		cw_error_format(why, "%lldm is not a whole number of CPUs", (long long)cpu_milli);
}

bool cw_pod_names_cpus(const struct cw_pod_spec *pod)
{
	for (size_t i = 0; i < pod->container_count; i++)
		if (pod->containers[i].cpuset || pod->containers[i].per_node)
			return true;
	return false;
}
