#include "policy/pod.h"

#include <limits.h>

const char *cw_qos_name(enum cw_qos qos)
{
	static const char *const names[] = {
		[CW_QOS_BEST_EFFORT] = "BestEffort",
		[CW_QOS_BURSTABLE] = "Burstable",
		[CW_QOS_GUARANTEED] = "Guaranteed",
	};

	return names[qos];
}

int cw_pod_demand(const struct cw_pod_spec *pod, const struct cw_container_spec *container)
{
	int64_t whole = container->cpu_milli / 1000;

	if (pod->qos != CW_QOS_GUARANTEED || pod->has_pod_resources)
		return 0;
	if (whole <= 0 || container->cpu_milli % 1000 != 0)
		return 0;
	return whole < INT_MAX ? (int)whole : INT_MAX;
}

bool cw_pod_names_cpus(const struct cw_pod_spec *pod)
{
	for (size_t i = 0; i < pod->container_count; i++)
		if (pod->containers[i].cpuset)
			return true;
	return false;
}
