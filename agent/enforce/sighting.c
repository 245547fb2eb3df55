/* Answers what BPF saw. A sighting is a hint: each is checked against the kernel before a write. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "base/file.h"
#include "enforce/internal.h"
#include "kernel/process.h"

static void name_thread(struct cw_incident *incident, const struct cw_sighting *sighting)
{
	incident->pid = (pid_t)sighting->pid;
	incident->tid = (pid_t)sighting->tid;
	memcpy(incident->command, sighting->command, sizeof(incident->command) - 1);
}

/* Returns 1 if the thread is in the container, 0 if it is elsewhere, or -errno. */
static int is_inside(const struct cw_container *container, const struct cw_sighting *sighting)
{
	char path[CW_CGROUP_PATH_SIZE];
	int r = cw_hierarchy_locate(container->enforcer->config.hierarchy, (pid_t)sighting->pid,
				    (pid_t)sighting->tid, path);

	return r < 0 ? r : cw_cgroup_path_is_within(path, container->info.cgroup);
}

static struct cw_incident describe_stray(const struct cw_container *container,
					 const struct cw_sighting *sighting,
					 const struct cw_cpuset *affinity)
{
	struct cw_cpuset reserved = cw_ledger_reserved(container->enforcer->config.ledger);
	struct cw_cpuset outside = cw_cpuset_minus(affinity, &container->wanted);
	bool ran = sighting->type == CW_SIGHTING_WRONG_CPU;
	bool on_reserved = ran ? cw_cpuset_has(&reserved, sighting->cpu)
			       : cw_cpuset_is_subset(&outside, &reserved);
	struct cw_incident incident = cw_incident_about(
		container, on_reserved ? CW_KIND_RESERVED_CPU : CW_KIND_FOREIGN_CPU,
		sighting->time_ns);

	incident.cpu = ran ? sighting->cpu : -1;
	incident.found = *affinity;
	name_thread(&incident, sighting);
	cw_incident_find_victim(container->enforcer, &incident);
	return incident;
}

/* One wrong cpuset sends many threads astray, and counts once for each kind. */
static void credit_cpuset_repair(struct cw_container *container, struct cw_incident *incident)
{
	unsigned int bit = 1U << incident->kind;

	if (container->kinds_repaired & bit)
		return;
	container->kinds_repaired |= bit;
	incident->found = container->observed;
	incident->duration_ns = container->repaired_ns - incident->noticed_ns;
	(void)cw_text_copy(incident->detail, sizeof(incident->detail), "wrote the cpuset");
	cw_incident_raise(container->enforcer, incident, false);
}

static void answer_stray(struct cw_container *container, const struct cw_sighting *sighting)
{
	struct cw_enforcer *enforcer = container->enforcer;
	bool ran = sighting->type == CW_SIGHTING_WRONG_CPU;
	pid_t tid = (pid_t)sighting->tid;
	struct cw_cpuset affinity = { 0 };
	struct cw_incident incident;
	bool still_astray;
	int r = 0;

	if (cw_enforcer_may_write(enforcer)) {
		/* Before the repair, so that nothing can slip in unreported after it. */
		cw_bpf_acknowledge(enforcer->config.bpf, tid);
		if (sighting->time_ns > container->repaired_ns)
			r = cw_look_now(container);
	}
	still_astray = cw_thread_get_affinity(tid, &affinity) == 0 &&
		       !cw_cpuset_is_subset(&affinity, &container->wanted);
	incident = describe_stray(container, sighting, &affinity);

	if (!still_astray) {
		if (ran && sighting->time_ns < container->repaired_ns)
			credit_cpuset_repair(container, &incident);
		return;
	}
	if (!cw_enforcer_may_write(enforcer)) {
		if (container->change_postponed || (!ran && !container->settled))
			return; /* its cpuset explains it */
		cw_incident_leave(&incident, "would confine the thread");
	} else if (r < 0) {
		cw_incident_close(&incident, r);
	} else if (is_inside(container, sighting) > 0) {
		/* The cpuset is right, and writing it again would move nothing. */
		(void)cw_text_copy(incident.detail, sizeof(incident.detail), "reset its affinity");
		cw_incident_close(&incident, cw_thread_follow_cpuset(tid));
	} else {
		return; /* it has left, or its id is another thread's by now */
	}
	cw_incident_raise(enforcer, &incident, false);
}

