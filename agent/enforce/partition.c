#include "enforce/partition.h"

#include "base/log.h"
#include "cgroup/partition.h"
#include "enforce/ancestor.h"
#include "enforce/container.h"
#include "enforce/incident.h"

/* A partition would throw out the container that its owner follows, so it waits for that to end. */
static enum cw_partition wanted_kind(const struct cw_container *container)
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

/* Whether the kernel was seen to have what is wanted now. */
static bool was_right(const struct cw_container *container)
{
	const struct cw_own_partition *partition = &container->partition;

	return (stands(partition) || partition->has_drifted) &&
	       partition->kind == wanted_kind(container) &&
	       cw_cpuset_equal(&partition->cpus, &cw_container_newest_target(container)->owned);
}

static void forget(struct cw_container *container)
{
	cw_container_close_partition(container);
	container->partition.state = CW_PARTITION_ABSENT;
	container->partition.has_drifted = false;
}

static int watch(struct cw_container *container)
{
	struct cw_own_partition *partition = &container->partition;
	struct cw_enforcer *enforcer = container->enforcer;
	int r = cw_write_watch_open(&enforcer->watch, &partition->kind_file, container->dir_fd,
				    CW_PARTITION_FILE);

	if (r < 0)
		return r;
	/* This fails for a file that has gone with the controller, even if that is back. */
	if (pread(partition->kind_file.fd, (char[1]){ 0 }, 1, 0) < 0)
		return cw_errno();
	cw_ancestors_watch_exclusive(container);
	return cw_write_watch_open(&enforcer->watch, &partition->cpus_file, container->dir_fd,
				   CW_EXCLUSIVE_FILE);
}

static bool is_foreign(const struct cw_kernel_partition *found, int noted)
{
	return noted == -EBUSY || (noted < 0 && (!cw_partition_is_member(found) ||
						 !cw_cpuset_is_empty(&found->exclusive)));
}

/* A workload may make ours isolated, which keeps the promise just as well. */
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
	partition->has_drifted = partition->shares_drift = false;
}

static int pass_down(const struct cw_ancestor *ancestor, const struct cw_container *container,
		     struct cw_error *error)
{
	const struct cw_partition_site site = { ancestor->dir_fd, ancestor->path,
						container->enforcer->config.agent };
	int r;

	/* The root has every CPU to give. */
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
	/* Left on its old CPUs, it would override the cpuset. */
	(void)cw_partition_dissolve(&site, &(struct cw_error){ "" });
	container->partition.state = CW_PARTITION_FAILED;
	container->enforcer->counters.write_errors += !cw_cgroup_is_gone(r);
	return r;
}

/* One write to an ancestor breaks many partitions, and is one violation. */
static void share_drift(const struct cw_container *container)
{
	struct cw_container *other;

	for (const struct cw_ancestor *each = container->parent; each->parent;
	     each = each->parent) {
		struct cw_cpuset passed_down;

		if (cw_cgroup_read_cpus_at(each->dir_fd, CW_EXCLUSIVE_FILE, &passed_down) < 0 ||
		    cw_cpuset_is_subset(&container->target.owned, &passed_down))
			continue;
		TAILQ_FOREACH(other, &container->enforcer->containers, link)
			other->partition.shares_drift |=
				other != container && stands(&other->partition) &&
				cw_ancestor_is_above(each, other) &&
				!cw_cpuset_is_subset(&other->partition.cpus, &passed_down);
	}
}

static struct cw_incident describe_drift(const struct cw_container *container,
					 const struct cw_kernel_partition *found)
{
	struct cw_incident incident = cw_incident_about(container, CW_KIND_DRIFT, cw_now());
	const struct cw_cpuset *cpus = cw_cpuset_equal(&found->exclusive, &incident.wanted)
					       ? &found->granted
					       : &found->exclusive;

	incident.found = incident.wanted;
	incident.writer = container->writer;
	if (found->kind && !cw_cpuset_equal(cpus, &incident.wanted))
		snprintf(incident.partition, sizeof(incident.partition), "on CPUs '%.100s'",
			 CW_CPULIST(cpus));
	else
		snprintf(incident.partition, sizeof(incident.partition), "'%s'", found->state);
	return incident;
}

