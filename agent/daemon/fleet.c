#include "daemon/fleet.h"

#include "base/json.h"
#include "daemon/cluster.h"
#include "daemon/conditions.h"
#include "daemon/gate_keeper.h"
#include "daemon/stall_events.h"
#include "daemon/status.h"
#include "kube/api/cpunode.h"
#include "report/cpunode.h"
#include "report/cures.h"
#include "report/transitions.h"

/* Each look at the node reads all conditions from the kernel, which costs as much as a scrape. */
#define LOOK_PERIOD_NS (60 * CW_SECOND)
#define LOOK_INTERVAL_NS (10 * CW_SECOND)
#define LOOK_BURST 4
#define LEAVE_WAIT_NS (2 * CW_SECOND)

struct cw_fleet {
	struct cw_daemon *daemon;
	struct cw_api *api;
	struct cw_api_cpunode *cpunode;
	struct cw_stall_events *stall_events;
	struct cw_transitions transitions;
	json_t *stalls;    /* of the last day */
	json_t *published; /* without what stamp() adds */

	const char *health;
	bool has_changed;
	bool is_about_to_look; /* at the next tick, when the owners' memory has been counted */
	bool is_leaving;
	uint64_t looked_ns;
	struct cw_rate rate;
};

void cw_fleet_note_change(struct cw_fleet *fleet)
{
	if (fleet)
		fleet->has_changed = true;
}

void cw_fleet_take_losses(struct cw_fleet *fleet, const struct cw_identity *owner,
			  const struct cw_cpuset *cpus, const struct cw_period *losses)
{
	const struct cw_stall stall = fleet ? cw_stall_of(losses) : (struct cw_stall){ 0 };
	json_auto_t *entry = NULL;

	if (!fleet || stall.length_ns < fleet->daemon->settings->stall_threshold_ns)
		return;
	entry = cw_stall_json(&stall, owner, cw_clock_read(CLOCK_REALTIME));
	fleet->has_changed |= cw_stalls_add(fleet->stalls, entry);
	cw_stall_events_add(fleet->stall_events, &stall, owner, cpus);
}

/* The cure for the condition Alone. The other conditions have their cures in their messages. */
static struct cw_error cure_for_alone(struct cw_daemon *daemon)
{
	json_auto_t *status = cw_daemon_status(daemon);
	const struct cw_site site = cw_site_of_status(status);
	struct cw_error shield = cw_cure_describe(CW_CURE_SHIELD_HOST, NULL, &site);

	return *shield.message ? shield : cw_cure_describe(CW_CURE_DRIFT, "it", &site);
}

static void post_condition(void *context, const struct cw_subject *subject, const json_t *condition)
{
	const struct cw_identity *identity = &subject->identity;
	const char *type = cw_json_text(condition, "type");
	struct cw_fleet *fleet = context;
	struct cw_error reason, text;

	if (!cw_api_named_pod(fleet->api, identity->pod_uid, identity->namespace, identity->pod))
		return;
	cw_error_format(&reason, "Not%s", type);
	cw_error_format(&text, "container %s: %s", identity->name,
			cw_json_text(condition, "message"));
	if (cw_text_has_word("Alone", type))
		cw_error_format(&text, "%s; %s", text.message,
				cure_for_alone(fleet->daemon).message);
	cw_api_post_event(fleet->api,
			  &(struct cw_api_event){ identity->pod_uid, identity->name, reason.message,
						  .message = text.message });
}

/* Returns the agent's worst problem, if any. `gate` is room for the message about the gate. */
static struct cw_health judge_health(const struct cw_fleet *fleet, struct cw_error *gate)
{
	const struct cw_daemon *daemon = fleet->daemon;
	struct cw_metrics_input cluster = { 0 };

	cw_cluster_describe(daemon->cluster, &cluster);
	if (fleet->is_leaving)
		return (struct cw_health){
			"Stopped",
			.message =
				daemon->failure
					? daemon->failure_cause.message
					: "the agent has stopped, and this is the last that it saw"
		};
	if (cluster.has_fallen_back)
		return (struct cw_health){ "FellBack",
					   .message = *daemon->settings->mismatch.message
							      ? daemon->settings->mismatch.message
							      : "the agent cannot follow kubelet's "
								"state; its log says why" };
	if (cw_daemon_mode(daemon) == CW_MODE_PAUSED)
		return (struct cw_health){ "Paused",
					   .message = "the agent is paused, and repairs nothing" };
	if (*daemon->reload.fault.message)
		return (struct cw_health){ "BadSettings", .message = daemon->reload.fault.message };
	if (cluster.nri_needed && !cluster.nri_connected)
		return (struct cw_health){
			"NoNRI", .message = "the agent is not connected to the runtime's NRI, so "
					    "containers are placed after they start"
		};
	if (daemon->settings->serves_dra && !cluster.dra_registered)
		return (struct cw_health){ "NoDRA",
					   .message = "kubelet has not accepted the DRA driver" };
	if (cluster.gate_enabled && !cluster.gate_in_force) {
		cw_error_format(gate, "the gate is not in force: %s",
				cw_cluster_gate_problem(daemon->cluster).message);
		return (struct cw_health){ "NoGate", .message = gate->message, .is_minor = true };
	}
	return (struct cw_health){ 0 };
}

/* Whether an owner is so new that its load is not known yet. */
static bool has_new_owner(const struct cw_snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->container_count; i++)
		if (snapshot->containers[i].owner && snapshot->containers[i].lost &&
		    !snapshot->containers[i].lost->busy_window_ns)
			return true;
	return false;
}

