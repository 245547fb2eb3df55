#include "enforce/partition.h"

#include "base/log.h"
#include "enforce/ancestor.h"
#include "enforce/incident.h"
#include "enforce/property.h"
#include "enforce/watch.h"

/*
 * A partition would push out an earlier container of the pod that still has the same CPUs, so none
 * is wanted until that container ends.
 */
enum cw_partition cw_partition_wanted(const struct cw_container *container)
{
	const struct cw_target *target = cw_container_newest_target(container);

	if (!target->partition ||
	    cw_cpuset_overlaps(&target->owned, &container->enforcer->contested))
		return CW_PARTITION_NONE;
	return target->partition;
}

static bool stands(const struct cw_own_partition *partition)
{
	return cw_partition_stands(partition->state);
}

/* Whether the partition, as last verified, still matches the newest target. */
static bool is_current(const struct cw_container *container)
{
	const struct cw_own_partition *partition = &container->partition;

	return partition->kind == cw_partition_wanted(container) &&
	       cw_cpuset_equal(&partition->cpus, &cw_container_newest_target(container)->owned);
}

static bool has_stood(const struct cw_container *container)
{
	const struct cw_drift *drift = &container->drift[CW_PROPERTY_PARTITION];

	return cw_drift_is_verified(drift) || cw_drift_is_known(drift);
}

static void forget(struct cw_container *container)
{
	cw_watch_close_property(container->enforcer, container->files, CW_PROPERTY_PARTITION);
	container->partition.state = CW_PARTITION_ABSENT;
	container->drift[CW_PROPERTY_PARTITION].state = CW_DRIFT_PENDING;
}

static int watch(struct cw_container *container)
{
	struct cw_enforcer *enforcer = container->enforcer;
	int r = cw_watch_open(enforcer, container->files, CW_FILE_PARTITION, container->dir_fd);

	if (r < 0)
		return r;
	/*
	 * The read fails if the controller was disabled, even if it has been enabled again since.
	 */
	if (pread(container->files[CW_FILE_PARTITION].fd, (char[1]){ 0 }, 1, 0) < 0)
		return cw_errno();
	cw_ancestors_watch_exclusive(container);
	return cw_watch_open(enforcer, container->files, CW_FILE_EXCLUSIVE, container->dir_fd);
}

static bool is_foreign(const struct cw_kernel_partition *found, int noted)
{
	return noted == -EBUSY || (noted < 0 && (!cw_partition_is_member(found) ||
						 !cw_cpuset_is_empty(&found->exclusive)));
}

/* A workload may turn our root partition into an isolated one, whose CPUs are just as exclusive. */
static bool is_right(const struct cw_kernel_partition *found, const struct cw_partition_note *note,
		     const struct cw_partition_note *wanted)
{
	return note->kind == wanted->kind &&
	       (found->kind == wanted->kind || found->kind == CW_PARTITION_ISOLATED) &&
	       cw_cpuset_equal(&found->exclusive, &wanted->cpus) &&
	       cw_cpuset_equal(&found->granted, &wanted->cpus);
}

static void set_standing(struct cw_container *container, const struct cw_partition_note *wanted,
			 enum cw_partition found)
{
	struct cw_own_partition *partition = &container->partition;

	partition->state =
		found == CW_PARTITION_ROOT ? CW_PARTITION_IS_ROOT : CW_PARTITION_IS_ISOLATED;
	partition->kind = wanted->kind;
	partition->cpus = wanted->cpus;
}

static struct cw_partition_note wanted_note(const struct cw_container *container)
{
	return (struct cw_partition_note){ cw_partition_wanted(container),
					   container->target.owned };
}

/*
 * A partition overrides the cpuset, so on resuming from a pause it changes the container's CPUs
 * before the cpuset is checked. That must not count as drift.
 */
static void expect_to_move(struct cw_container *container)
{
	if (cw_container_state(container) == CW_DRIFT_POSTPONED && container->target.partition &&
	    cw_enforcer_may_write(container->enforcer) &&
	    !cw_cpuset_equal(&container->partition.cpus, &container->target.owned))
		container->drift[CW_PROPERTY_CPUSET].state = CW_DRIFT_PENDING;
}

static int read_partition(struct cw_container *container, struct cw_look *look,
			  struct cw_error *error)
{
	struct cw_drift *drift = &container->drift[CW_PROPERTY_PARTITION];
	struct cw_partition_note wanted, note;
	int noted, r;

