/* The sources that there are only beside a kubelet: its pods and state, NRI and the API server. */
#pragma once

#include "daemon/state.h"
#include "report/incident.h"
#include "report/metrics.h"

/* Emits the pods that are running before it returns. */
int cw_cluster_new(struct cw_daemon *daemon, struct cw_cluster **cluster, struct cw_error *error);
void cw_cluster_free(struct cw_cluster **cluster);

/* Both accept NULL for `cluster`. */
void cw_cluster_report(struct cw_cluster *cluster, const struct cw_incident_report *report);
void cw_cluster_describe(const struct cw_cluster *cluster, struct cw_metrics_input *input);