/* Returns NULL for want of memory. */
static json_t *look(struct cw_fleet *fleet)
{
	struct cw_daemon *daemon = fleet->daemon;
	CW_AUTO_FREE struct cw_snapshot *snapshot = cw_daemon_snapshot(daemon);
	CW_AUTO(cw_subjects_clear) struct cw_subjects subjects = { 0 };
	json_auto_t *stalls = cw_stalls_worst(fleet->stalls, cw_clock_read(CLOCK_REALTIME));
	struct cw_error gate;
	const struct cw_cpunode_input input = {
		.snapshot = snapshot,
		.subjects = &subjects,
		.topology = cw_ledger_topology(daemon->ledger),
		.explainer = &(struct cw_explainer){ cw_cluster_explain, daemon->cluster },
		.step = cw_node_settings_step(daemon->settings),
		.is_rehearsal = daemon->settings->role == CW_ROLE_REHEARSE,
		.health = judge_health(fleet, &gate),
		.stalls = stalls,
	};
	json_t *status;

	fleet->looked_ns = cw_now();
	fleet->has_changed = false;
	if (!snapshot || cw_daemon_read_conditions(daemon, snapshot, &subjects) < 0)
		return NULL;
	status = cw_cpunode_status(&input);
	fleet->has_changed |= has_new_owner(snapshot);
	/* This comes last, because an Event's cure takes a snapshot that outdates this one. */
	if (!input.is_rehearsal && cw_transitions_take(&fleet->transitions, &subjects))
		fleet->has_changed = true;
	return status;
}

/* Adds the time and the name of the agent's pod. The plugin runs its commands in that pod. */
static json_t *stamp(json_t *status)
{
	json_t *stamped = json_copy(status);

	(void)json_object_update_new(
		stamped, json_pack("{so so*}", "updated",
				   cw_cpunode_time(cw_clock_read(CLOCK_REALTIME)), "agent",
				   json_pack("{ss ss}", "namespace", getenv("POD_NAMESPACE"), "pod",
					     getenv("POD_NAME"))));
	return stamped;
}

static void publish(struct cw_fleet *fleet)
{
	json_auto_t *status = look(fleet), *stamped = NULL;

	if (!status || !cw_cpunode_differs(fleet->published, status))
		return;
	stamped = stamp(status);
	if (!stamped)
		return;
	cw_api_cpunode_publish(fleet->cpunode, stamped);
	json_decref(CW_TAKE(fleet->published, json_incref(status)));
}

/* Takes the day's stalls over from the CPUNode that the previous agent has left. */
static void take_over(void *context, const json_t *status)
{
	struct cw_fleet *fleet = context;
	json_t *each;
	size_t i;

	json_array_foreach(cw_json_at(status, "stalls"), i, each)
		(void)cw_stalls_add(fleet->stalls, each);
	/* A status that is waiting to be written lacks them, and would erase them. */
	if (fleet->published)
		publish(fleet);
}

void cw_fleet_check(struct cw_fleet *fleet)
{
	const char *health;

	if (!fleet || fleet->is_leaving)
		return;
	cw_stall_events_flush(fleet->stall_events);
	health = judge_health(fleet, &(struct cw_error){ "" }).word;
	fleet->has_changed |= CW_TAKE(fleet->health, health) != health;

	if (CW_TAKE(fleet->is_about_to_look, false)) {
		publish(fleet);
	} else if ((fleet->has_changed || cw_now() - fleet->looked_ns >= LOOK_PERIOD_NS) &&
		   cw_rate_allows(&fleet->rate, cw_now(), LOOK_INTERVAL_NS, LOOK_BURST)) {
		cw_memory_watch_refresh(fleet->daemon->memory_watch, fleet->daemon->allocator, 0);
		fleet->is_about_to_look = true;
	}
}

void cw_fleet_take_leave(struct cw_fleet *fleet)
{
	json_auto_t *status = NULL, *stamped = NULL;

	if (!fleet || !cw_daemon_is_ready(fleet->daemon))
		return;
	fleet->is_leaving = true;
	status = look(fleet);
	stamped = stamp(status);
	if (stamped)
		cw_api_cpunode_publish_last(fleet->cpunode, stamped, LEAVE_WAIT_NS);
}

struct cw_fleet *cw_fleet_new(struct cw_daemon *daemon, struct cw_api *api)
{
	CW_AUTO(cw_fleet_free) struct cw_fleet *fleet = malloc(sizeof(*fleet));

	if (!fleet)
		return NULL;
	*fleet = (struct cw_fleet){
		.daemon = daemon,
		.api = api,
		.cpunode = cw_api_cpunode_new(
			&(struct cw_api_cpunode_config){ api, take_over, fleet }),
		.stall_events = cw_stall_events_new(daemon, api),
		.transitions = { post_condition, .context = fleet },
		.stalls = json_array(),
		.has_changed = true,
	};
	return fleet->cpunode && fleet->stall_events && fleet->stalls ? CW_TAKE_PTR(fleet) : NULL;
}

void cw_fleet_free(struct cw_fleet **fleet)
{
	if (!*fleet)
		return;
	cw_stall_events_free(&(*fleet)->stall_events);
	cw_api_cpunode_free(&(*fleet)->cpunode);
	cw_transitions_clear(&(*fleet)->transitions);
	json_decref((*fleet)->stalls);
	json_decref((*fleet)->published);
	cw_free(fleet);
}
