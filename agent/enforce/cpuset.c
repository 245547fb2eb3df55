#include "enforce/cpuset.h"

#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#include "base/log.h"
#include "cgroup/nesting.h"
#include "enforce/ancestor.h"
#include "enforce/container.h"
#include "enforce/incident.h"
#include "enforce/original.h"
#include "enforce/slow_write.h"
#include "enforce/subgroup.h"
#include "enforce/thread_events.h"
#include "enforce/watch.h"

/* Kubelet's reconcile pass can just miss a change, and its next pass can be slow. */
#define LAG_PERIODS 3

/* The steps that a write had completed before it had to wait for the worker. */
enum step {
	WIDENED = 1 << 0,
	WRITTEN = 1 << 1,
};

static const struct cw_hierarchy *hierarchy_of(const struct cw_container *container)
{
	return container->enforcer->config.hierarchy;
}

static int cpus_fd(const struct cw_container *container)
{
	return container->files[CW_FILE_CPUS].fd;
}

/* A partition that the workload has made below takes its CPUs out of the effective set. */
static void add_partitions_below(const struct cw_container *container, struct cw_cpuset *effective)
{
	struct cw_cpuset granted;

	if (!cw_hierarchy_is_v2(hierarchy_of(container)) ||
	    cw_cpuset_is_subset(&container->target.owned, effective) ||
	    !cw_cgroup_has_children(container->dir_fd) ||
	    cw_cgroup_read_cpus_at(container->dir_fd, CW_GRANTED_FILE, &granted) < 0)
		return;
	granted = cw_cpuset_and(&granted, &container->target.owned);
	*effective = cw_cpuset_or(effective, &granted);
}

static int read_effective(struct cw_container *container, struct cw_cpuset *cpus,
			  struct cw_error *error)
{
	const char *file = cw_cgroup_effective_file(hierarchy_of(container));
	int r;

	if (container->effective_fd < 0)
		container->effective_fd = openat(container->dir_fd, file, O_RDONLY | O_CLOEXEC);
	if (container->effective_fd < 0)
		return cw_fail_on_file(error, cw_errno(), "open", container->cgroup, file);
	r = cw_cgroup_read_cpus(container->effective_fd, cpus);
	if (r < 0)
		return cw_fail_on_file(error, r, "read", container->cgroup, file);
	add_partitions_below(container, cpus);
	return 0;
}

/* The watch is set before the read, so no write can fall between them. */
static int open_and_read(struct cw_container *container, struct cw_kernel_cpus *found,
			 struct cw_error *error)
{
	int r = cw_watch_open(container->enforcer, container->files, CW_FILE_CPUS,
			      container->dir_fd);

	if (r < 0)
		return cw_fail_on_file(error, r, "open", container->cgroup, "cpuset.cpus");
	/*
	 * Read the effective set first. The kernel updates it last, so a write that is in progress
	 * cannot be mistaken for a change to an ancestor.
	 */
	r = read_effective(container, &found->effective, error);
	if (r < 0)
		return r;
	r = cw_cgroup_read_cpus(cpus_fd(container), &found->written);
	if (r < 0)
		return cw_fail_on_file(error, r, "read", container->cgroup, "cpuset.cpus");
	/* On v1 the kernel moves the tasks out of an empty cpuset, and only a scan finds them. */
	if (cw_cpuset_is_empty(&found->written) && !container->target.is_starting &&
	    !cw_hierarchy_is_v2(hierarchy_of(container)))
		container->was_emptied = container->needs_scan = true;
	return cw_subgroup_read(container, found, error);
}

static bool lacks_controller(const struct cw_container *container)
{
	CW_AUTO_CLOSE int fd = openat(container->dir_fd, "cgroup.procs", O_RDONLY | O_CLOEXEC);

	return fd >= 0 && cw_hierarchy_is_v2(hierarchy_of(container)) &&
	       !cw_cgroup_passes_cpuset(container->parent->dir_fd);
}

