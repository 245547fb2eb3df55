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

void cw_runtime_make_monitor(struct cw_container_info *info)
{
	char name[CW_NAME_SIZE];

	/* No container's name has a colon. */
	snprintf(name, sizeof(name), "conmon:%.200s", info->identity.name);
	(void)cw_text_copy(info->identity.name, CW_NAME_SIZE, name);
	info->is_monitor = true;
	info->cpu_milli = 0;
	info->runtime_cpus = (struct cw_cpuset){ 0 };
	info->is_platform = info->is_sandboxed = info->is_pause = false;
}

/* Newer runtimes fit a curve through the least, the default and the most of both scales. */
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
