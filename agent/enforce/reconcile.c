#include "enforce/reconcile.h"

#include <assert.h>

#include "base/log.h"
#include "enforce/ancestor.h"
#include "enforce/container.h"
#include "enforce/cpuset.h"
#include "enforce/incident.h"
#include "enforce/loop.h"
#include "enforce/original.h"
#include "enforce/partition.h"
#include "enforce/quota.h"

/* Unless its old CPUs are known to be there, the next look says what it was left with. */
static void postpone(struct cw_container *container)
{
	const struct cw_cpuset *online = &container->enforcer->pools.online;
	bool is_known = container->state == CW_CONTAINER_VERIFIED &&
			cw_cpuset_is_subset(&container->wanted, online);

	if (container->state == CW_CONTAINER_POSTPONED)
		return;
	container->state = CW_CONTAINER_POSTPONED;
	container->left = cw_kernel_cpus_of(&container->wanted);
	container->left_online = is_known ? *online : (struct cw_cpuset){ 0 };
}

/* Whether someone has changed it since. The kernel does so itself when CPUs come and go. */
static bool check_postponed(struct cw_container *container, const struct cw_kernel_cpus *found)
{
	const struct cw_cpuset *online = &container->enforcer->pools.online;

	if (container->target.is_starting || !cw_cpuset_equal(&container->left_online, online)) {
		container->left = *found;
		container->left_online = *online;
	}
	return !cw_kernel_cpus_equal(found, &container->left);
}

void cw_container_want(struct cw_container *container, const struct cw_cpuset *cpus)
{
	if (cw_cpuset_equal(cpus, &container->wanted))
		return;
	/* Drift that has been counted is still owed its repair. */
	if (cw_container_has_drifted(container))
		container->state = CW_CONTAINER_DRIFTED;
	else if (container->enforcer->mode == CW_MODE_PAUSED)
		postpone(container);
	else
		container->state = CW_CONTAINER_PENDING;
	container->wanted = *cpus;
}

/* The first of the cpusets that is not what is wanted, if either is. */
static const struct cw_cpuset *wrongly_written(const struct cw_container *container,
					       const struct cw_kernel_cpus *found)
{
	if (!cw_cpuset_equal(&found->written, &container->wanted))
		return &found->written;
	return cw_cpuset_equal(&found->subgroup, &container->wanted) ? NULL : &found->subgroup;
}

/* Before the repair, which hides the cause. */
static void begin_drift(struct cw_container *container, const struct cw_kernel_cpus *found)
{
	bool may_be_from_above =
		cw_cpuset_is_empty(&found->written) || !wrongly_written(container, found);

	container->drift_is_uncounted = may_be_from_above && cw_ancestors_share_drift(container);
	container->kinds_counted = container->drift_is_uncounted ? ~0U : 0;
	container->kinds_unrepaired = 0;
}

static struct cw_incident describe_drift(const struct cw_container *container,
					 const struct cw_kernel_cpus *found, uint64_t noticed_ns)
{
	struct cw_incident incident = cw_incident_about(container, CW_KIND_DRIFT, noticed_ns);

	incident.found = *(wrongly_written(container, found) ?: &found->effective);
	incident.writer = container->writer;
	cw_incident_find_victim(container->enforcer, &incident);
	return incident;
}

static int repair_drift(struct cw_container *container, const struct cw_kernel_cpus *found,
			uint64_t now, struct cw_error *error)
{
	bool is_known = cw_container_has_drifted(container);
	struct cw_incident incident;
	int r;

	if (!is_known)
		begin_drift(container, found);
	r = cw_container_write_cpus(container, found, error);
	if (cw_cgroup_is_gone(r))
		return r;
	/* A failed attempt counts towards the latency; time spent paused does not. */
	if (container->state != CW_CONTAINER_REPAIRING)
		container->drifted_ns = now;
	incident = describe_drift(container, found, container->drifted_ns);
	cw_incident_set_result(&incident, r, error);
	container->drifted_to = incident.found;
	if (r < 0) {
		container->state = CW_CONTAINER_REPAIRING;
	} else {
		container->repaired_ns = incident.noticed_ns + incident.duration_ns;
		cw_report_rewrite(container);
	}

	if (!is_known)
		cw_incident_raise_drift(container, &incident, !container->drift_is_uncounted);
	else if (r == 0)
		cw_incident_raise_drift_repair(container, &incident);
	return r;
}

/* Each difference is reported once, however long it stays. */
static void report_drift(struct cw_container *container, const struct cw_kernel_cpus *found,
			 uint64_t now)
{
	struct cw_incident incident = describe_drift(container, found, now);
	bool is_known = cw_container_has_drifted(container) &&
			cw_cpuset_equal(&incident.found, &container->drifted_to);

	container->state = CW_CONTAINER_DRIFTED;
	if (is_known)
		return;
	begin_drift(container, found);
	container->drifted_to = incident.found;
	cw_incident_set_reported(&incident, "would write the cpuset");
	cw_incident_raise_drift(container, &incident, !container->drift_is_uncounted);
}