int cw_container_read_cpus(struct cw_container *container, struct cw_kernel_cpus *found,
			   struct cw_error *error)
{
	int r = open_and_read(container, found, error);

	found->was_reset = false;
	if (!cw_cgroup_is_gone(r))
		return r;
	/*
	 * The files vanish when the cgroup is removed, but also when the cpuset controller is
	 * disabled, and it may have been enabled again since.
	 */
	cw_container_close_files(container);
	*found = (struct cw_kernel_cpus){ .was_reset = true };
	return lacks_controller(container) ? 0 : open_and_read(container, found, error);
}

static int get_controller_back(struct cw_container *container, struct cw_kernel_cpus *found,
			       struct cw_error *error)
{
	int r = cw_ancestors_enable_cpuset(container, error);

	if (r < 0)
		return r;
	r = open_and_read(container, found, error);
	if (r == 0)
		cw_original_note(container, found);
	return r;
}

/* A container can have any number of descendant cgroups, so the worker rewrites their cpusets. */
static int write_nested(struct cw_container *container, struct cw_look *look, int dir_fd, int fd,
			bool moves_descendants)
{
	int r;

	if (cw_slow_write_take_result(look, &r))
		return r;
	if (!moves_descendants || !cw_cgroup_has_children(dir_fd)) {
		r = cw_cgroup_write_cpus(fd, &container->wanted);
		if (r != -EBUSY)
			return r;
	}
	return cw_slow_write_begin(container, look, dir_fd, fd, &container->wanted);
}

static int write_own(struct cw_container *container, struct cw_look *look, struct cw_error *error)
{
	/* A repair restores the same CPUs as before, so the descendants need no new ones. */
	bool moves_descendants = !cw_hierarchy_is_v2(hierarchy_of(container)) &&
				 !cw_container_is_verified(container);
	int r;

	if (look->steps_done & WRITTEN)
		return 0;
	r = write_nested(container, look, container->dir_fd, cpus_fd(container), moves_descendants);
	if (r < 0)
		return cw_fail_on_file(error, r, "write", container->cgroup, "cpuset.cpus");
	look->steps_done |= WRITTEN;
	cw_original_note_own_write(container, &container->original, &container->wanted);
	return 0;
}

/* The container's own cpuset must already have the wanted CPUs. */
static int write_subgroup(struct cw_container *container, struct cw_look *look,
			  struct cw_error *error)
{
	int fd = container->files[CW_FILE_SUBGROUP_CPUS].fd;
	CW_AUTO_CLOSE int dir_fd = -1;
	struct cw_cpuset written;
	int r;

	if (!cw_subgroup_is_open(container))
		return 0;
	/* On v1 the subgroup may already have been rewritten along with its parent. */
	r = cw_cgroup_read_cpus(fd, &written);
	if (r == 0 && !cw_cpuset_equal(&written, &container->wanted)) {
		container->enforcer->counters.cpuset_writes += !look->has_slow_result;
		dir_fd = openat(container->dir_fd, CW_SUBGROUP, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		r = dir_fd < 0 ? cw_errno()
			       : write_nested(container, look, dir_fd, fd,
					      !cw_hierarchy_is_v2(hierarchy_of(container)));
	}
	if (r == 0)
		cw_original_note_own_write(container, &container->subgroup.original,
					   &container->wanted);
	if (r == 0 || cw_cgroup_is_gone(r))
		return 0;
	return cw_fail_on_file(error, r, "write", container->cgroup,
			       cw_property_files[CW_FILE_SUBGROUP_CPUS].name);
}

/* Returns -EACCES on v1, and -ERANGE on v2, if an ancestor lacks some of the CPUs. */
static int write_and_verify(struct cw_container *container, struct cw_look *look,
			    struct cw_error *error)
{
	struct cw_cpuset effective;
	int r = write_own(container, look, error);

