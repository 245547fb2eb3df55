/*
 * What NRI adds to the pod tree: CPUs are cleared before a container is made, its cpuset is
 * verified before it starts, and it can be refused or resized.
 */
#pragma once

#include "source/pod_tree.h"
#include "source/refusals.h"

/*
 * Marks a container that the agent has seen and given no cpuset. The value is the container's id,
 * which a pod's author cannot know.
 */
#define CW_LEFT_ALONE_ANNOTATION "cpuwarden/left-alone"

struct cw_nri_plugin;

struct cw_nri_plugin_config {
	const char *socket_path;
	const char *runtime_state_dir; /* NULL for the usual ones */
	struct cw_sink sink;
	struct cw_pod_tree *tree;
	struct cw_refusals *refusals;
	bool refuse_unplaceable;
	/* Whether the plugin may give the runtime cpusets now. If not, it only observes. */
	bool (*may_place)(void *context);
	bool (*may_write)(void *context); /* is also true while kubelet allocates */
	bool (*is_gated)(void *context);  /* whether the gate is in force */
	void *context;
};

int cw_nri_plugin_new(struct event_base *base, const struct cw_nri_plugin_config *config,
		      struct cw_nri_plugin **plugin, struct cw_error *error);
void cw_nri_plugin_free(struct cw_nri_plugin **plugin);

/* Both accept NULL. The first resumes the runtime's call that was postponed, if there is one. */
void cw_nri_plugin_resume(struct cw_nri_plugin *plugin);
bool cw_nri_plugin_is_connected(const struct cw_nri_plugin *plugin);
/* A number that changes with each connection, and is 0 while there is none. It accepts NULL. */
uint64_t cw_nri_plugin_connection(const struct cw_nri_plugin *plugin);
