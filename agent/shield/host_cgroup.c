#include "shield/host_cgroup.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "kernel/process.h"

#define SHELTER "cpuwarden-host"
#define LIST_LIMIT (64 * 1024 * 1024)
/* Each round may leave the children that were born during it. */
#define ROUNDS 8

struct tally {
	unsigned int found;
	unsigned int stuck;
};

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

/* A runtime may have put it in a container since it was listed. */
static bool is_in(const struct cw_hierarchy *hierarchy, pid_t tid, const char *cgroup)
{
	char path[CW_CGROUP_PATH_SIZE];

	return cw_hierarchy_locate(hierarchy, tid, tid, path) == 0 && strcmp(path, cgroup) == 0;
}

/* With no `to` it only counts. The agent keeps to the reserved CPUs by itself. */
static struct tally move_once(const struct cw_hierarchy *hierarchy, const char *from,
			      const char *to)
{
	CW_AUTO_CLOSE int from_fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, from);
	CW_AUTO_CLOSE int to_fd = to ? cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, to) : -1;
	bool leaves_root = strcmp(from, "/") == 0;
	CW_AUTO_FREE char *list = NULL;
	struct tally tally = { 0 };

	if (cw_file_read(from_fd, list_file(hierarchy), LIST_LIMIT, &list, NULL) < 0)
		return tally;
	for (char *rest = list, *id; (id = strsep(&rest, "\n")) && *id;) {
		pid_t tid = (pid_t)strtol(id, NULL, 10);
		int r;

		if (leaves_root && (!cw_process_is_user_space(tid) || is_own(tid)))
			continue;
		tally.found++;
		if (!to || !is_in(hierarchy, tid, from))
			continue;
		r = cw_file_write(to_fd, list_file(hierarchy), id);
		tally.stuck += r < 0 && r != -ESRCH;
	}
	return tally;
}

static unsigned int move_all(const struct cw_hierarchy *hierarchy, const char *from, const char *to)
{
	struct tally tally = move_once(hierarchy, from, to);

	for (int round = 1; round < ROUNDS && tally.found > tally.stuck; round++)
		tally = move_once(hierarchy, from, to);
	return tally.stuck;
}

/* A new v1 cpuset has no memory nodes, and takes no task until it has. */
static int copy_settings(int root_fd)
{
	static const char *const files[] = { "cpuset.sched_load_balance", "cpuset.cpus",
					     "cpuset.mems" };
	CW_AUTO_CLOSE int fd = openat(root_fd, SHELTER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CW_AUTO_FREE char *nodes = NULL;
	int r = cw_file_read(fd, "cpuset.mems", LIST_LIMIT, &nodes, NULL);

	for (size_t i = 0; r == 0 && *nodes == '\n' && i < CW_ARRAY_SIZE(files); i++) {
		CW_AUTO_FREE char *value = NULL;

		r = cw_file_read(root_fd, files[i], LIST_LIMIT, &value, NULL);
		if (r == 0)
			r = cw_file_write(fd, files[i], value);
	}
	return r;
}

int cw_shelter_open(const struct cw_hierarchy *hierarchy, struct cw_error *error)
{
	CW_AUTO_CLOSE int root_fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, "/");
	int r = 0;

	if (!move_once(hierarchy, "/", NULL).found)
		return 0;
	if (mkdirat(root_fd, SHELTER, 0755) < 0 && errno != EEXIST)
		r = cw_errno();
	if (r == 0 && !cw_hierarchy_is_v2(hierarchy))
		r = copy_settings(root_fd);
	return r < 0 ? cw_fail(error, r, "cannot make cgroup /" SHELTER ": %s", strerror(-r)) : 0;
}

unsigned int cw_shelter_fill(const struct cw_hierarchy *hierarchy)
{
	return move_all(hierarchy, "/", "/" SHELTER);
}

int cw_shelter_close(const struct cw_hierarchy *hierarchy, struct cw_error *error)
{
	CW_AUTO_CLOSE int root_fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, "/");

	(void)move_all(hierarchy, "/" SHELTER, "/");
	if (unlinkat(root_fd, SHELTER, AT_REMOVEDIR) == 0 || errno == ENOENT)
		return 0;
	return cw_fail(error, cw_errno(),
		       "cgroup /" SHELTER " has all CPUs again, but cannot be removed: %m");
}