static int answer_drift(struct cw_container *container, const struct cw_kernel_partition *found,
			const struct cw_partition_note *wanted)
{
	struct cw_incident incident = describe_drift(container, found);
	struct cw_own_partition *partition = &container->partition;
	bool is_known = CW_TAKE(partition->has_drifted, true);
	bool is_counted = !partition->shares_drift;
	struct cw_error error;
	int r = 0;

	if (!is_known && is_counted)
		share_drift(container);
	if (cw_enforcer_may_write(container->enforcer)) {
		r = make(container, wanted, &error);
		cw_incident_set_result(&incident, r, &error);
	} else {
		partition->state = CW_PARTITION_FAILED;
		cw_incident_set_reported(&incident, "would make it again");
	}
	if (cw_cgroup_is_gone(r))
		return r;

	if (!is_known)
		cw_incident_raise_drift(container, &incident, is_counted);
	else if (incident.outcome == CW_OUTCOME_REPAIRED)
		(is_counted ? cw_incident_raise_late_repair
			    : cw_incident_pass_on)(container->enforcer, &incident);
	return r < 0 ? -EAGAIN : 0;
}

static int establish(struct cw_container *container, const struct cw_partition_note *wanted)
{
	bool was_failing = container->partition.state == CW_PARTITION_FAILED;
	struct cw_incident incident = cw_incident_about(container, CW_KIND_NO_PARTITION, cw_now());
	struct cw_error error;
	int r = make(container, wanted, &error);

	if (r == 0 && was_failing)
		cw_log_info("%s is a partition now", CW_FULL_NAME(&container->identity));
	if (r == 0 || cw_cgroup_is_gone(r))
		return r;
	cw_incident_set_reported(&incident, error.message);
	if (!was_failing)
		cw_incident_raise(container->enforcer, &incident);
	return -EAGAIN;
}

static int reconcile(struct cw_container *container, const struct cw_partition_note *wanted)
{
	struct cw_enforcer *enforcer = container->enforcer;
	struct cw_kernel_partition found;
	struct cw_partition_note note;
	int noted = cw_partition_read_note(container->dir_fd, enforcer->config.agent, &note);
	bool is_drift = was_right(container) && !container->target.is_starting;
	int r = watch(container);

	if (r >= 0)
		r = cw_partition_read(container->dir_fd, &found);
	if (r < 0)
		return cw_cgroup_is_gone(r) ? r : -EAGAIN;
	if (is_foreign(&found, noted)) {
		container->partition.state = CW_PARTITION_IS_FOREIGN;
		return 0;
	}
	if (is_right(&found, &note, wanted)) {
		set_standing(container, wanted, found.kind);
		return 0;
	}
	if (cw_enforcer_is_stale(enforcer, is_drift ? &wanted->cpus : &(struct cw_cpuset){ 0 }))
		return -ESTALE;
	if (is_drift)
		return answer_drift(container, &found, wanted);
	return cw_enforcer_may_write(enforcer) ? establish(container, wanted) : 0;
}

int cw_reconcile_partition(struct cw_container *container)
{
	struct cw_partition_note wanted = { .kind = wanted_kind(container) };
	int r;

	/* In the midst of a change, its turn is still to come. */
	if (container->next_target || !wanted.kind)
		return 0;
	wanted.cpus = container->target.owned;
	r = reconcile(container, &wanted);
	if (!cw_cgroup_is_gone(r))
		return r;
	forget(container);
	return -ENOENT;
}

bool cw_partition_is_due(const struct cw_container *container)
{
	return wanted_kind(container) && container->partition.state == CW_PARTITION_ABSENT &&
	       !container->next_target;
}

static struct cw_cpuset wanted_within(const char *path, void *context)
{
	const struct cw_enforcer *enforcer = context;
	const struct cw_container *container;
	struct cw_cpuset cpus = { 0 };

	TAILQ_FOREACH(container, &enforcer->containers, link)
		if (wanted_kind(container) && cw_cgroup_path_is_within(container->cgroup, path))
			cpus = cw_cpuset_or(&cpus, &cw_container_newest_target(container)->owned);
	return cpus;
}

void cw_partitions_catch_up(struct cw_enforcer *enforcer)
{
	struct cw_partition_release release = { enforcer->config.hierarchy, enforcer->config.agent,
						wanted_within, .context = enforcer };
	struct cw_container *container;
	struct cw_error error;
	bool has_failed;

	if (!enforcer->partitions_are_stale || !cw_enforcer_may_write(enforcer))
		return;
	/* What the release does to those is no drift. */
	TAILQ_FOREACH(container, &enforcer->containers, link)
		if (container->partition.state != CW_PARTITION_ABSENT &&
		    (!wanted_kind(container) ||
		     (stands(&container->partition) && !was_right(container))))
			forget(container);
	has_failed = cw_partitions_release(&release, &error) < 0;
	if (has_failed && !enforcer->release_is_failing)
		cw_log_warning("%s; will keep trying", error.message);
	enforcer->partitions_are_stale = enforcer->release_is_failing = has_failed;
}

void cw_partitions_follow_targets(struct cw_enforcer *enforcer)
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
	enforcer->partitions_are_stale = true;
	cw_partitions_catch_up(enforcer);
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
