/* Answers the sources: changes the ledger, and has the kernel follow before it returns. */
#include <string.h>

#include "enforce/internal.h"

typedef int ledger_change(struct cw_ledger *, const struct cw_pod_spec *, struct cw_refusal *);

static int change_for_one(struct cw_enforcer *enforcer, ledger_change *change,
			  const struct cw_container_info *info, struct cw_refusal *refusal)
{
	const struct cw_container_spec container = {
		.name = info->identity.name,
		.kind = info->kind,
		.cpu_milli = info->cpu_milli,
		.device_nodes = info->device_nodes,
		.device_count = info->device_count,
	};
	const struct cw_pod_spec pod = {
		.uid = info->identity.pod_uid,
		.qos = info->qos,
		.containers = &container,
		.container_count = 1,
	};

	return change(enforcer->config.ledger, &pod, refusal);
}

int cw_resize_in_ledger(struct cw_enforcer *enforcer, const struct cw_container_info *info,
			struct cw_refusal *refusal)
{
	return change_for_one(enforcer, cw_ledger_resize, info, refusal);
}

bool cw_is_waiting(const struct cw_enforcer *enforcer, const struct cw_container_info *info)
{
	return cw_enforcer_manages_cpus(enforcer) && !enforcer->followed && cw_demand(info) > 0 &&
	       !cw_assignment_of(enforcer, info);
}

static void report_refusal(struct cw_enforcer *enforcer, const struct cw_container_info *info,
			   const struct cw_refusal *refusal)
{
	struct cw_incident incident = {
		.kind = CW_KIND_REFUSAL,
		.noticed_ns = cw_now(),
		.container = info->identity,
		.cpu = -1,
	};
	struct cw_error text;

	cw_error_format(&text, "%s: %s", cw_refusal_reason_name(refusal->reason),
			refusal->error.message);
	cw_incident_leave(&incident, text.message);
	cw_incident_raise(enforcer, &incident, false);
}

int cw_try_admit(struct cw_enforcer *enforcer, const struct cw_container_info *info,
		 const struct cw_pod_spec *pod, struct cw_refusal *refusal)
{
	return pod ? cw_ledger_admit(enforcer->config.ledger, pod, refusal)
		   : change_for_one(enforcer, cw_ledger_admit, info, refusal);
}

/* It counts the attempt as kubelet does. */
int cw_allocate(struct cw_enforcer *enforcer, const struct cw_container_info *info,
		const struct cw_pod_spec *pod, struct cw_refusal *refusal)
{
	int r = cw_try_admit(enforcer, info, pod, refusal);

	enforcer->counters.pinning_requests++;
	if (r < 0) {
		enforcer->counters.pinning_errors++;
		report_refusal(enforcer, info, refusal);
	}
	return r;
}

static int admit(struct cw_enforcer *enforcer, const struct cw_event *event,
		 struct cw_refusal *refusal)
{
	const struct cw_container_info *info = event->container;
	const struct cw_assignment *earlier = cw_assignment_of(enforcer, info);
	struct cw_assignment replaced = { 0 };
	int r = 0;

	/* A container that comes back with another request is a new one under an old name. */
	if (earlier && !info->ineligible && cw_cpuset_count(&earlier->cpus) != cw_demand(info)) {
		replaced = *earlier;
		(void)cw_ledger_release_container(enforcer->config.ledger, replaced.pod_uid,
						  replaced.container);
	} else if (!cw_is_waiting(enforcer, info)) {
		return 0;
	}

	if (cw_is_waiting(enforcer, info))
		r = cw_allocate(enforcer, info, event->pod, refusal);
	if (r < 0 && replaced.pod_uid[0])
		(void)cw_ledger_restore(enforcer->config.ledger, &replaced,
					&(struct cw_error){ "" });
	if (r == 0)
		cw_place_all(enforcer);
	return r;
}

static int change_topology(struct cw_enforcer *enforcer, const struct cw_topology *topology,
			   struct cw_error *error)
{
	int r = cw_ledger_set_topology(enforcer->config.ledger, topology, error);

	if (r < 0)
		return r;
	enforcer->online = topology->online;
	cw_hand_on_freed_cpus(enforcer);
	return 0;
}

static bool is_same(const struct cw_container *container, const struct cw_container_info *info)
{
	return strcmp(container->info.identity.pod_uid, info->identity.pod_uid) == 0 &&
	       strcmp(container->info.identity.name, info->identity.name) == 0;
}

static int resize(struct cw_enforcer *enforcer, const struct cw_container_info *info,
		  struct cw_refusal *refusal)
{
	const struct cw_assignment *assignment = cw_assignment_of(enforcer, info);
	struct cw_container *container;
	bool is_news = false;
	int r;

	TAILQ_FOREACH(container, &enforcer->containers, link)
		is_news |= is_same(container, info) && container->info.cpu_milli != info->cpu_milli;
	if (assignment)
		is_news = cw_cpuset_count(&assignment->cpus) * INT64_C(1000) != info->cpu_milli;
	if (!is_news || enforcer->followed || (info->ineligible && !assignment))
		return 0;

