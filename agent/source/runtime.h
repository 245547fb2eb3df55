/* What a runtime has done with a container, as names and cgroups show it. */
#pragma once

#include <stdbool.h>

#include "cgroup/hierarchy.h"
#include "model/container.h"

/* What the key of the annotation of OpenShift's management pods begins with. */
#define CW_PLATFORM_ANNOTATION "target.workload.openshift.io/"

/* Whether a runtime handler, a RuntimeClass or a shim of that name is Kata's or gVisor's. */
bool cw_runtime_is_sandboxing(const char *name);

/* Whether that cgroup has a cpuset of its own that we did not write. */
bool cw_runtime_has_set_cpus(const struct cw_hierarchy *hierarchy, const char *cgroup);

/* Turns what is known of a container into what is known of its conmon. */
void cw_runtime_make_monitor(struct cw_container_info *info);

/* Whether that cgroup has the CPU shares, or the weight, that a runtime gives such a request. */
bool cw_runtime_has_applied(const struct cw_hierarchy *hierarchy, const char *cgroup,
			    int64_t milli);
