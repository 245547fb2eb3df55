/* What the ordinary thread looks at each second, since nothing announces it. */
#include <fcntl.h>

#include "base/events.h"
#include "base/log.h"
#include "cgroup/cgroup.h"
#include "daemon/state.h"
#include "kernel/hwloc.h"

#define PATROL_INTERVAL_NS CW_SECOND

void cw_agent_follow_hotplug(struct cw_agent *agent)
{
	CW_AUTO_FREE struct cw_topology *topology = NULL;
	struct cw_answer answer = { 0 };
	struct cw_cpuset online;
	int r;

	if (!agent->synced || cw_cgroup_read_cpus(agent->online_fd, &online) < 0 ||
	    cw_cpuset_equal(&online, &agent->online))
		return;
	cw_log_info("CPUs %s are online, where %s were", CW_CPULIST(&online),
		    CW_CPULIST(&agent->online));
	agent->online = online;
	r = cw_hwloc_load(NULL, &topology, &answer.refusal.error);
	if (r == 0)
		r = cw_emit(&agent->sink,
			    &(struct cw_event){ .type = CW_EVENT_TOPOLOGY, .topology = topology },
			    &answer);
	if (r < 0)
		cw_log_warning("cannot allocate by the new topology: %s; offline CPUs are left out "
			       "of cpusets, but may still be promised",
			       answer.refusal.error.message);
}

struct inquiry {
	const struct cw_enforcer *enforcer;
	uint64_t cgroup_id;
	struct cw_identity *identity;
	bool found;
};

static void inquire(void *context)
{
	struct inquiry *inquiry = context;

	inquiry->found =
		cw_enforcer_identify(inquiry->enforcer, inquiry->cgroup_id, inquiry->identity);
}

static bool identify(void *context, uint64_t cgroup_id, struct cw_identity *identity)
{
	struct cw_agent *agent = context;
	struct inquiry inquiry = { agent->enforcer, cgroup_id, identity, false };

	cw_loop_call(agent->loop, inquire, &inquiry);
	return inquiry.found;
}

void cw_agent_collect_intrusions(struct cw_agent *agent)
{
	agent->host_has_intruded |= cw_intrusions_collect(agent->intrusions);
}

static CW_CALLBACK(patrol, context)
{
	struct cw_agent *agent = context;

	cw_agent_follow_hotplug(agent);
	cw_agent_collect_intrusions(agent);
	/* A host process there means that something has got round the shield. */
	if (CW_TAKE(agent->host_has_intruded, false))
		cw_agent_update_shield(agent, CW_SHIELD_HOST);
	if (cw_now() - agent->shielded_ns >= agent->settings.period_ns)
		cw_agent_update_shields(agent);
	for (int topic = 0; topic < CW_TOPIC_COUNT; topic++)
		cw_incident_log_flush(&agent->logs[topic]);
}

int cw_agent_start_patrol(struct cw_agent *agent, struct cw_error *error)
{
	const struct cw_intrusions_config config = { agent->bpf, identify, cw_agent_report, agent };

	agent->online = cw_ledger_topology(agent->ledger)->online;
	agent->online_fd = open(CW_ONLINE_FILE, O_RDONLY | O_CLOEXEC);
	if (agent->online_fd < 0)
		return cw_fail(error, cw_errno(), "cannot open " CW_ONLINE_FILE ": %m; mount /sys");
	agent->intrusions = cw_intrusions_new(&config);
	agent->patrol_timer = cw_event_every(agent->base, PATROL_INTERVAL_NS, patrol, agent);
	return agent->intrusions && agent->patrol_timer ? 0 : cw_fail_oom(error);
}
