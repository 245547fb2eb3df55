#include "source/pin/wrapper.h"

#include <string.h>

#include "base/process.h"
#include "cgroup/cgroup.h"
#include "kernel/threads.h"

struct client_search {
	const char *cgroup;
	const char *target; /* of the last client that was found */
	bool has_own_work;
};

/* A script's process is named after the script, so look at the executable to recognise a shell. */
static bool is_glue(pid_t tid)
{
	char link[32], program[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/%d/exe", tid);
	return readlink(link, program, sizeof(program) - 1) < 0 ||
	       cw_text_has_word("sh bash dash conmon", basename(program));
}

static int find_client(const struct cw_thread *thread, void *context)
{
	struct client_search *search = context;
	char name[32];
	const char *target = cw_client_target(cw_process_name(thread->tid, name, sizeof(name)));

	search->target = target ?: search->target;
	search->has_own_work |=
		strcmp(thread->cgroup, search->cgroup) != 0 || (!target && !is_glue(thread->tid));
	return 0;
}

static const char *target_of_client(const struct cw_hierarchy *hierarchy,
				    const struct cw_unit *unit)
{
	const struct cw_command *command = &unit->cpus.command;
	struct client_search search = { .cgroup = unit->cgroup };
	const struct cw_thread_visitor visitor = { .found = find_client, .context = &search };

	if (command->keeps_container)
		return NULL;
	(void)cw_threads_walk(hierarchy, unit->cgroup, &visitor);
	/* The command may have started a container, and then gone on to do work of its own. */
	if (command->client)
		return search.target || !search.has_own_work ? command->target : NULL;
	return search.has_own_work ? NULL : search.target;
}

static bool has_left(const struct cw_hierarchy *hierarchy, const struct cw_unit *unit,
		     struct cw_error *why)
{
	char home[CW_CGROUP_PATH_SIZE], owner[CW_CGROUP_PATH_SIZE];
	bool is_session;

	if (unit->main_pid <= 0 ||
	    cw_hierarchy_locate(hierarchy, unit->main_pid, unit->main_pid, home) < 0 ||
	    cw_cgroup_path_is_within(home, unit->cgroup))
		return false;
	is_session = cw_text_after(basename(home), "session-");
	(void)cw_text_copy(owner, sizeof(owner), home);
	if (is_session)
		(void)cw_cgroup_path_ascend(owner);
	cw_error_format(
		why,
		"its process %d has left it for %scgroup %.200s; %suse: cpuwarden pin %s/%.200s",
		unit->main_pid, is_session ? "a login session, in " : "", home,
		is_session ? "have the unit open no session, or " : "",
		cw_unit_of_cgroup(owner) ? "unit" : "cgroup",
		cw_unit_of_cgroup(owner) ?: owner + 1);
	return true;
}

static bool is_empty(const struct cw_hierarchy *hierarchy, const struct cw_unit *unit)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, unit->cgroup);

	return fd < 0 || !cw_cgroup_is_populated(fd);
}

bool cw_unit_is_wrapper(const struct cw_hierarchy *hierarchy, const struct cw_unit *unit,
			struct cw_error *why)
{
	bool is_service = strcmp(strrchr(unit->name, '.') ?: "", ".service") == 0;
	const char *target = is_service ? target_of_client(hierarchy, unit) : NULL;

	if (target)
		cw_error_format(
			why,
			"it runs only an engine's client, and the container runs elsewhere; "
			"use: cpuwarden pin %s",
			target);
	else if (has_left(hierarchy, unit, why))
		return true;
	else if (unit->opens_session && !unit->main_pid)
		cw_error_format(why,
				"it has PAMName=, so its processes leave it for a login session; "
				"drop that setting, or use: cpuwarden pin unit/user-UID.slice");
	else if ((unit->cpus.command.does_nothing || unit->has_exited) && is_empty(hierarchy, unit))
		cw_error_format(why,
				"it runs nothing itself, and only stands for other units; %s%s",
				*unit->part ? "use: cpuwarden pin unit/"
					    : "pin the one that does the work, which 'systemctl "
					      "list-units --all' lists",
				unit->part);
	else
		return false;
	return true;
}
