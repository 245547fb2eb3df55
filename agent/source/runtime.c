#include "source/runtime.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>

#include "cgroup/cgroup.h"
#include "cgroup/driver.h"
#include "cgroup/undo.h"

bool cw_runtime_is_sandboxing(const char *name)
{
	return strstr(name, "kata") || strstr(name, "runsc") || strstr(name, "gvisor");
}

bool cw_runtime_has_set_cpus(const struct cw_hierarchy *hierarchy, const char *cgroup)
{
	CW_AUTO_CLOSE int dir_fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, cgroup);
	CW_AUTO_CLOSE int fd = openat(dir_fd, "cpuset.cpus", O_RDONLY | O_CLOEXEC);
	struct cw_cpuset own, parents;
	struct cw_cpulist note;

	if (cw_cgroup_read_cpus(fd, &own) < 0 || cw_cpuset_is_empty(&own) ||
	    cw_undo_recall(fd, &note) == 0)
		return false;
	/* On v1 a cgroup inherits by being given a copy. */
	return cw_hierarchy_is_v2(hierarchy) ||
	       (cw_cgroup_read_cpus_at(dir_fd, "../cpuset.cpus", &parents) == 0 &&
		!cw_cpuset_equal(&own, &parents));
}

void cw_runtime_make_monitor(struct cw_container_info *info, struct cw_runtime_signs *signs)
{
	char name[CW_NAME_SIZE];

	/* No container's name has a colon. */
	snprintf(name, sizeof(name), "conmon:%.200s", info->identity.name);
	(void)cw_text_copy(info->identity.name, CW_NAME_SIZE, name);
	info->demand.cpu_milli = 0;
	*signs = (struct cw_runtime_signs){ .is_monitor = true };
}

/*
 * Any pod can carry the annotation, so by itself it counts only when the agent follows kubelet.
 * Otherwise CRI-O must also have put the container on the reserved CPUs.
 */
static bool is_on_platform_cpus(const struct cw_runtime_signs *signs, enum cw_role role,
				const struct cw_cpuset *reserved, enum cw_qos qos)
{
	bool has_cpus = !cw_cpuset_is_empty(&signs->cpus);
	bool is_on_reserved = has_cpus && cw_cpuset_is_subset(&signs->cpus, reserved);

	/* Kubelet gives a pause container no CPUs, so these are CRI-O's infra_ctr_cpuset. */
	if (signs->is_pause && has_cpus)
		return true;
	if (cw_role_follows_kubelet(role))
		return signs->is_platform || (is_on_reserved && qos != CW_QOS_GUARANTEED);
	return signs->is_platform && is_on_reserved;
}

void cw_runtime_conclude(const struct cw_runtime_signs *signs, enum cw_role role,
			 const struct cw_cpuset *reserved, struct cw_container_info *info)
{
	info->is_auxiliary = signs->is_pause || signs->is_monitor;
	info->starts_others = signs->is_monitor || signs->is_sandboxed;
	info->may_use_reserved |= signs->is_monitor;

	/* Where we allocate, nobody else would keep the sandbox off exclusive CPUs. */
	if (signs->is_sandboxed && (cw_role_follows_kubelet(role) || !signs->is_pause))
		info->why_unmanaged = "its pod runs in a sandbox, which its runtime places";
	else if (signs->has_foreign_cpuset)
		info->why_unmanaged = "its runtime has chosen its CPUs";
	else if (is_on_platform_cpus(signs, role, reserved, info->qos))
		info->why_unmanaged = "CRI-O keeps it on the platform's CPUs";
	else if (signs->is_sandboxed && info->qos == CW_QOS_GUARANTEED && !info->ineligible)
		info->why_refused =
			"its pod runs in a sandbox, as under Kata or gVisor, and so shares";
}

/*
 * Newer runtimes convert shares to a weight by a curve through both scales' minimum, default and
 * maximum.
 */
static bool is_curved_weight(int64_t weight, int64_t shares)
{
	double bits = log2((double)shares);

	return fabs(pow(10, (bits - 1) * (bits + 126) / 612) - (double)weight) <= 1;
}

bool cw_runtime_has_applied(const struct cw_hierarchy *hierarchy, const char *cgroup, int64_t milli)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPU, cgroup);
	int64_t shares = cw_driver_shares(milli), weight;
	char text[32];

	if (cw_cgroup_read_text_at(fd, "cpu.shares", text, sizeof(text)) >= 0)
		return strtoll(text, NULL, 10) == shares;
	if (cw_cgroup_read_text_at(fd, "cpu.weight", text, sizeof(text)) < 0)
		return false;
	weight = strtoll(text, NULL, 10);
	return weight == cw_driver_weight(shares) || is_curved_weight(weight, shares);
}
