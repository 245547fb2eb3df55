/* Compares one container with the kernel, and writes what differs. */
#include <fcntl.h>
#include <sys/eventfd.h>

#include "cgroup/undo.h"
#include "enforce/internal.h"

struct kernel_view {
	struct cw_cpuset written; /* empty without the controller */
	struct cw_cpuset effective;
};

static const struct cw_hierarchy *hierarchy_of(const struct cw_container *container)
{
	return container->enforcer->config.hierarchy;
}

/* The watch is set before the read, so no write can fall between them. */
static int open_and_read(struct cw_container *container, struct kernel_view *view)
{
	int r = cw_watch_open(&container->enforcer->watch, &container->cpus, container->dir_fd,
			      "cpuset.cpus");

	if (r < 0)
		return r;
	if (container->effective_fd < 0)
		container->effective_fd =
			openat(container->dir_fd, cw_cgroup_effective_file(hierarchy_of(container)),
			       O_RDONLY | O_CLOEXEC);
	if (container->effective_fd < 0)
		return cw_errno();
	r = cw_cgroup_read_cpus(container->cpus.fd, &view->written);
	return r < 0 ? r : cw_cgroup_read_cpus(container->effective_fd, &view->effective);
}

static bool lacks_controller(const struct cw_container *container)
{
	CW_AUTO_CLOSE int fd = openat(container->dir_fd, "cgroup.procs", O_RDONLY | O_CLOEXEC);

	return fd >= 0 && cw_hierarchy_is_v2(hierarchy_of(container)) &&
	       !cw_cgroup_passes_cpuset(container->parent->dir_fd);
}

static int read_kernel(struct cw_container *container, struct kernel_view *view)
{
	int r = open_and_read(container, view);

	if (!cw_cgroup_is_gone(r))
		return r;
	/* The files go with the cgroup, but also with the controller, which may be back already. */
	cw_container_close_files(container);
	if (!lacks_controller(container))
		return open_and_read(container, view);
	*view = (struct kernel_view){ 0 };
	return 0;
}

static bool agrees(const struct kernel_view *view, const struct cw_cpuset *cpus)
{
	return cw_cpuset_equal(&view->written, cpus) && cw_cpuset_equal(&view->effective, cpus);
}

/* Notes what `uninstall` is to put back. What kubelet's static policy has set stays as it is. */
static void remember_original(struct cw_container *container)
{
	bool following = container->enforcer->followed;

	if (container->cpus.fd < 0 || CW_TAKE(container->remembered, true) ||
	    (following && !container->info.is_pause))
		return;
	/* What a new container holds may be our own doing, through NRI. */
	if (container->info.is_new)
		(void)cw_undo_remember_as(container->cpus.fd, "");
	else
		(void)cw_undo_remember(container->cpus.fd, false);
}

static void note_revision(struct cw_container *container)
{
	container->revision++;
	if (container->enforcer->config.revision_fd >= 0)
		(void)eventfd_write(container->enforcer->config.revision_fd, 1);
}

static int write_cpus(struct cw_container *container)
{
	const struct cw_cpuset *wanted = &container->wanted;
	int r;

	container->enforcer->counters.cpuset_writes++;
	r = cw_cgroup_write_cpus(container->cpus.fd, wanted);
	if (r != -EACCES && r != -EBUSY)
		return r;

	/* On v1 a cpuset must lie within its parent's and contain its children's. */
	r = cw_branch_widen(container->parent, container);
	if (r == 0)
		r = cw_cgroup_narrow_descendants(container->dir_fd, wanted);
	return r < 0 ? r : cw_cgroup_write_cpus(container->cpus.fd, wanted);
}

