/* A cgroup that is pinned by its path has no manager to ask or to tell. */
#include <string.h>

#include "source/pin/call.h"
#include "source/pin/kind.h"
#include "source/pin/restore.h"

static void find(struct cw_pin_call *call)
{
	const struct cw_hierarchy *hierarchy = call->pins->config.hierarchy;
	char *path = call->found.cgroup;
	CW_AUTO_CLOSE int fd = -1;
	int r = 0;

	(void)cw_cgroup_path_join(path, "/", cw_pin_workload_name(&call->found.workload));
	fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, path);
	if (fd < 0 && !call->may_be_absent)
		r = cw_fail(&call->error, fd,
			    "cannot open cgroup %.300s: %s; give its path below %s", path,
			    strerror(-fd), hierarchy->mounts[CW_CONTROLLER_CPUSET].path);
	cw_pin_call_finish(call, r);
}

static bool has_cgroup(const struct cw_pin *pin, const char *path)
{
	return strcmp(cw_pin_workload_name(&pin->terms.spec.workload), path + 1) == 0;
}

static void restore(struct cw_pin_call *call)
{
	cw_pin_call_finish(call, cw_pin_restore_cgroup(call->pin, NULL, &call->error));
}

const struct cw_pin_kind_ops cw_pin_cgroups = {
	.find = find,
	.has_cgroup = has_cgroup,
	.restore = restore,
};
