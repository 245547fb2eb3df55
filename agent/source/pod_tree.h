/* Finds kubelet's pods and containers by their cgroups, under any runtime. Changes no setting. */
#pragma once

#include <event2/event.h>

#include "cgroup/trees.h"
#include "kernel/bpf.h"
#include "model/request.h"
#include "source/cgroup_events.h"

struct cw_pod_tree;

/* What is pointed to must outlive the source. */
struct cw_pod_tree_config {
	const struct cw_hierarchy *hierarchy;
	struct cw_bpf *bpf;
	struct cw_cgroup_events *events;
	struct cw_sink sink;
	const struct cw_trees *trees;
	const char *runtime_state_dir; /* NULL for the usual ones */
	uint64_t period_ns;
};

/* Emits what is running before it returns. */
int cw_pod_tree_new(struct event_base *base, const struct cw_pod_tree_config *config,
		    struct cw_pod_tree **tree, struct cw_error *error);
void cw_pod_tree_free(struct cw_pod_tree **tree);

/* Handles the cgroup events that are waiting, so that pods that have ended hold no CPUs. */
void cw_pod_tree_catch_up(struct cw_pod_tree *tree);

/* Whether `path` is the cgroup of one of kubelet's pods or containers. */
bool cw_pod_tree_parse(const struct cw_pod_tree *tree, const char *path,
		       struct cw_pod_path *parsed);

/* Whether that container's pod exists. If so, its end will be emitted. */
bool cw_pod_tree_has_pod_of(struct cw_pod_tree *tree, const char *path);

/* Whether the pod with that UID exists. Waiting cgroup events are handled first. */
bool cw_pod_tree_has_pod(struct cw_pod_tree *tree, const char *pod_uid);

/* Says that the container in cgroup `path` now asks for that amount, whatever its bundle says. */
void cw_pod_tree_resize(struct cw_pod_tree *tree, const char *path, int64_t milli);

/* The container's real request, given that its runtime reports `milli`. CRI-O forgets resizes. */
int64_t cw_pod_tree_check_request(const struct cw_pod_tree *tree, const char *path, int64_t milli);

/* Says that the container with that id has been through admission already. */
void cw_pod_tree_expect(struct cw_pod_tree *tree, const char *container_id);

/* The runtime has set up the container in cgroup `path`: places it, or checks that it is placed. */
int cw_pod_tree_confirm(struct cw_pod_tree *tree, const char *path, struct cw_answer *answer);

/* Emits a pod's containers again, as more has become known about it. */
void cw_pod_tree_reconsider(struct cw_pod_tree *tree, const char *pod_uid);

/* Emits again each container whose request was postponed. */
void cw_pod_tree_resume(struct cw_pod_tree *tree);

/* Like cw_pod_tree_has_pod(), but it handles no waiting events, and so emits nothing. */
bool cw_pod_tree_knows_pod(const struct cw_pod_tree *tree, const char *pod_uid);
