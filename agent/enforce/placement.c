/* Turns the ledger into each container's CPUs, and applies changes in an order that is safe. */
#include <fcntl.h>
#include <string.h>

#include "base/log.h"
#include "cgroup/undo.h"
#include "enforce/internal.h"

/* A long change stops this often for the repairs that are waiting. */
#define WRITES_PER_TURN 16

int cw_demand(const struct cw_container_info *info)
{
	if (info->ineligible)
		return 0;
	return cw_pod_demand(&(struct cw_pod_spec){ .qos = info->qos },
			     &(struct cw_container_spec){ .cpu_milli = info->cpu_milli });
}

int cw_missing_cpus(const struct cw_container *container)
{
	int missing = cw_demand(&container->info) - cw_cpuset_count(&container->wanted);

	return container->exclusive && missing > 0 ? missing : 0;
}

struct cw_cpuset cw_shared_set(const struct cw_enforcer *enforcer)
{
	if (enforcer->followed)
		return enforcer->followed->checkpoint.shared;
	return cw_enforcer_manages_cpus(enforcer) ? cw_ledger_shared(enforcer->config.ledger)
						  : enforcer->online;
}

const struct cw_assignment *cw_assignment_of(const struct cw_enforcer *enforcer,
					     const struct cw_container_info *info)
{
	const struct cw_identity *identity = &info->identity;

	if (info->qos != CW_QOS_GUARANTEED)
		return NULL;
	if (!enforcer->followed)
		return cw_ledger_find(enforcer->config.ledger, identity->pod_uid, identity->name);
	for (size_t i = 0; i < enforcer->followed->checkpoint.count; i++) {
		const struct cw_assignment *each = &enforcer->followed->checkpoint.assignments[i];

		if (strcmp(each->pod_uid, identity->pod_uid) == 0 &&
		    strcmp(each->container, identity->name) == 0)
			return each;
	}
	return NULL;
}

struct cw_cpuset cw_cpus_for(const struct cw_enforcer *enforcer,
			     const struct cw_container_info *info, bool *exclusive)
{
	const struct cw_assignment *assignment = cw_assignment_of(enforcer, info);
	struct cw_cpuset reserved = cw_ledger_reserved(enforcer->config.ledger);
	struct cw_cpuset cpus = assignment ? assignment->cpus : (struct cw_cpuset){ 0 };

	*exclusive = cw_cpuset_overlaps(&cpus, &enforcer->online);
	if (!*exclusive) {
		cpus = cw_shared_set(enforcer);
		if (info->may_use_reserved || !cw_cpuset_overlaps(&cpus, &enforcer->online))
			cpus = cw_cpuset_or(&cpus, &reserved);
	}
	return cw_cpuset_and(&cpus, &enforcer->online);
}

/* Nothing has been written since the kernel was seen to have what is wanted. */
static bool is_known_right(const struct cw_container *container)
{
	return container->settled && !container->drifted_ns && !container->queue &&
	       !container->info.is_starting && container->enforcer->watch.fd >= 0 &&
	       container->cpus.fd >= 0;
}

/*
 * An admission takes CPUs from every sharer. That needs no look before or after: the kernel can
 * honour any part of a set that it honours now. Returns false if it takes the reconciler.
 */
static bool shrink_sharer(struct cw_container *container, const struct cw_cpuset *cpus)
{
	struct cw_enforcer *enforcer = container->enforcer;

	if (container->exclusive || enforcer->followed || !cw_enforcer_may_write(enforcer) ||
	    !cw_enforcer_manages_cpus(enforcer) || !is_known_right(container) ||
	    !cw_cpuset_is_subset(cpus, &container->wanted) ||
	    cw_cgroup_write_cpus(container->cpus.fd, cpus) < 0)
		return false;
	enforcer->counters.cpuset_writes++;
	container->wanted = *cpus;
	return cw_container_allow(container, cpus) == 0;
}

static int move_to(struct cw_container *container, const struct cw_cpuset *cpus, bool exclusive)
{
	struct cw_cpuset either = cw_cpuset_or(&container->allowed, cpus);
	int r;

	container->exclusive = exclusive;
	if (!cw_cpuset_equal(cpus, &container->wanted)) {
		container->change_postponed =
			container->enforcer->paused && !cw_cpuset_is_empty(&container->wanted);
		container->wanted = *cpus;
		container->settled = false;
	}
	/* While the kernel moves its threads, both the old CPUs and the new ones are right. */
	r = cw_enforcer_manages_cpus(container->enforcer) ? cw_container_allow(container, &either)
							  : 0;
	return r < 0 ? r : cw_look_now(container);
}

int cw_place(struct cw_container *container)
{
	bool exclusive;
	struct cw_cpuset cpus = cw_cpus_for(container->enforcer, &container->info, &exclusive);

	return move_to(container, &cpus, exclusive);
}

