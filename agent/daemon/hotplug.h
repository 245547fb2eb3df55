/*
 * Polls for CPUs that come and go, by hotplug or because another manager takes them, and tells the
 * allocator.
 */
#pragma once

#include <event2/event.h>

#include "cgroup/trees.h"
#include "model/request.h"
#include "model/withheld.h"

struct cw_hotplug_config {
	const struct cw_hierarchy *hierarchy;
	const struct cw_trees *trees;
	const char *cgroup_root;
	struct cw_sink sink;
	bool (*may_write)(void *context);
	const char **(*pinned_cgroups)(void *context); /* as cw_pins_cgroups(); may give NULL */
	void *context;
};

struct cw_hotplug {
	struct cw_hotplug_config config;
	int online_fd;
	int root_fd; /* on v2, the root's effective CPUs: all that are in no partition */
	int wake_fd;
	struct event *wake_event;

	/* At the last look. */
	struct cw_cpuset online;
	struct cw_cpuset root_cpus;
	struct cw_withheld found_held; /* these two count a pin's own partition as another's */
	struct cw_cpuset found_ours;
	struct cw_withheld held;
	struct cw_withheld withheld; /* `held`, plus formerly held CPUs that our root still lacks */
	struct cw_cpuset ours;       /* in partitions, and not withheld */
	_Atomic uint64_t in_our_partitions[CW_CPUSET_WORDS]; /* the same, for the other thread */

	struct cw_cpuset told;
	bool lacks_topology;
};

#define CW_HOTPLUG_OFF ((struct cw_hotplug){ .online_fd = -1, .root_fd = -1, .wake_fd = -1 })

/* Fails if the pod trees cannot have all of the CPUs that nobody holds. Changes nothing. */
int cw_hotplug_start(struct cw_hotplug *hotplug, struct event_base *base,
		     const struct cw_hotplug_config *config, const struct cw_cpuset *online,
		     struct cw_error *error);
void cw_hotplug_stop(struct cw_hotplug *hotplug);

/* Emits a request if the CPUs that can be used have changed. */
void cw_hotplug_check(struct cw_hotplug *hotplug);

/* Whether any of `cpus` has gone. If so, a check follows soon. Any thread may ask. */
bool cw_hotplug_explains(const struct cw_hotplug *hotplug, const struct cw_cpuset *cpus);