	expect_to_move(container);
	/*
	 * The change in progress has not reached this container yet. A partition release may have
	 * changed its CPUs already, so put off the later properties in that case.
	 */
	if (container->next_target)
		return container->target.partition && !has_stood(container) ? -ESTALE : 0;
	if (!cw_partition_wanted(container))
		return 0;
	wanted = wanted_note(container);
	if (!is_current(container))
		drift->state = CW_DRIFT_PENDING;
	noted = cw_partition_read_note(container->dir_fd, container->enforcer->config.agent, &note);
	r = watch(container) ?: cw_partition_read(container->dir_fd, &look->partition);
	if (cw_cgroup_is_gone(r))
		forget(container);
	if (r < 0)
		return cw_fail_on_file(error, r, "read", container->cgroup, CW_PARTITION_FILE);

	if (is_foreign(&look->partition, noted)) {
		container->partition.state = CW_PARTITION_IS_FOREIGN;
		drift->state = CW_DRIFT_PENDING;
	} else if (is_right(&look->partition, &note, &wanted)) {
		set_standing(container, &wanted, look->partition.kind);
		look->finding = CW_FOUND_RIGHT;
	} else {
		look->finding = CW_FOUND_WRONG;
	}
	return 0;
}

static int pass_down(const struct cw_ancestor *ancestor, const struct cw_container *container,
		     struct cw_error *error)
{
	const struct cw_partition_site site = { ancestor->dir_fd, ancestor->path,
						container->enforcer->config.agent };
	int r;

	/* The root cgroup needs no cpuset.cpus.exclusive. */
	if (!ancestor->parent)
		return 0;
	r = pass_down(ancestor->parent, container, error);
	return r < 0 ? r : cw_partition_pass_down(&site, &container->target.owned, error);
}

static int make(struct cw_container *container, const struct cw_partition_note *wanted,
		struct cw_error *error)
{
	const struct cw_partition_site site = { container->dir_fd, container->cgroup,
						container->enforcer->config.agent };
	int r = pass_down(container->parent, container, error);

	if (r == 0)
		r = cw_partition_make(&site, wanted, error);
	if (r == 0) {
		set_standing(container, wanted, wanted->kind);
		return 0;
	}
	/* A partition that stayed on its old CPUs would override the cpuset. */
	(void)cw_partition_dissolve(&site, &(struct cw_error){ "" });
	container->partition.state = CW_PARTITION_FAILED;
	container->enforcer->counters.write_errors += !cw_cgroup_is_gone(r);
	return r;
}

/* A failed repair is reported with its drift. Any other failure is reported here, once. */
static int write_partition(struct cw_container *container, struct cw_look *look,
			   struct cw_error *error)
{
	bool was_failing = container->partition.state == CW_PARTITION_FAILED;
	const struct cw_partition_note wanted = wanted_note(container);
	int r = make(container, &wanted, error);
	struct cw_incident incident;

	if (cw_cgroup_is_gone(r))
		forget(container);
	if (look->is_drift || cw_cgroup_is_gone(r))
		return r;
	if (r == 0 && was_failing)
		cw_log_info("%s is a partition now", CW_NAME_OF(container));
	if (r == 0)
		return 0;
	container->drift[CW_PROPERTY_PARTITION].state = CW_DRIFT_PENDING;
	incident = cw_incident_about(container, CW_KIND_NO_PARTITION, look->noticed_ns);
	cw_incident_set_reported(&incident, error->message);
	if (!was_failing)
		cw_incident_raise(container->enforcer, &incident);
	return r;
}

static int settle(struct cw_container *container, const struct cw_look *look,
		  CW_UNUSED struct cw_error *error)
{
	if (look->is_drift && !look->was_written)
		container->partition.state = CW_PARTITION_FAILED;
	return 0;
}

static bool may_be_update(const struct cw_container *container,
			  CW_UNUSED const struct cw_look *look)
{
	/* The worker is releasing partitions, and rewrites the same ancestors. */
	if (container->enforcer->is_releasing)
		return true;
	return cw_enforcer_is_stale(container->enforcer, has_stood(container)
								 ? &container->target.owned
								 : &(struct cw_cpuset){ 0 });
}

