#include "enforce/escape.h"

#include <string.h>

#include "base/log.h"
#include "base/process.h"
#include "enforce/container.h"
#include "enforce/incident.h"
#include "enforce/queue.h"

/* may_leave(), in bpf/records.bpf.h, goes by the same rules. */
static const char *reason_it_may_leave(const struct cw_enforcer *enforcer,
				       const struct cw_container *container,
				       const struct cw_violation *violation)
{
	enum cw_on_escape policy = enforcer->config.on_escape;

	if (!container)
		return "its container is gone";
	if (policy == CW_ON_ESCAPE_REPORT)
		return "--on-escape is report";
	if (policy == CW_ON_ESCAPE_AUTO && violation->mover_pid == 1)
		return "PID 1 moved it";
	if (policy == CW_ON_ESCAPE_AUTO && container->target.tasks_may_leave)
		return "its container is privileged";
	return NULL;
}

static const char *reason_to_wait(struct cw_container *container,
				  const struct cw_violation *violation)
{
	if (!cw_enforcer_may_write(container->enforcer))
		return "would move it back";
	/*
	 * Only repeated escapes are rate-limited: many tasks that each leave once are no conflict.
	 */
	if (violation->relapsed && !cw_container_charge(container))
		return "it keeps leaving, and is moved back at a limited rate";
	return NULL;
}

static int move_to(const struct cw_container *container, uint64_t cgroup_id, const char *file,
		   uint32_t id)
{
	CW_AUTO_CLOSE int fd = -1;
	char text[16];

	snprintf(text, sizeof(text), "%u", id);
	if (cgroup_id != container->id) {
		fd = cw_cgroup_open_by_id(container->dir_fd, cgroup_id);
		return fd < 0 ? fd : cw_file_write(fd, file, text);
	}
	if (container->procs_fd < 0 || strcmp(file, "cgroup.procs") != 0)
		return cw_file_write(container->dir_fd, file, text);
	return write(container->procs_fd, text, strlen(text)) < 0 ? cw_errno() : 0;
}

/* Returns 1 if the task is still outside, 0 if it is back, or -errno. */
static int is_outside(const struct cw_container *container, const struct cw_violation *violation,
		      int pidfd, struct cw_error *error)
{
	struct cw_task_entry record;
	int r;

	/* The record is looked up by pidfd, so a process that has reused the pid does not match. */
	record = cw_bpf_record_of(container->enforcer->config.bpf, pidfd);
	if (record.container_id != container->id || cw_process_has_exited(pidfd))
		return -ESRCH;
	if (violation->tid == violation->pid)
		return record.state != CW_TASK_INSIDE;
	r = cw_container_has_thread(container, violation);
	return r >= 0 ? !r
		      : cw_fail(error, r, "cannot read /proc/%u/task/%u/cgroup: %s", violation->pid,
				violation->tid, strerror(-r));
}

/* Returns 1 if the task was moved, 0 if it was back already, or -errno. */
static int bring_back(struct cw_container *container, const struct cw_violation *violation,
		      struct cw_error *error)
{
	/* v1 lets single threads move; on v2 that is possible only inside a container. */
	bool alone = violation->alone && !cw_hierarchy_is_v2(container->enforcer->config.hierarchy);
	const char *file = alone ? "tasks" : "cgroup.procs";
	uint32_t id = alone ? violation->tid : violation->pid;
	CW_AUTO_CLOSE int pidfd = cw_process_open((pid_t)violation->pid);
	int r;

	if (pidfd < 0)
		return cw_fail(error, pidfd, "cannot open process %u: %s", violation->pid,
			       strerror(-pidfd));
	r = is_outside(container, violation, pidfd, error);
	if (r <= 0)
		return r;
	r = move_to(container, violation->home_id, file, id);
	/* The task's original cgroup may have been removed, or may no longer accept tasks. */
	if (r < 0 && r != -ESRCH && violation->home_id != container->id)
		r = move_to(container, container->id, file, id);
	if (r < 0)
		return cw_fail_on_file(error, r, "write", container->cgroup, file);
	/* All threads are now in the leader's cgroup. A scan finds those that belong in another. */
	if (!alone && (violation->repeated || cw_cgroup_has_children(container->dir_fd)))
		cw_scan_later(container->enforcer);
	return 1;
}

static void try_return(struct cw_container *container, const struct cw_violation *violation,
		       struct cw_incident *incident)
{
	struct cw_error error;
	int r = bring_back(container, violation, &error);

	if (r == 0)
		cw_incident_set_reported(incident, "it came back by itself");
	else if (r == -ESRCH || cw_cgroup_is_gone(r))
		cw_incident_set_reported(incident, "it has exited, or its container has");
	else
		cw_incident_set_result(incident, r, &error);
	if (incident->outcome != CW_OUTCOME_FAILED)
		return;
	container->enforcer->counters.write_errors++;
	cw_scan_later(container->enforcer);
}

/*
 * An escape is counted once, when it is first seen. The escaped task's children, and later attempts
 * to move it back, belong to the same escape.
 */