	/* v2 accepts a write that it cannot honour. */
	if (r == 0)
		r = read_effective(container, &effective, error);
	if (r < 0)
		return r;
	if (cw_cpuset_equal(&effective, &container->wanted) || container->target.may_have_fewer)
		return write_subgroup(container, look, error);
	return cw_fail(error, -ERANGE, "a cgroup above %.500s withholds some of the CPUs",
		       container->cgroup);
}

bool cw_container_write_at_once(struct cw_container *container, const struct cw_cpuset *cpus)
{
	bool is_v2 = cw_hierarchy_is_v2(hierarchy_of(container));
	bool shrinks = cw_cpuset_is_subset(cpus, &container->wanted);
	struct cw_cpuset effective;

	/*
	 * On v1 child cpusets must grow with their parent, which takes the worker. A shrink is just
	 * tried, and fails if a child is in the way.
	 */
	if (cw_subgroup_is_open(container) ||
	    (!is_v2 && !shrinks && cw_cgroup_has_children(container->dir_fd)) ||
	    cw_cgroup_write_cpus(cpus_fd(container), cpus) < 0)
		return false;
	container->enforcer->counters.cpuset_writes++;
	cw_original_note_own_write(container, &container->original, cpus);
	/*
	 * Only growth on v2 needs reading back: v1 rejects a write that it cannot honour, and v2
	 * honours any subset of the current CPUs.
	 */
	return !is_v2 || shrinks ||
	       (cw_cgroup_read_cpus(container->effective_fd, &effective) == 0 &&
		cw_cpuset_equal(&effective, cpus));
}

/* Whether someone has written the cpuset since we did. Such a write causes an event of its own. */
static bool was_overwritten(const struct cw_container *container)
{
	struct cw_cpuset written;

	return cw_cgroup_read_cpus(cpus_fd(container), &written) == 0 &&
	       !cw_cpuset_equal(&written, &container->wanted);
}

static int prepare(struct cw_container *container, struct cw_look *look, struct cw_error *error)
{
	struct cw_kernel_cpus found = look->cpus;
	int r = cpus_fd(container) < 0 ? get_controller_back(container, &found, error) : 0;

	if (r < 0)
		return r;
	if (!look->is_drift)
		cw_log_debug("%s: writing CPUs %s over '%s'", CW_NAME_OF(container),
			     CW_CPULIST(&container->wanted), CW_CPULIST(&found.written));
	/*
	 * On v2 a cpuset that is disjoint from its parent's gets all of the parent's CPUs. So widen
	 * the ancestors first, unless the new CPUs overlap the effective ones, which the parent
	 * must have. v1 rejects such a write, so a repair on v1 tries the write first.
	 */
	if (!cw_cpuset_overlaps(&container->wanted, &found.effective) &&
	    (cw_hierarchy_is_v2(hierarchy_of(container)) || !cw_container_is_verified(container)))
		r = cw_ancestors_widen(container, error);
	if (r < 0)
		return r;

	if (cw_cpuset_equal(&found.written, &container->wanted))
		look->steps_done |= WRITTEN;
	else
		container->enforcer->counters.cpuset_writes++;
	return 0;
}

static int write_cpus(struct cw_container *container, struct cw_look *look, struct cw_error *error)
{
	/* A flood of events may have made us close the files while the worker was writing. */
	int r = look->has_slow_result
			? open_and_read(container, &(struct cw_kernel_cpus){ 0 }, error)
			: prepare(container, look, error);

	if (r < 0)
		return r;
	r = write_and_verify(container, look, error);
	if ((r == -EACCES || r == -ERANGE) && !(look->steps_done & WIDENED)) {
		look->steps_done |= WIDENED;
		r = cw_ancestors_widen(container, error);
		if (r < 0)
			return r;
		r = write_and_verify(container, look, error);
	}
	return r == -ERANGE && was_overwritten(container) ? 0 : r;
}

static uint32_t add_to_checksum(uint32_t sum, const struct cw_cpuset *cpus)
{
	return (uint32_t)crc32(sum, (const Bytef *)cpus, sizeof(*cpus));
}

static uint32_t checksum_of(struct cw_kernel_cpus cpus)
{
	return add_to_checksum(add_to_checksum(add_to_checksum(0, &cpus.written), &cpus.subgroup),
			       &cpus.effective);
}

void cw_container_want(struct cw_container *container, const struct cw_cpuset *cpus)
{
	struct cw_drift *drift = &container->drift[CW_PROPERTY_CPUSET];
	const struct cw_cpuset *online = &container->enforcer->pools.online;

	if (cw_cpuset_equal(cpus, &container->wanted))
		return;
	if (drift->slow)
		drift->slow->is_outdated = true;
	/* Drift that was already counted must still be reported as repaired. */
	if (cw_drift_is_known(drift)) {
		drift->state = CW_DRIFT_DRIFTED;
	} else if (!cw_container_is_left_as_found(container)) {
		drift->state = CW_DRIFT_PENDING;
		container->wanted_since_ns = cw_now();
	} else if (drift->state != CW_DRIFT_POSTPONED) {
		/*
		 * Remember what the cpuset is left with. If that is not known, the next read
		 * records it.
		 */
		bool is_known = drift->state == CW_DRIFT_VERIFIED && !drift->slow &&
				cw_cpuset_is_subset(&container->wanted, online);

		drift->state = CW_DRIFT_POSTPONED;
		container->left = checksum_of(cw_kernel_cpus_of(&container->wanted));
		container->left_online = is_known ? add_to_checksum(0, online) : 0;
	}
	container->wanted = *cpus;
}

/* An owner that also uses shared CPUs can do without the shared ones that an ancestor withholds. */
static bool has_enough(const struct cw_container *container, const struct cw_cpuset *effective)
{
	const struct cw_target *target = &container->target;

	return target->may_have_fewer && cw_target_is_owner(target) &&
	       cw_cpuset_is_subset(&target->owned, effective) &&
	       cw_cpuset_is_subset(effective, &container->wanted);
}

static int read_cpus(struct cw_container *container, struct cw_look *look, struct cw_error *error)
{
	struct cw_kernel_cpus right = cw_kernel_cpus_of(&container->wanted);
	int r = cw_container_read_cpus(container, &look->cpus, error);

	if (r < 0)
		return r;
	if (!cw_target_has_cpus(&container->target)) {
		container->wanted = look->cpus.effective;
		return 0;
	}
	cw_original_note(container, &look->cpus);
	if (cw_container_state(container) != CW_DRIFT_POSTPONED)
		container->left_online = 0;
	if (has_enough(container, &look->cpus.effective))
		right.effective = look->cpus.effective;
	look->finding = cw_kernel_cpus_equal(&look->cpus, &right) ? CW_FOUND_RIGHT : CW_FOUND_WRONG;
	return 0;
}

static int settle(struct cw_container *container, const struct cw_look *look,
		  struct cw_error *error)
{
	if (look->was_written && (look->is_drift || cw_container_is_verified(container)))
		cw_report_rewrite(container);
	cw_threads_follow_cpuset(container, look->was_written);
	cw_container_open_procs(container);
	return cw_container_allow(container, &container->wanted, error);
}

static bool may_be_update(const struct cw_container *container, const struct cw_look *look)
{
	struct cw_cpuset next =
		cw_target_cpus(cw_container_newest_target(container), &container->enforcer->pools);
	struct cw_cpuset missing = { 0 };

	/* During a change, kubelet may already have written the CPUs that we are about to write. */
	if (!cw_cpuset_is_empty(&next) && !cw_cpuset_equal(&next, &container->wanted) &&
	    cw_cpuset_equal(&next, &look->cpus.written))
		return true;
	/*
	 * CPUs that are missing only from the effective set may have gone offline, which never adds
	 * CPUs to cpuset.cpus.
	 */
	if (cw_container_state(container) != CW_DRIFT_PENDING &&
	    cw_cpuset_is_subset(&look->cpus.written, &container->wanted))
		missing = cw_cpuset_minus(&container->wanted, &look->cpus.effective);
	return cw_enforcer_is_stale(container->enforcer, &missing);
}

static void describe(const struct cw_container *container, const struct cw_look *look,
		     struct cw_incident *incident)
{
	const struct cw_kernel_cpus *found = &look->cpus;

