#include "cgroup/tasks.h"

#include <string.h>

#include "base/file.h"
#include "cgroup/cgroup.h"

#define LIST_LIMIT (64 * 1024 * 1024)

struct walk {
	bool wants_threads;
	cw_task_visitor *visit;
	void *context;
};

static int visit_cgroup(int dir_fd, CW_UNUSED const char *path, void *context)
{
	const struct walk *walk = context;
	CW_AUTO_FREE char *list = NULL;
	int r = cw_file_read(dir_fd, walk->wants_threads ? "cgroup.threads" : "cgroup.procs",
			     LIST_LIMIT, &list, NULL);

	if (r == -ENOENT && walk->wants_threads)
		r = cw_file_read(dir_fd, "tasks", LIST_LIMIT, &list, NULL);
	/* A threaded cgroup refuses to list processes; its threaded domain lists them. */
	if (r < 0)
		return cw_is_shortage(r) ? r : 0;
	for (char *rest = list, *line; r == 0 && (line = strsep(&rest, "\n"));) {
		pid_t id = (pid_t)strtol(line, NULL, 10);

		/* A task that has just exited is listed as 0, which would mean the caller. */
		if (id > 0)
			r = walk->visit(id, walk->context);
	}
	return r;
}

static int visit_tree(int dir_fd, struct walk walk)
{
	const struct cw_cgroup_visitor visitor = {
		visit_cgroup, .context = &walk, .budget = &(unsigned int){ CW_CGROUP_WALK_LIMIT }
	};

	return visit_cgroup(dir_fd, NULL, &walk) ?: cw_cgroup_walk(dir_fd, "/", &visitor);
}

int cw_cgroup_each_thread(int dir_fd, cw_task_visitor *visit, void *context)
{
	return visit_tree(dir_fd, (struct walk){ true, visit, context });
}

int cw_cgroup_each_process(int dir_fd, cw_task_visitor *visit, void *context)
{
	return visit_tree(dir_fd, (struct walk){ false, visit, context });
}

int cw_cgroup_each_own_thread(int dir_fd, cw_task_visitor *visit, void *context)
{
	return visit_cgroup(dir_fd, NULL, &(struct walk){ true, visit, context });
}
