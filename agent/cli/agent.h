/* The parts of a running agent. All but the enforcer belong to the ordinary thread. */
#pragma once

#include "cpuwarden/enforce/loop.h"
#include "cpuwarden/node/checkpoint.h"
#include "cpuwarden/node/control.h"
#include "cpuwarden/report/http.h"
#include "cpuwarden/report/incident_log.h"
#include "cpuwarden/report/metrics.h"
#include "cpuwarden/source/run.h"
#include "node_settings.h"

#define CW_PAUSE_ANNOTATION "cpuwarden/paused"

struct cw_cluster;

enum cw_pauser {
	CW_PAUSED_BY_COMMAND,
	CW_PAUSED_BY_ANNOTATION,
	CW_PAUSER_COUNT,
};

/* What the loop leaves for this thread to pick up. */
enum cw_channel {
	CW_CHANNEL_LOG,
	CW_CHANNEL_INCIDENTS,
	CW_CHANNEL_SCAN,
	CW_CHANNEL_COUNT,
};

struct cw_agent {
	struct cw_node_settings settings;
	struct cw_hierarchy hierarchy;
	struct event_base *base;
	struct cw_sink sink;
	int exit_status;

	/* The loop changes it only while this thread waits in the sink, so both may read it. */
	struct cw_ledger *ledger;
	struct cw_bpf *bpf;
	struct cw_loop *loop;
	struct cw_enforcer *enforcer;
	int channels[CW_CHANNEL_COUNT][2];
	struct event *channel_events[CW_CHANNEL_COUNT];

	int state_fd;
	struct cw_checkpoint saved;
	bool unsaved;
	struct event *save_timer;
	uint64_t checkpoint_errors;
	bool paused[CW_PAUSER_COUNT];
	bool synced;

	struct cw_run *run;
	struct cw_cluster *cluster; /* NULL unless kubelet's pods are watched */
	struct cw_control_server *control;
	struct cw_http *http;
	struct cw_incident_log incident_log;
};

/* agent_state.c */
int cw_agent_restore(struct cw_agent *agent, struct cw_error *error);
int cw_agent_handle_event(void *agent, const struct cw_event *event, struct cw_answer *answer);
int cw_agent_set_paused(struct cw_agent *agent, enum cw_pauser pauser, bool paused,
			struct cw_error *error);
bool cw_agent_may_write(const struct cw_agent *agent);
/* The caller frees it. NULL for want of memory. */
struct cw_snapshot *cw_agent_snapshot(struct cw_agent *agent);

/* agent_service.c */
int cw_agent_open_channels(struct cw_agent *agent, struct cw_error *error);
void cw_agent_close_channels(struct cw_agent *agent);
cw_control_handler cw_agent_handle_request;
struct cw_http_handlers cw_agent_http_handlers(struct cw_agent *agent);

/* agent_cluster.c: all that there is only beside a kubelet. Each accepts NULL for `cluster`. */
int cw_cluster_new(struct cw_agent *agent, struct cw_cluster **cluster, struct cw_error *error);
int cw_cluster_start(struct cw_cluster *cluster, struct cw_error *error);
void cw_cluster_free(struct cw_cluster **cluster);
int cw_cluster_revision_fd(const struct cw_cluster *cluster);
void cw_cluster_after_event(struct cw_cluster *cluster, bool pools_changed);
void cw_cluster_report(struct cw_cluster *cluster, const struct cw_incident *incident);
void cw_cluster_describe(const struct cw_cluster *cluster, struct cw_metrics_input *input);
