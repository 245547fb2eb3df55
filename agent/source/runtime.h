/* What a runtime has done with a container, as names and cgroups show it. */
#pragma once

#include <stdbool.h>

#include "cgroup/hierarchy.h"
#include "model/container.h"
#include "model/role.h"

/* The prefix of the annotation that marks OpenShift's management pods. */
#define CW_PLATFORM_ANNOTATION "target.workload.openshift.io/"

/* Signs that a runtime places a container itself. { 0 } has none. */
struct cw_runtime_signs {
	bool is_pause;
	bool is_sandboxed;       /* its pod's work is done in the pause container's cgroup */
	bool is_monitor;         /* CRI-O's conmon, which is no container of kubelet's */
	bool is_platform;        /* it says that it is one of OpenShift's management pods */
	bool has_foreign_cpuset; /* a cpuset that neither the agent nor kubelet chose */
	struct cw_cpuset cpus;   /* what CRI-O gave it when it was made */
};

/* Fills in what the signs imply. The operator's rules must already be in `info`. */
void cw_runtime_conclude(const struct cw_runtime_signs *signs, enum cw_role role,
			 const struct cw_cpuset *reserved, struct cw_container_info *info);

/* Whether a runtime handler, a RuntimeClass or a shim of that name is Kata's or gVisor's. */
bool cw_runtime_is_sandboxing(const char *name);

/* Whether that cgroup has a cpuset of its own that we did not write. */
bool cw_runtime_has_set_cpus(const struct cw_hierarchy *hierarchy, const char *cgroup);

/* Turns what is known of a container into what is known of its conmon. */
void cw_runtime_make_monitor(struct cw_container_info *info, struct cw_runtime_signs *signs);

/* Whether that cgroup has the CPU shares, or the weight, that a runtime gives such a request. */
bool cw_runtime_has_applied(const struct cw_hierarchy *hierarchy, const char *cgroup,
			    int64_t milli);
