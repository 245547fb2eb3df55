#include "kernel/threads.h"

#include <string.h>

#include "base/process.h"
#include "cgroup/cgroup.h"
#include "cgroup/tasks.h"

struct walk {
	const struct cw_hierarchy *hierarchy;
	const struct cw_thread_visitor *visitor;
};

int cw_effective_cpus(const struct cw_hierarchy *hierarchy, const char *cgroup,
		      struct cw_cpuset *cpus)
{
	char path[CW_CGROUP_PATH_SIZE];
	int r;

	(void)cw_text_copy(path, sizeof(path), cgroup);
	do {
		CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, path);

		if (fd < 0)
			return fd;
		r = cw_cgroup_read_cpus_at(fd, cw_cgroup_effective_file(hierarchy), cpus);
	} while (r == -ENOENT && cw_cgroup_path_ascend(path));
	return r;
}

int cw_thread_read_init(const struct cw_hierarchy *hierarchy, struct cw_thread *init,
			struct cw_cpuset *cpuset)
{
	char cgroup[CW_CGROUP_PATH_SIZE];

	*init = (struct cw_thread){ 1, .cpuset = cpuset };
	return cw_hierarchy_locate(hierarchy, 1, 1, cgroup)
		       ?: cw_effective_cpus(hierarchy, cgroup, cpuset)
		       ?: cw_thread_get_affinity(1, &init->affinity);
}

bool cw_thread_has_asked_for(const struct cw_thread *thread, const struct cw_cpuset *request)
{
	struct cw_cpuset granted = cw_cpuset_and(request, thread->cpuset);

	return cw_cpuset_equal(&granted, &thread->affinity);
}

/* The kernel has no compare-and-set for affinity, so check again just before setting it. */
void cw_thread_replace_affinity(const struct cw_thread *thread, const struct cw_cpuset *cpus)
{
	struct cw_cpuset now;

	if (cw_thread_get_affinity(thread->tid, &now) < 0 ||
	    !cw_cpuset_equal(&now, &thread->affinity))
		return;
	(void)(cpus ? cw_thread_set_affinity(thread->tid, cpus)
		    : cw_thread_follow_cpuset(thread->tid));
}

/* The threads of one cgroup. */
struct listing {
	const struct walk *walk;
	struct cw_thread thread;
	struct cw_cpuset cpuset;
};

static int visit_thread(pid_t tid, void *context)
{
	struct listing *listing = context;
	const struct cw_thread_visitor *visitor = listing->walk->visitor;
	struct cw_thread *thread = &listing->thread;

	if (!thread->first_tid) {
		int r = cw_effective_cpus(listing->walk->hierarchy, thread->cgroup,
					  &listing->cpuset);

		if (r < 0)
			return cw_is_shortage(r) ? r : 0;
		thread->first_tid = tid;
	}
	thread->tid = tid;
	return cw_thread_get_affinity(tid, &thread->affinity) < 0
		       ? 0
		       : visitor->found(thread, visitor->context);
}

static int visit(int dir_fd, const char *path, void *context)
{
	struct listing listing = { context,
				   .thread = { .cgroup = path, .cpuset = &listing.cpuset } };
	const struct cw_thread_visitor *visitor = listing.walk->visitor;
	int r = visitor->enter ? visitor->enter(dir_fd, path, visitor->context) : 0;

	return r != 0 || !visitor->found
		       ? r
		       : cw_cgroup_each_own_thread(dir_fd, visit_thread, &listing);
}

static bool should_enter(const char *path, void *context)
{
	const struct walk *walk = context;
	const struct cw_thread_visitor *visitor = walk->visitor;
	struct cw_cpuset cpuset;

	if (visitor->should_enter && !visitor->should_enter(path, visitor->context))
		return false;
	return !visitor->reaching || cw_effective_cpus(walk->hierarchy, path, &cpuset) < 0 ||
	       cw_cpuset_overlaps(&cpuset, visitor->reaching);
}

int cw_threads_walk(const struct cw_hierarchy *hierarchy, const char *cgroup,
		    const struct cw_thread_visitor *visitor)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, cgroup);
	struct walk walk = { hierarchy, visitor };
	const struct cw_cgroup_visitor cgroups = {
		visit, .should_enter = should_enter, .context = &walk,
		.budget = &(unsigned int){ CW_CGROUP_WALK_LIMIT }
	};

	if (fd < 0)
		return fd;
	return visit(fd, cgroup, &walk)
		       ?: visitor->is_shallow ? 0
					      : cw_cgroup_walk(fd, cgroup, &cgroups);
}

/* Until the runtime executes the program, each task is a fork of the runtime or a stage of runc. */
static int has_begun(const struct cw_thread *thread, CW_UNUSED void *context)
{
	struct cw_process_stat stat;
	char name[32];

	if (cw_process_read_stat(thread->tid, &stat) < 0 || (stat.flags & CW_PF_FORKNOEXEC))
		return 0;
	return !cw_text_after(cw_process_name(thread->tid, name, sizeof(name)), "runc");
}

bool cw_program_has_begun(const struct cw_hierarchy *hierarchy, const char *cgroup)
{
	const struct cw_thread_visitor visitor = { .found = has_begun };

	return cw_threads_walk(hierarchy, cgroup, &visitor) != 0;
}