	if (!cw_cpuset_equal(&found->written, &container->wanted))
		incident->found = found->written;
	else if (!cw_cpuset_equal(&found->subgroup, &container->wanted))
		incident->found = found->subgroup;
	else
		incident->found = found->effective;
}

static const struct cw_watched_file *find_cause(const struct cw_container *container,
						const struct cw_look *look)
{
	const struct cw_kernel_cpus *found = &look->cpus;

	/*
	 * Blame the parent: a higher ancestor can disable the controller only after the parent has.
	 */
	if (found->was_reset && cw_cpuset_is_empty(&found->written))
		return &container->parent->files[CW_FILE_CONTROLLERS];
	if (!cw_cpuset_equal(&found->written, &container->wanted))
		return &container->files[CW_FILE_CPUS];
	if (!cw_cpuset_equal(&found->subgroup, &container->wanted))
		return &container->files[CW_FILE_SUBGROUP_CPUS];
	return cw_ancestors_find_lack(container, CW_FILE_CPUS, &container->wanted);
}

/*
 * Whether the cpuset is unchanged since our write was postponed. CPU hotplug makes the kernel
 * change it, so a new baseline is taken whenever the online CPUs differ.
 */
static bool is_as_left(struct cw_container *container, const struct cw_kernel_cpus *found)
{
	uint32_t online = add_to_checksum(0, &container->enforcer->pools.online);

	if (container->target.is_starting || container->left_online != online) {
		container->left = checksum_of(*found);
		container->left_online = online;
	}
	return checksum_of(*found) == container->left;
}

static bool is_within_lag(const struct cw_container *container)
{
	return cw_now() - container->wanted_since_ns <
	       LAG_PERIODS * container->enforcer->config.period_ns;
}

static bool is_innocent(struct cw_container *container, const struct cw_look *look)
{
	const struct cw_kernel_cpus *found = &look->cpus;

	if (cw_container_state(container) == CW_DRIFT_POSTPONED &&
	    (cw_container_is_left_as_found(container) || !container->target.may_lag
		     ? is_as_left(container, found)
		     : is_within_lag(container)))
		return true;
	/* An empty cpuset that inherits the right CPUs harms nobody, and is not worth a report. */
	if (!cw_enforcer_may_write(container->enforcer) &&
	    cw_cpuset_equal(&found->effective, &container->wanted))
		return true;
	/*
	 * systemd empties the cpuset of a scope that has no tasks left. On v1 a cpuset with tasks
	 * cannot be empty, so there is no need to check for tasks.
	 */
	return cw_cpuset_is_empty(&found->written) &&
	       (!cw_hierarchy_is_v2(hierarchy_of(container)) ||
		!cw_cgroup_is_populated(container->dir_fd));
}

static bool share_drift(struct cw_container *container, const struct cw_look *look)
{
	const struct cw_kernel_cpus *found = &look->cpus;
	bool may_be_from_above = cw_cpuset_is_empty(&found->written) ||
				 (cw_cpuset_equal(&found->written, &container->wanted) &&
				  cw_cpuset_equal(&found->subgroup, &container->wanted));

	return may_be_from_above && cw_ancestors_share_drift(container);
}

const struct cw_property_ops cw_cpuset_ops = {
	.read = read_cpus,
	.write = write_cpus,
	.write_slowly = cw_nesting_resize,
	.settle = settle,
	.must_wait = may_be_update,
	.describe = describe,
	.find_cause = find_cause,
	.is_innocent = is_innocent,
	.share_drift = share_drift,
	.cure = "would write the cpuset",
};
