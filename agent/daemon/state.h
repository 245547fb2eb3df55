/* The parts of a running agent. All but the enforcer belong to the ordinary thread. */
#pragma once

#include "daemon/checkpoint.h"
#include "daemon/control.h"
#include "daemon/intrusions.h"
#include "enforce/loop.h"
#include "report/history.h"
#include "report/http.h"
#include "report/incident.h"
#include "report/incident_log.h"
#include "report/metrics.h"
#include "settings/node_settings.h"
#include "source/run/run.h"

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

/* Each is logged at its own rate, so that a flood of one hides nothing of the others. */
enum cw_topic {
	CW_TOPIC_VIOLATIONS,
	CW_TOPIC_INTRUSIONS,
	CW_TOPIC_OTHER,
	CW_TOPIC_COUNT,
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
	struct event *watchdog_timer;

	struct cw_history *history;
	struct cw_incident_log logs[CW_TOPIC_COUNT];

	struct event *patrol_timer;
	struct cw_intrusions *intrusions;
	bool host_has_intruded;
	int online_fd;
	struct cw_cpuset online;

	struct cw_cpuset exclusive;
	struct cw_shield_status shields;
	bool shield_is_failing[CW_SHIELD_COUNT];
	uint64_t shielded_ns; /* when all were last looked at, or 0 */
};

/* agent_state.c */
int cw_agent_restore(struct cw_agent *agent, struct cw_error *error);
int cw_agent_handle_event(void *agent, const struct cw_event *event, struct cw_answer *answer);
int cw_agent_set_paused(struct cw_agent *agent, enum cw_pauser pauser, bool paused,
			struct cw_error *error);
bool cw_agent_may_write(const struct cw_agent *agent);
void cw_agent_keep_to_reserved_cpus(struct cw_agent *agent);
/* The caller frees it. NULL for want of memory. */
struct cw_snapshot *cw_agent_snapshot(struct cw_agent *agent);
/* The same, with the time of the intruders that are running now. */
struct cw_snapshot *cw_agent_settled_snapshot(struct cw_agent *agent);

/* agent_channels.c */
int cw_agent_open_channels(struct cw_agent *agent, struct cw_error *error);
void cw_agent_drain_channels(struct cw_agent *agent);
void cw_agent_close_channels(struct cw_agent *agent);
void cw_agent_report(void *agent, const struct cw_incident *incident);

/* agent_requests.c */
cw_control_handler cw_agent_handle_request;

/* agent_service.c */
struct cw_http_handlers cw_agent_http_handlers(struct cw_agent *agent);
int cw_agent_notify_ready(struct cw_agent *agent, struct cw_error *error);
void cw_agent_notify_stopping(void);

/* agent_patrol.c */
int cw_agent_start_patrol(struct cw_agent *agent, struct cw_error *error);
void cw_agent_follow_hotplug(struct cw_agent *agent);
void cw_agent_collect_intrusions(struct cw_agent *agent);

/* agent_shields.c */
void cw_agent_update_shield(struct cw_agent *agent, enum cw_shield shield);
void cw_agent_update_shields(struct cw_agent *agent);

/* agent_cluster.c: all that there is only beside a kubelet. Each accepts NULL for `cluster`. */
int cw_cluster_new(struct cw_agent *agent, struct cw_cluster **cluster, struct cw_error *error);
int cw_cluster_start(struct cw_cluster *cluster, struct cw_error *error);
void cw_cluster_free(struct cw_cluster **cluster);
int cw_cluster_revision_fd(const struct cw_cluster *cluster);
void cw_cluster_after_event(struct cw_cluster *cluster, bool pools_changed);
void cw_cluster_report(struct cw_cluster *cluster, const struct cw_evidence *evidence);
void cw_cluster_describe(const struct cw_cluster *cluster, struct cw_metrics_input *input);
