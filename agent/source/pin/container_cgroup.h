/* How Docker and Podman name their containers' cgroups, under either cgroup driver. */
#pragma once

#include "cgroup/hierarchy.h"
#include "model/pin.h"

#define CW_ENGINE_ID_SIZE 65

/* Returns whether the cgroup is that engine's, and if so the container's id. */
bool cw_container_cgroup_parse(enum cw_pin_kind engine, const char *path,
			       char id[CW_ENGINE_ID_SIZE]);

/* Whether only the host's root can have made the cgroup: no user or container owns an ancestor. */
bool cw_container_cgroup_is_roots(const struct cw_hierarchy *hierarchy, const char *path);

/* Whether the cgroup is a Podman pod's. A pod counts as a container, but has others within it. */
bool cw_container_cgroup_is_pods(const char *path);
