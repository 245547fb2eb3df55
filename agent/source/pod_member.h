/* One cgroup of kubelet's tree, and its container's request, from the bundle and later resizes. */
#pragma once

#include <sys/queue.h>

#include "cgroup/driver.h"
#include "source/runtime.h"

/* The cgroup of a pod or of a container. */
struct cw_pod_member {
	TAILQ_ENTRY(cw_pod_member) link;
	struct cw_pod_path parsed;
	size_t tree_length;
	uint64_t cgroup_id; /* 0 until it is started */
	int64_t milli;      /* what it asks for */
	uint64_t set_up_by_ns;
	uint64_t running_since_ns; /* kept while it is postponed */
	bool is_postponed;
	bool is_resized; /* the request in its bundle is out of date */
	bool is_new;
	bool has_subgroup; /* set once, so that recreating the subgroup cannot keep us busy */
	bool identified;
	bool unfinished; /* each scan emits it again */
	bool complained;
	bool seen;
	char path[];
};

/* If its bundle cannot be read, the result is `unidentified`. */
struct cw_container_info cw_pod_member_describe(struct cw_pod_member *member,
						const struct cw_hierarchy *hierarchy,
						const char *runtime_state_dir,
						struct cw_runtime_signs *signs);

/* As cw_pod_tree_resize() and cw_pod_tree_check_request(). */
void cw_pod_member_resize(struct cw_pod_member *member, const struct cw_hierarchy *hierarchy,
			  int64_t milli);
int64_t cw_pod_member_check_request(const struct cw_pod_member *member,
				    const struct cw_hierarchy *hierarchy, int64_t milli);