static void describe(CW_UNUSED const struct cw_container *container, const struct cw_look *look,
		     struct cw_incident *incident)
{
	const struct cw_kernel_partition *found = &look->partition;
	const struct cw_cpuset *cpus = cw_cpuset_equal(&found->exclusive, &incident->wanted)
					       ? &found->granted
					       : &found->exclusive;

	incident->found = incident->wanted;
	if (found->kind && !cw_cpuset_equal(cpus, &incident->wanted))
		snprintf(incident->difference, sizeof(incident->difference),
			 "its partition of CPUs %.100s was on CPUs '%.100s'",
			 CW_CPULIST(&incident->wanted), CW_CPULIST(cpus));
	else
		snprintf(incident->difference, sizeof(incident->difference),
			 "its partition of CPUs %.80s was '%.128s'", CW_CPULIST(&incident->wanted),
			 found->state);
}

static const struct cw_watched_file *find_cause(const struct cw_container *container,
						const struct cw_look *look)
{
	const struct cw_cpuset *owned = &container->target.owned;

	if (!cw_cpuset_equal(&look->partition.exclusive, owned))
		return &container->files[CW_FILE_EXCLUSIVE];
	if (cw_partition_is_member(&look->partition) ||
	    (look->partition.kind && look->partition.kind != cw_partition_wanted(container)))
		return &container->files[CW_FILE_PARTITION];
	return cw_ancestors_find_lack(container, CW_FILE_EXCLUSIVE, owned);
}

/* Only the agent creates the partition, so one that never existed has not drifted. */
static bool is_innocent(struct cw_container *container, CW_UNUSED const struct cw_look *look)
{
	return !has_stood(container) || container->target.is_starting;
}

/* One write to an ancestor breaks many partitions, and is one violation. */
static bool share_drift(struct cw_container *container, CW_UNUSED const struct cw_look *look)
{
	struct cw_container *other;

	if (container->drift[CW_PROPERTY_PARTITION].is_shared)
		return true;
	for (const struct cw_ancestor *each = container->parent; each->parent;
	     each = each->parent) {
		struct cw_cpuset passed_down;

		if (cw_cgroup_read_cpus_at(each->dir_fd, CW_EXCLUSIVE_FILE, &passed_down) < 0 ||
		    cw_cpuset_is_subset(&container->target.owned, &passed_down))
			continue;
		TAILQ_FOREACH(other, &container->enforcer->containers, link)
			other->drift[CW_PROPERTY_PARTITION].is_shared |=
				other != container && stands(&other->partition) &&
				cw_ancestor_is_above(each, other) &&
				!cw_cpuset_is_subset(&other->partition.cpus, &passed_down);
	}
	return false;
}

const struct cw_property_ops cw_partition_ops = {
	.read = read_partition,
	.write = write_partition,
	.settle = settle,
	.must_wait = may_be_update,
	.describe = describe,
	.find_cause = find_cause,
	.is_innocent = is_innocent,
	.share_drift = share_drift,
	.cure = "would make it again",
	.is_optional = true,
};

bool cw_partition_is_due(const struct cw_container *container)
{
	return cw_partition_wanted(container) &&
	       container->partition.state == CW_PARTITION_ABSENT && !container->next_target;
}

void cw_partition_expect_release(struct cw_container *container)
{
	if (container->partition.state != CW_PARTITION_ABSENT &&
	    (!cw_partition_wanted(container) ||
	     (stands(&container->partition) && !is_current(container))))
		forget(container);
}

void cw_partitions_find_contested(struct cw_enforcer *enforcer)
{
	const struct cw_container *container;
	struct cw_cpuset seen = { 0 };

	enforcer->contested = seen;
	TAILQ_FOREACH(container, &enforcer->containers, link) {
		const struct cw_cpuset *owned = &cw_container_newest_target(container)->owned;
		struct cw_cpuset again = cw_cpuset_and(&seen, owned);

		enforcer->contested = cw_cpuset_or(&enforcer->contested, &again);
		seen = cw_cpuset_or(&seen, owned);
	}
}

struct cw_cpuset cw_unpartitioned_cpus(const struct cw_enforcer *enforcer)
{
	const struct cw_container *container;
	struct cw_cpuset cpus = { 0 };

	TAILQ_FOREACH(container, &enforcer->containers, link)
		if (!stands(&container->partition))
			cpus = cw_cpuset_or(&cpus, &container->target.owned);
	return cpus;
}
