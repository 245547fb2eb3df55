/*
 * The sources that exist only on a Kubernetes node: kubelet's pods and state, NRI, DRA and the API.
 */
#pragma once

#include "daemon/state.h"
#include "report/incident.h"
#include "report/metrics.h"

/* `code` is 0, or -errno with `error` set. */
typedef void cw_cluster_started(struct cw_daemon *daemon, int code, const struct cw_error *error);

int cw_cluster_new(struct cw_daemon *daemon, struct cw_cluster **cluster, struct cw_error *error);
void cw_cluster_free(struct cw_cluster **cluster);

/*
 * Emits the pods that are running, and then calls `on_started`. That is at once, or else from the
 * event loop once the API server and kubelet have had their time to tell of those pods.
 */
void cw_cluster_start(struct cw_cluster *cluster, cw_cluster_started *on_started);

/* All of these accept NULL for `cluster`. */

/* NULL if there is no API server. */
struct cw_api *cw_cluster_api(const struct cw_cluster *cluster);

/* Brings the claims, the slices and the taint in step, once the agent is ready. */
void cw_cluster_check(struct cw_cluster *cluster);
void cw_cluster_check_soon(struct cw_cluster *cluster);

/* At shutdown, restores the taint if the settings ask for that. Runs the event loop meanwhile. */
void cw_cluster_take_leave(struct cw_cluster *cluster);

/* The CPUs of the owners whose pods are not Guaranteed. */
struct cw_cpuset cw_cluster_fenced_owners(const struct cw_cluster *cluster);

/* For a struct cw_explainer. */
bool cw_cluster_explain(void *cluster, const struct cw_container_info *info, struct cw_error *why);

void cw_cluster_report(struct cw_cluster *cluster, const struct cw_incident_report *report);
void cw_cluster_describe(const struct cw_cluster *cluster, struct cw_metrics_input *input);
void cw_cluster_add_to_status(const struct cw_cluster *cluster, json_t *status);
/* Adds the containers that we have refused. Call it after adding the running ones. */
int cw_cluster_add_subjects(struct cw_cluster *cluster, struct cw_subjects *subjects);

/* Each posts one Event on the node, in place of the same Event on every pod. */
void cw_cluster_tell_of_kubelet(struct cw_cluster *cluster);
void cw_cluster_tell_of_host(struct cw_cluster *cluster);

/* The pods' assignments, as a cpu_manager_state that kubelet's static policy accepts. */
int cw_cluster_kubelet_state(const struct cw_cluster *cluster, json_t **state,
			     struct cw_error *error);

/* For the request SYNCED. The caller frees the list. Returns 0 or -ENOMEM. */
int cw_cluster_list_claimants(const struct cw_cluster *cluster, struct cw_container_info **list,
			      size_t *count);