static void account(struct cw_container *container, const struct cw_incident *incident,
		    bool is_repeat)
{
	struct cw_enforcer *enforcer = container->enforcer;
	bool is_repaired = incident->outcome == CW_OUTCOME_REPAIRED;
	bool has_failed = incident->outcome == CW_OUTCOME_FAILED;

	if (!is_repeat) {
		container->escapes_unrepaired += !is_repaired;
		cw_incident_raise(enforcer, incident);
	} else if (is_repaired && container->escapes_unrepaired) {
		container->escapes_unrepaired--;
		cw_incident_raise_late_repair(enforcer, incident);
	} else if (is_repaired || (has_failed && !container->return_is_failing)) {
		cw_incident_pass_on(enforcer, incident);
	}
	if (is_repaired || has_failed)
		container->return_is_failing = has_failed;
}

/*
 * When the last CPU of a v1 cpuset goes offline, the kernel moves its tasks to an ancestor without
 * firing any tracepoint that we use.
 */
static bool was_moved_by_kernel(struct cw_container *container,
				const struct cw_violation *violation)
{
	struct cw_cpuset cpus;

	if (violation->mover_pid || cw_hierarchy_is_v2(container->enforcer->config.hierarchy))
		return false;
	if (cw_cgroup_read_cpus_at(container->dir_fd, "cpuset.cpus", &cpus) == 0 &&
	    cw_cpuset_is_empty(&cpus))
		container->was_emptied = true;
	return container->was_emptied;
}

/* This is not counted as a violation. The move fails until the cpuset has CPUs again. */
static void return_after_hotplug(struct cw_container *container,
				 const struct cw_violation *violation)
{
	struct cw_enforcer *enforcer = container->enforcer;
	struct cw_error error;
	int r;

	if (!cw_enforcer_may_write(enforcer) || enforcer->config.on_escape == CW_ON_ESCAPE_REPORT)
		return;
	r = bring_back(container, violation, &error);
	if (r >= 0 || r == -ESRCH || cw_cgroup_is_gone(r))
		return;
	cw_log_debug("%s", error.message);
	cw_scan_later(enforcer);
}

static bool exists(const struct cw_enforcer *enforcer, uint64_t cgroup_id)
{
	CW_AUTO_CLOSE int root_fd =
		cw_hierarchy_open(enforcer->config.hierarchy, CW_CONTROLLER_CPUSET, "/");
	CW_AUTO_CLOSE int fd = root_fd < 0 ? -1 : cw_cgroup_open_by_id(root_fd, cgroup_id);

	return fd >= 0;
}

static void answer_escape(struct cw_enforcer *enforcer, struct cw_container *container,
			  const struct cw_violation *violation)
{
	const char *permission = reason_it_may_leave(enforcer, container, violation);
	const char *reason = permission ?: reason_to_wait(container, violation);
	struct cw_incident incident;

	if (reason && violation->repeated)
		return;
	incident = cw_incident_about(container, CW_KIND_ESCAPE, violation->time_ns);
	(void)cw_thread_get_affinity((pid_t)violation->tid, &incident.found);
	if (reason)
		cw_incident_set_reported(&incident, reason);
	else
		try_return(container, violation, &incident);
	cw_incident_name_thread(&incident, violation);
	cw_incident_find_victim(enforcer, &incident);
	incident.writer = (pid_t)violation->mover_pid;
	incident.written_by_ns = violation->time_ns;
	if (permission)
		cw_incident_raise(enforcer, &incident);
	else
		account(container, &incident, violation->repeated);
	/*
	 * A scan updates the records of the other threads, any of which may become leader by exec.
	 */
	if (reason)
		cw_scan_later(enforcer);
}

void cw_answer_escape(struct cw_enforcer *enforcer, struct cw_container *container,
		      const struct cw_violation *violation)
{
	if (container)
		container->has_had_escape = true;
	/*
	 * Tasks may leave an untracked cgroup. If it is tracked again, the scan reports the escape.
	 */
	if (!container && exists(enforcer, violation->container_id))
		cw_scan_later(enforcer);
	else if (container && was_moved_by_kernel(container, violation))
		return_after_hotplug(container, violation);
	else
		answer_escape(enforcer, container, violation);
}

void cw_answer_displaced(struct cw_container *container, const struct cw_violation *violation)
{
	struct cw_enforcer *enforcer = container->enforcer;
	const char *file =
		cw_hierarchy_is_v2(enforcer->config.hierarchy) ? "cgroup.threads" : "tasks";
	int r;

	if (!cw_enforcer_may_write(enforcer) || cw_container_has_thread(container, violation) <= 0)
		return;
	r = move_to(container, violation->home_id, file, violation->tid);
	if (r == 0 || r == -ESRCH || cw_cgroup_is_gone(r))
		return;
	enforcer->counters.write_errors++;
	if (!CW_TAKE(container->return_is_failing, true))
		cw_log_warning(
			"%s: thread %u is back, but the cgroup that it was in refuses it: %s",
			CW_NAME_OF(container), violation->tid, strerror(-r));
}