/* Whether a difference is someone else's doing, rather than a change of ours that is under way. */
static bool is_drift(struct cw_container *container, const struct cw_kernel_cpus *found)
{
	if (container->state == CW_CONTAINER_POSTPONED
		    ? !check_postponed(container, found)
		    : container->state != CW_CONTAINER_VERIFIED &&
			      !cw_container_has_drifted(container))
		return false;
	/* systemd empties the cpuset of a scope whose last process has left. */
	return !cw_cpuset_is_empty(&found->written) || cw_cgroup_is_populated(container->dir_fd);
}

static bool may_be_update(const struct cw_container *container, const struct cw_kernel_cpus *found)
{
	struct cw_cpuset missing = { 0 };

	/* A CPU that goes offline leaves the effective set, and adds nothing to the written one. */
	if (container->state != CW_CONTAINER_PENDING &&
	    cw_cpuset_is_subset(&found->written, &container->wanted))
		missing = cw_cpuset_minus(&container->wanted, &found->effective);
	return cw_enforcer_is_stale(container->enforcer, &missing);
}

static int correct(struct cw_container *container, const struct cw_kernel_cpus *found, uint64_t now,
		   struct cw_error *error)
{
	if (is_drift(container, found))
		return repair_drift(container, found, now, error);
	cw_log_debug("%s: writing CPUs %s over '%s'", CW_FULL_NAME(&container->identity),
		     CW_CPULIST(&container->wanted), CW_CPULIST(&found->written));
	if (cw_container_is_verified(container))
		cw_report_rewrite(container);
	return cw_container_write_cpus(container, found, error);
}

static int only_report(struct cw_container *container, const struct cw_kernel_cpus *found,
		       uint64_t now, struct cw_error *error)
{
	if (container->enforcer->mode == CW_MODE_PAUSED &&
	    (container->state == CW_CONTAINER_PENDING || container->state == CW_CONTAINER_STARTING))
		postpone(container);
	if (container->state == CW_CONTAINER_POSTPONED && !is_drift(container, found))
		return 0;
	/* An empty cpuset that inherits the right CPUs harms nobody. */
	if (!cw_cpuset_equal(&found->effective, &container->wanted))
		report_drift(container, found, now);
	return cw_container_allow(container, &container->wanted, error);
}

static int reconcile_cpus(struct cw_container *container, struct cw_error *error)
{
	bool may_write = cw_enforcer_may_write(container->enforcer);
	uint64_t now = cw_now();
	struct cw_kernel_cpus found;
	int r = cw_container_read_cpus(container, &found, error);

	if (r < 0)
		return r;
	if (!cw_target_has_cpus(&container->target)) {
		container->wanted = found.effective;
		return 0;
	}
	cw_original_note(container, &found);

	if (wrongly_written(container, &found) ||
	    !cw_cpuset_equal(&found.effective, &container->wanted)) {
		if (may_be_update(container, &found))
			return -ESTALE;
		if (!may_write)
			return only_report(container, &found, now, error);
		r = correct(container, &found, now, error);
		if (r < 0)
			return r;
	}
	container->state =
		container->target.is_starting ? CW_CONTAINER_STARTING : CW_CONTAINER_VERIFIED;
	return cw_container_allow(container, &container->wanted, error);
}

/* A partition overrides the cpuset, so after a pause it moves the container before that is read. */
static void expect_partition_to_move(struct cw_container *container)
{
	const struct cw_cpuset *cpus = &container->partition.cpus;

	if (container->state == CW_CONTAINER_POSTPONED && container->target.partition &&
	    cw_enforcer_may_write(container->enforcer) &&
	    !cw_cpuset_equal(cpus, &container->target.owned))
		container->state = CW_CONTAINER_PENDING;
}

int cw_reconcile(struct cw_container *container, struct cw_error *error)
{
	int partition, r;

	assert(cw_loop_is_current(container->enforcer->loop));
	expect_partition_to_move(container);
	partition = cw_reconcile_partition(container);
	r = partition == -ESTALE ? partition : reconcile_cpus(container, error);
	/* That may have brought the controller back. */
	if (r == 0 && partition == -ENOENT)
		partition = cw_reconcile_partition(container);
	container->writer = 0;
	container->shares_drift &= r == -ESTALE;
	if (r < 0 || !cw_enforcer_may_write(container->enforcer))
		return r;
	return cw_reconcile_quota(container, error) ?: partition;
}