	r = cw_resize_in_ledger(enforcer, info, refusal);
	if (r < 0) {
		report_refusal(enforcer, info, refusal);
		return r;
	}
	TAILQ_FOREACH(container, &enforcer->containers, link)
		if (is_same(container, info))
			container->info.cpu_milli = info->cpu_milli;
	cw_hand_on_freed_cpus(enforcer);
	return 0;
}

static const struct cw_container *find_lingerer(const struct cw_container *owner)
{
	const struct cw_container *other;

	TAILQ_FOREACH(other, &owner->enforcer->containers, link)
		if (other->failing && !other->exclusive &&
		    cw_cpuset_overlaps(&other->allowed, &owner->wanted))
			break;
	return other;
}

static int start(struct cw_enforcer *enforcer, const struct cw_event *event,
		 struct cw_answer *answer)
{
	const struct cw_container_info *info = event->container;
	struct cw_error *error = &answer->refusal.error;
	const struct cw_container *lingerer;
	struct cw_container *container;
	int r = cw_container_track(enforcer, info, &container);

	if (r == -E2BIG)
		return cw_fail(error, r,
			       "this node has %d containers, the most that can be tracked",
			       CW_MAX_CONTAINERS);
	if (r < 0)
		return cw_fail(error, r, "cannot track cgroup %s: %s", info->cgroup, strerror(-r));
	answer->cgroup_id = container->id;
	cw_claim_pod(enforcer, info->identity.pod_uid);
	if (!enforcer->synced)
		return 0;

	/* Since it was admitted, its pod may have become eligible or CPUs free. */
	if (cw_is_waiting(enforcer, info) &&
	    cw_try_admit(enforcer, info, event->pod, &answer->refusal) == 0)
		cw_place_all(enforcer);
	r = cw_place(container);
	if (container->exclusive)
		cw_publish_owners(enforcer);
	if (r < 0)
		return cw_fail(error, r, "cannot apply CPUs %s to cgroup %s: %s",
			       CW_CPULIST(&container->wanted), info->cgroup,
			       cw_explain_write_error(r));
	if (info->running_since_ns)
		cw_histogram_add(&enforcer->counters.placement_delay,
				 cw_now() - info->running_since_ns);
	/* Tasks that are older than the container's entry in BPF have no records. */
	if (info->has_tasks)
		cw_request_scan(enforcer);
	lingerer = container->exclusive ? find_lingerer(container) : NULL;
	if (lingerer)
		return cw_fail(error, -EBUSY, "%s cannot be moved off CPUs %s; see the agent's log",
			       CW_FULL_NAME(&lingerer->info.identity),
			       CW_CPULIST(&container->wanted));
	return 0;
}

static void stop(struct cw_enforcer *enforcer, uint64_t id)
{
	struct cw_container *container = cw_container_find(enforcer, id);
	bool was_owner = container && container->exclusive;

	cw_bpf_forget(enforcer->config.bpf, id);
	cw_container_untrack(&container);
	if (was_owner)
		cw_publish_owners(enforcer);
}

int cw_enforcer_handle(struct cw_enforcer *enforcer, const struct cw_event *event,
		       struct cw_answer *answer)
{
	int r = 0;

	switch (event->type) {
	case CW_EVENT_ADMIT:
		/* Until all that runs is known, nobody can tell which CPUs are free. */
		if (enforcer->synced && !enforcer->followed)
			r = admit(enforcer, event, &answer->refusal);
		break;
	case CW_EVENT_RESIZE:
		r = resize(enforcer, event->container, &answer->refusal);
		break;
	case CW_EVENT_START:
		r = start(enforcer, event, answer);
		break;
	case CW_EVENT_STOP:
		stop(enforcer, event->cgroup_id);
		break;
	case CW_EVENT_POD_FOUND:
		cw_claim_pod(enforcer, event->pod_uid);
		break;
	case CW_EVENT_POD_ENDED:
		if (cw_ledger_release_pod(enforcer->config.ledger, event->pod_uid))
			cw_hand_on_freed_cpus(enforcer);
		break;
	case CW_EVENT_INIT_DONE:
		if (cw_ledger_release_init(enforcer->config.ledger, event->pod_uid))
			cw_hand_on_freed_cpus(enforcer);
		break;
	case CW_EVENT_FOLLOW:
		enforcer->followed = event->followed;
		cw_hand_on_freed_cpus(enforcer);
		break;
	case CW_EVENT_TOPOLOGY:
		r = change_topology(enforcer, event->topology, &answer->refusal.error);
		break;
	case CW_EVENT_PAUSE:
	case CW_EVENT_RESUME:
		enforcer->paused = event->type == CW_EVENT_PAUSE;
		cw_hand_on_freed_cpus(enforcer);
		cw_look_at_everything(enforcer);
		break;
	case CW_EVENT_SYNCED:
		cw_finish_sync(enforcer);
		break;
	}
	if (event->container) {
		answer->cpus = cw_cpus_for(enforcer, event->container, &answer->exclusive);
		answer->waiting = cw_is_waiting(enforcer, event->container);
	}
	return r;
}