/* Whoever gives a CPU up does so in an earlier phase than whoever gains it. */
enum phase {
	OWNERS_SHRINK,
	SHARERS_MOVE,
	OWNERS_GROW,
	PHASE_COUNT
};

static enum phase phase_of(const struct cw_container *container, const struct cw_cpuset *cpus,
			   bool exclusive)
{
	if (!exclusive)
		return SHARERS_MOVE;
	return container->exclusive && cw_cpuset_is_subset(cpus, &container->wanted) ? OWNERS_SHRINK
										     : OWNERS_GROW;
}

static void note_exhaustion(struct cw_enforcer *enforcer)
{
	struct cw_cpuset shared = cw_shared_set(enforcer);
	struct cw_cpuset reserved = cw_ledger_reserved(enforcer->config.ledger);
	bool exhausted = cw_cpuset_is_empty(&shared);

	if (exhausted && !enforcer->pool_exhausted)
		cw_log_warning("the shared pool is empty: shared containers run on the reserved "
			       "CPUs (%s) until an exclusive container ends",
			       CW_CPULIST(&reserved));
	enforcer->pool_exhausted = exhausted;
}

static void report_shortages(struct cw_enforcer *enforcer)
{
	struct cw_container *container;

	TAILQ_FOREACH(container, &enforcer->containers, link) {
		bool is_short = cw_missing_cpus(container) > 0;
		struct cw_incident incident;

		if (CW_TAKE(container->shortage_reported, is_short) || !is_short)
			continue;
		incident = cw_incident_about(container, CW_KIND_SHORT, cw_now());
		cw_incident_leave(&incident,
				  "the rest are offline, and none is free to replace them");
		cw_incident_raise(enforcer, &incident, false);
	}
}

void cw_place_all(struct cw_enforcer *enforcer)
{
	struct cw_container *container;
	unsigned int writes = 0;

	note_exhaustion(enforcer);
	for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
		TAILQ_FOREACH(container, &enforcer->containers, link) {
			struct cw_cpuset cpus;
			bool exclusive;

			/* Most containers can never be owners, and need no thought in their phases.
			 */
			if (phase != SHARERS_MOVE && container->info.qos != CW_QOS_GUARANTEED)
				continue;
			cpus = cw_cpus_for(enforcer, &container->info, &exclusive);
			if (phase_of(container, &cpus, exclusive) != phase ||
			    (exclusive == container->exclusive &&
			     cw_cpuset_equal(&cpus, &container->wanted)))
				continue;
			/* One that fails is logged and retried, and must not hold up the others. */
			if (exclusive || !shrink_sharer(container, &cpus))
				(void)move_to(container, &cpus, exclusive);
			if (++writes % WRITES_PER_TURN == 0)
				cw_take_events(enforcer);
		}
	}
	cw_write_fences(enforcer);
	cw_publish_owners(enforcer);
	report_shortages(enforcer);
}

void cw_check_online(struct cw_enforcer *enforcer)
{
	const struct cw_cpuset *known = &cw_ledger_topology(enforcer->config.ledger)->online;
	struct cw_cpuset online;

	if (!enforcer->synced || cw_cgroup_read_cpus_at(AT_FDCWD, CW_ONLINE_FILE, &online) < 0)
		return;
	online = cw_cpuset_and(&online, known);
	if (cw_cpuset_equal(&online, &enforcer->online))
		return;
	enforcer->online = online;
	cw_place_all(enforcer);
}

/* A backstop, so one that cannot be written now can wait for the next sweep. */
void cw_write_fences(struct cw_enforcer *enforcer)
{
	struct cw_cpuset reserved = cw_ledger_reserved(enforcer->config.ledger);
	struct cw_cpuset shared = cw_shared_set(enforcer);
	struct cw_cpuset fence = cw_cpuset_or(&shared, &reserved), current;

	for (size_t i = 0; cw_enforcer_may_write(enforcer) && i < enforcer->config.fence_count;
	     i++) {
		CW_AUTO_CLOSE int dir_fd =
			cw_hierarchy_open(enforcer->config.hierarchy, CW_CONTROLLER_CPUSET,
					  enforcer->config.fences[i]);
		CW_AUTO_CLOSE int fd =
			dir_fd < 0 ? -1 : openat(dir_fd, "cpuset.cpus", O_RDWR | O_CLOEXEC);

		if (fd < 0 || cw_cgroup_read_cpus(fd, &current) < 0 ||
		    cw_cpuset_equal(&current, &fence))
			continue;
		(void)cw_undo_remember(fd, false);
		enforcer->counters.cpuset_writes++;
		enforcer->counters.write_errors += cw_cgroup_write_cpus(fd, &fence) < 0;
	}
}