static int apply(struct cw_container *container, struct kernel_view view)
{
	const struct cw_cpuset *wanted = &container->wanted;
	int r = 0;

	if (container->cpus.fd < 0) {
		r = cw_branch_enable_cpuset(container->parent);
		if (r == 0)
			r = open_and_read(container, &view);
		remember_original(container);
	}
	/*
	 * On v2 a cpuset that has nothing in common with its parent's gets all of the parent's
	 * CPUs. Where the container's tasks are now, the parent is known to reach.
	 */
	if (r == 0 && !cw_cpuset_overlaps(wanted, &view.effective))
		r = cw_branch_widen(container->parent, container);
	if (r == 0 && !cw_cpuset_equal(&view.written, wanted))
		r = write_cpus(container);
	if (r == 0)
		r = cw_cgroup_read_cpus(container->effective_fd, &view.effective);
	if (r < 0 || cw_cpuset_equal(&view.effective, wanted))
		return r;

	r = cw_branch_widen(container->parent, container);
	if (r == 0)
		r = open_and_read(container, &view);
	/* Someone may have written since we did; that write brings its own event. */
	if (r < 0 || !cw_cpuset_equal(&view.written, wanted))
		return r;
	return agrees(&view, wanted) ? 0 : -ERANGE;
}

static struct cw_incident describe_drift(const struct cw_container *container,
					 const struct kernel_view *view, uint64_t noticed_ns)
{
	struct cw_incident incident = cw_incident_about(container, CW_KIND_DRIFT, noticed_ns);

	incident.found = cw_cpuset_equal(&view->written, &container->wanted) ? view->effective
									     : view->written;
	incident.writer = container->writer;
	cw_incident_find_victim(container->enforcer, &incident);
	return incident;
}

static int repair(struct cw_container *container, const struct kernel_view *view, uint64_t now)
{
	bool is_retry = container->drifted_ns != 0;
	/* Time spent paused is no latency of ours. */
	uint64_t since = is_retry && container->settled ? container->drifted_ns : now;
	int r = apply(container, *view);
	struct cw_incident incident = describe_drift(container, view, since);

	cw_incident_close(&incident, r);
	container->drifted_ns = r < 0 ? incident.noticed_ns : 0;
	if (r == 0) {
		container->repaired_ns = incident.noticed_ns + incident.duration_ns;
		container->kinds_repaired = 0;
		container->observed = incident.found;
		note_revision(container);
	}
	if (!cw_cgroup_is_gone(r) && (r == 0 || !is_retry))
		cw_incident_raise_drift(container, &incident, is_retry);
	return r;
}

/* Each difference is reported once, however long it stays. */
static void observe(struct cw_container *container, const struct kernel_view *view, uint64_t now)
{
	struct cw_incident incident = describe_drift(container, view, now);

	if (!container->settled && container->drifted_ns &&
	    cw_cpuset_equal(&incident.found, &container->observed))
		return;
	container->settled = false;
	container->drifted_ns = now;
	container->observed = incident.found;
	cw_incident_leave(&incident, "would write the cpuset");
	cw_incident_raise_drift(container, &incident, false);
}

static int open_quota(struct cw_enforcer *enforcer, struct cw_watched_file *file, const char *path)
{
	const struct cw_hierarchy *hierarchy = enforcer->config.hierarchy;
	CW_AUTO_CLOSE int dir_fd = -1;

	if (file->fd >= 0)
		return 0;
	dir_fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPU, path);
	return dir_fd < 0 ? dir_fd
			  : cw_watch_open(&enforcer->watch, file, dir_fd,
					  cw_cgroup_quota_file(hierarchy));
}

static int lift_quota(struct cw_container *container, struct cw_watched_file *file,
		      const char *path)
{
	struct cw_enforcer *enforcer = container->enforcer;
	int64_t quota = CW_QUOTA_UNLIMITED;
	int r = open_quota(enforcer, file, path);

	if (r == 0)
		r = cw_cgroup_read_quota(file->fd, &quota);
	/* On v1 the runtime may not have made the cgroup in the cpu hierarchy yet. */
	if (cw_cgroup_is_gone(r)) {
		cw_watch_close(&enforcer->watch, file);
		return -EAGAIN;
	}
	if (r < 0 || quota == CW_QUOTA_UNLIMITED)
		return r;
	(void)cw_undo_remember(file->fd, true);
	note_revision(container);
	return cw_cgroup_write_quota(enforcer->config.hierarchy, file->fd, CW_QUOTA_UNLIMITED);
}