/* Its affinity is the workload's own business, so this is only said, and once. */
static void answer_request(struct cw_container *container, const struct cw_sighting *sighting)
{
	struct cw_incident incident =
		cw_incident_about(container, CW_KIND_RESERVED_REQUEST, sighting->time_ns);

	if (container->info.is_pause || container->info.may_use_reserved ||
	    (pid_t)sighting->pid == getpid() || CW_TAKE(container->request_reported, true))
		return;
	name_thread(&incident, sighting);
	cw_incident_leave(&incident, "it may have inherited that from a runtime with CPUAffinity=");
	cw_incident_raise(container->enforcer, &incident, false);
}

static const char *reason_to_leave(const struct cw_enforcer *enforcer,
				   const struct cw_container *container,
				   const struct cw_sighting *sighting)
{
	enum cw_on_escape policy = enforcer->config.on_escape;

	if (!container)
		return "its container is gone";
	if (policy == CW_ON_ESCAPE_REPORT)
		return "--on-escape is report";
	if (policy == CW_ON_ESCAPE_AUTO && sighting->mover_pid == 1)
		return "PID 1 moved it";
	if (policy == CW_ON_ESCAPE_AUTO && container->info.privileged)
		return "its container is privileged";
	return cw_enforcer_may_write(enforcer) ? NULL : "would move it back";
}

/* Returns 1 if the task was moved, 0 if it was back already, or -errno. */
static int bring_back(struct cw_container *container, const struct cw_sighting *sighting)
{
	const struct cw_enforcer_config *config = &container->enforcer->config;
	CW_AUTO_CLOSE int pidfd = cw_process_open((pid_t)sighting->pid);
	/* v1 lets single threads move; on v2 that is possible only inside a container. */
	bool alone = sighting->tid != sighting->pid && !cw_hierarchy_is_v2(config->hierarchy);
	CW_AUTO_CLOSE int home_fd = -1;
	char id[16];
	int r;

	/* The record is the process's own, so a pid that was reused does not pass. */
	if (pidfd < 0 || !cw_bpf_belongs_to(config->bpf, pidfd, container->id))
		return -ESRCH;
	r = is_inside(container, sighting);
	if (r != 0)
		return r < 0 ? r : 0;

	home_fd = cw_cgroup_open_by_id(container->dir_fd, sighting->home_id);
	snprintf(id, sizeof(id), "%u", alone ? sighting->tid : sighting->pid);
	if (cw_process_has_exited(pidfd))
		return -ESRCH;
	r = cw_file_write(home_fd >= 0 ? home_fd : container->dir_fd,
			  alone ? "tasks" : "cgroup.procs", id);
	return r < 0 ? r : 1;
}

static void answer_escape(struct cw_enforcer *enforcer, struct cw_container *container,
			  const struct cw_sighting *sighting)
{
	const char *reason = reason_to_leave(enforcer, container, sighting);
	struct cw_incident incident =
		cw_incident_about(container, CW_KIND_ESCAPE, sighting->time_ns);
	int r;

	(void)cw_thread_get_affinity((pid_t)sighting->tid, &incident.found);
	r = reason ? 0 : bring_back(container, sighting);
	if (sighting->repeated && r <= 0)
		return;
	name_thread(&incident, sighting);
	cw_incident_find_victim(enforcer, &incident);
	incident.writer = (pid_t)sighting->mover_pid;
	if (r == 0)
		cw_incident_leave(&incident, reason ?: "it came back by itself");
	else if (r == -ESRCH || cw_cgroup_is_gone(r))
		cw_incident_leave(&incident, "it has exited, or its container has");
	else
		cw_incident_close(&incident, r);
	cw_incident_raise(enforcer, &incident, false);
}

void cw_answer_sighting(const void *record, void *context)
{
	const struct cw_sighting *sighting = record;
	struct cw_enforcer *enforcer = context;
	struct cw_container *container = cw_container_find(enforcer, sighting->container_id);
	bool is_escape = sighting->type == CW_SIGHTING_ESCAPE;

	/* What is passed over here is found by the scan that follows. */
	if (!enforcer->synced || !cw_enforcer_manages_cpus(enforcer) ||
	    (!is_escape && cw_enforcer_is_behind(enforcer)))
		return;
	/* What a repair has already covered costs little, and shows no rival. */
	if (container && cw_enforcer_may_write(enforcer) &&
	    sighting->time_ns > container->repaired_ns && !cw_may_answer(container))
		return;
	if (is_escape)
		answer_escape(enforcer, container, sighting);
	else if (container && sighting->type == CW_SIGHTING_RESERVED_REQUEST)
		answer_request(container, sighting);
	else if (container)
		answer_stray(container, sighting);
}
