#include "shield/host_cgroup.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/process.h"
#include "cgroup/cgroup.h"
#include "cgroup/holders.h"

#define HOST_CGROUP "cpuwarden-host"
#define BALANCE_FILE "cpuset.sched_load_balance"
#define LIST_LIMIT (64 * 1024 * 1024)
/* Each round may leave the children that were born during it. */
#define ROUNDS 8

/* On v1 a process's other threads may be in other cpusets, and must stay there. */
static const char *list_file(const struct cw_hierarchy *hierarchy)
{
	return cw_hierarchy_is_v2(hierarchy) ? "cgroup.procs" : "tasks";
}

static bool is_own(pid_t tid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/task/%d", tid);
	return access(path, F_OK) == 0;
}

/* A runtime may have moved the task into a container since it was listed. */
static bool is_in(const struct cw_hierarchy *hierarchy, pid_t tid, const char *cgroup)
{
	char path[CW_CGROUP_PATH_SIZE];

	return cw_hierarchy_locate(hierarchy, tid, tid, path) == 0 && strcmp(path, cgroup) == 0;
}

static json_t *name_task(pid_t tid)
{
	char name[32];

	return json_sprintf("task %d (%s)", tid,
			    CW_PRINTABLE(cw_process_name(tid, name, sizeof(name))));
}

/*
 * Returns how many tasks it found, and adds those that would not move to `stuck`. If `to` is NULL
 * it only counts. The agent's own threads are skipped: they keep to the reserved CPUs.
 */
static size_t move_once(const struct cw_hierarchy *hierarchy, const char *from, const char *to,
			json_t *stuck)
{
	CW_AUTO_CLOSE int from_fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, from);
	CW_AUTO_CLOSE int to_fd = to ? cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, to) : -1;
	bool leaves_root = strcmp(from, "/") == 0;
	CW_AUTO_FREE char *list = NULL;
	size_t found = 0;

	if (cw_file_read(from_fd, list_file(hierarchy), LIST_LIMIT, &list, NULL) < 0)
		return 0;
	for (char *rest = list, *id; (id = strsep(&rest, "\n")) && *id;) {
		pid_t tid = (pid_t)strtol(id, NULL, 10);
		int r;

		if (leaves_root && (!cw_process_is_user_space(tid) || is_own(tid)))
			continue;
		found++;
		if (!to || !is_in(hierarchy, tid, from))
			continue;
		r = cw_file_write(to_fd, list_file(hierarchy), id);
		if (r < 0 && r != -ESRCH)
			(void)json_array_append_new(stuck, name_task(tid));
	}
	return found;
}

static json_t *move_all(const struct cw_hierarchy *hierarchy, const char *from, const char *to)
{
	json_t *stuck = json_array();

	for (int round = 0; round < ROUNDS; round++) {
		size_t found;

		(void)json_array_clear(stuck);
		found = move_once(hierarchy, from, to, stuck);
		if (found == json_array_size(stuck))
			break;
	}
	return stuck;
}

static int seed(const struct cw_hierarchy *hierarchy, struct cw_error *error)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, "/" HOST_CGROUP);
	int r;

	if (fd < 0)
		return cw_fail(error, fd, "cannot open cgroup /" HOST_CGROUP ": %s", strerror(-fd));
	/* Set this before it has CPUs, or it would balance load where the root does not. */
	r = cw_cgroup_inherit(fd, BALANCE_FILE);
	if (r < 0)
		return cw_fail(error, r,
			       "cannot copy " BALANCE_FILE " to cgroup /" HOST_CGROUP ": %s",
			       strerror(-r));
	return cw_cpuset_seed(fd, "/" HOST_CGROUP, error);
}

int cw_host_cgroup_open(const struct cw_hierarchy *hierarchy, struct cw_error *error)
{
	CW_AUTO_CLOSE int root_fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, "/");

	if (!move_once(hierarchy, "/", NULL, NULL))
		return 0;
	if (mkdirat(root_fd, HOST_CGROUP, 0755) < 0 && errno != EEXIST)
		return cw_fail(error, cw_errno(), "cannot make cgroup /" HOST_CGROUP ": %m");
	return cw_hierarchy_is_v2(hierarchy) ? 1 : seed(hierarchy, error) ?: 1;
}

json_t *cw_host_cgroup_fill(const struct cw_hierarchy *hierarchy)
{
	return move_all(hierarchy, "/", "/" HOST_CGROUP);
}

int cw_host_cgroup_close(const struct cw_hierarchy *hierarchy, struct cw_error *error)
{
	CW_AUTO_CLOSE int root_fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, "/");

	json_decref(move_all(hierarchy, "/" HOST_CGROUP, "/"));
	if (unlinkat(root_fd, HOST_CGROUP, AT_REMOVEDIR) == 0 || errno == ENOENT)
		return 0;
	return cw_fail(error, cw_errno(),
		       "cgroup /" HOST_CGROUP " has all CPUs again, but cannot be removed: %m");
}