static bool has_exclusive_peer(const struct cw_container *container)
{
	const struct cw_container *other;

	TAILQ_FOREACH(other, &container->enforcer->containers, link)
		if (other->parent == container->parent && other->exclusive)
			return true;
	return false;
}

/* For one that had CPUs of its own, under other settings or before they went offline. */
static void give_quota_back(struct cw_container *container)
{
	struct cw_enforcer *enforcer = container->enforcer;
	struct cw_branch *pod = container->parent;

	if (open_quota(enforcer, &container->quota, container->info.cgroup) == 0 &&
	    cw_undo_restore(container->quota.fd) > 0 && container->info.in_pod_cgroup &&
	    !has_exclusive_peer(container) && open_quota(enforcer, &pod->quota, pod->path) == 0)
		(void)cw_undo_restore(pod->quota.fd);
	cw_watch_close(&enforcer->watch, &container->quota);
}

static int reconcile_quota(struct cw_container *container, bool was_settled)
{
	struct cw_branch *pod = container->parent;
	int r;

	if (!container->exclusive) {
		if (!was_settled && container->info.qos == CW_QOS_GUARANTEED)
			give_quota_back(container);
		return 0;
	}
	r = lift_quota(container, &container->quota, container->info.cgroup);
	return r == 0 && container->info.in_pod_cgroup
		       ? lift_quota(container, &pod->quota, pod->path)
		       : r;
}

/* Whether a difference is someone else's doing, rather than a change of ours that is under way. */
static bool is_drift(const struct cw_container *container, const struct kernel_view *view)
{
	if ((!container->settled && !container->drifted_ns) || container->info.is_starting)
		return false;
	/* systemd empties the cpuset of a scope whose last process has left. */
	return !cw_cpuset_is_empty(&view->written) || cw_cgroup_any_process(container->dir_fd) > 0;
}

static int reconcile_cpus(struct cw_container *container)
{
	uint64_t now = cw_now();
	struct kernel_view view;
	int r = read_kernel(container, &view);

	if (r < 0)
		return r;
	/* Kubelet may have given a container that we cannot name CPUs of its own. */
	if (!cw_enforcer_manages_cpus(container->enforcer) ||
	    (container->enforcer->followed && container->info.unidentified)) {
		container->wanted = view.effective;
		return 0;
	}

	if (cw_enforcer_may_write(container->enforcer))
		remember_original(container);

	if (agrees(&view, &container->wanted)) {
		container->drifted_ns = 0;
	} else if (cw_enforcer_is_behind(container->enforcer)) {
		return -EAGAIN;
	} else if (container->change_postponed && container->enforcer->paused) {
		return 0;
	} else if (!cw_enforcer_may_write(container->enforcer)) {
		/* An empty cpuset that inherits the right CPUs harms nobody. */
		if (!cw_cpuset_equal(&view.effective, &container->wanted))
			observe(container, &view, now);
		return cw_container_allow(container, &container->wanted);
	} else if (is_drift(container, &view)) {
		r = repair(container, &view, now);
	} else {
		r = apply(container, view);
		if (container->settled)
			note_revision(container);
	}
	if (r < 0)
		return r;
	container->settled = true;
	container->change_postponed = false;
	return cw_container_allow(container, &container->wanted);
}

int cw_reconcile(struct cw_container *container)
{
	struct cw_enforcer *enforcer = container->enforcer;
	bool was_settled = container->settled;
	int r;

	if (!enforcer->synced)
		return 0;
	r = reconcile_cpus(container);
	container->writer = 0;
	if (r < 0 || !cw_enforcer_may_write(enforcer) || !cw_enforcer_manages_cpus(enforcer))
		return r;
	return reconcile_quota(container, was_settled);
}
