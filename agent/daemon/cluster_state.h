/* What the files that deal with a cluster share. */
#pragma once

#include "daemon/cluster.h"
#include "daemon/gate_keeper.h"
#include "source/dra/driver.h"
#include "source/kubelet_state.h"
#include "source/nri_plugin.h"
#include "source/pod_facts.h"

struct cw_cluster {
	struct cw_daemon *daemon;
	struct cw_pod_facts facts;
	char reserved_namespaces[2 * CW_NAME_SIZE];
	struct cw_api *api;
	struct cw_kubelet_state *kubelet_state;
	struct cw_pod_tree *tree;
	struct cw_nri_plugin *nri;
	struct cw_refusals refusals;
	struct cw_gate_keeper gate;
	bool has_told_of_host;

	/* Until the pods that are running have been emitted. */
	cw_cluster_started *on_started;
	struct event *label_timer; /* pending while the first list of pods is awaited */

	/* The DRA driver exists if we allocate, or if an earlier agent has left claims. */
	struct cw_claims claims;
	struct cw_dra_driver *dra;

	struct event *check_timer;
	const char *hindrance; /* the last logged reason for keeping the taint */
	bool is_leaving;
};

static inline bool cw_cluster_allocates(const struct cw_cluster *cluster)
{
	return cluster->daemon->settings->role == CW_ROLE_ALLOCATE &&
	       cw_daemon_is_static(cluster->daemon);
}

/* Whether owners depend on NRI to start with their CPUs. */
static inline bool cw_cluster_needs_nri(const struct cw_cluster *cluster)
{
	return cw_cluster_allocates(cluster) && *cluster->daemon->settings->nri_socket;
}

/* Call this before starting the pod tree source, whose containers may have claims. */
int cw_cluster_start_scheduling(struct cw_cluster *cluster, struct cw_error *error);
