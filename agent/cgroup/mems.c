#include "cgroup/mems.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "cgroup/cgroup.h"
#include "cgroup/tasks.h"
#include "cgroup/undo.h"

static int read_parents(int dir_fd, struct cw_cpuset *nodes)
{
	int r = cw_cgroup_read_cpus_at(dir_fd, "../cpuset.mems.effective", nodes);

	return r == -ENOENT ? cw_cgroup_read_cpus_at(dir_fd, "../" CW_MEMS_FILE, nodes) : r;
}

bool cw_mems_are_narrow(int dir_fd, const struct cw_cpuset *nodes)
{
	struct cw_cpuset parents;

	return !cw_cpuset_is_empty(nodes) && read_parents(dir_fd, &parents) == 0 &&
	       !cw_cpuset_is_subset(&parents, nodes);
}

static int recall(int fd, struct cw_cpuset *nodes)
{
	struct cw_cpulist note;

	return cw_undo_recall(fd, &note) ?: cw_cpuset_parse(note.text, nodes);
}

struct cw_cpuset cw_mems_read_binding(int dir_fd)
{
	CW_AUTO_CLOSE int fd = openat(dir_fd, CW_MEMS_FILE, O_RDONLY | O_CLOEXEC);
	struct cw_cpuset nodes;

	return recall(fd, &nodes) == 0 && cw_cgroup_read_cpus(fd, &nodes) == 0
		       ? nodes
		       : (struct cw_cpuset){ 0 };
}

struct move {
	struct cw_cpuset from, to;
};

static int follow_parent(int dir_fd, CW_UNUSED const char *path, void *context)
{
	const struct move *move = context;
	struct cw_cpuset nodes;

	if (cw_cgroup_read_cpus_at(dir_fd, CW_MEMS_FILE, &nodes) == 0 &&
	    !cw_cpuset_is_empty(&nodes) && cw_cpuset_equal(&nodes, &move->from))
		(void)cw_file_write(dir_fd, CW_MEMS_FILE, CW_CPULIST(&move->to));
	return 0;
}

/*
 * A descendant that had the same nodes, such as crun's subgroup, gets the new ones too. On v1 a
 * child must always lie within its parent, so all grow from the top and then shrink from the
 * bottom.
 */
static int write_nodes(int dir_fd, int fd, const struct cw_cpuset *nodes)
{
	struct move growth, shrinking = { .to = *nodes };
	int r = cw_cgroup_read_cpus(fd, &growth.from);

	if (r < 0 || cw_cpuset_equal(&growth.from, nodes))
		return r;
	if (cw_cgroup_has_children(dir_fd) && !cw_cpuset_is_empty(&growth.from)) {
		growth.to = shrinking.from = cw_cpuset_or(&growth.from, nodes);
		(void)cw_cgroup_write_cpus(fd, &growth.to);
		(void)cw_cgroup_walk(
			dir_fd, "/",
			&(struct cw_cgroup_visitor){ .enter = follow_parent, .context = &growth });
		(void)cw_cgroup_walk(dir_fd, "/",
				     &(struct cw_cgroup_visitor){ .leave = follow_parent,
								  .context = &shrinking });
	}
	return cw_cgroup_write_cpus(fd, nodes);
}

/* Most kernels refuse to empty a cpuset that has tasks; the parent's nodes are equivalent. */
static int write_original(int dir_fd, int fd, const struct cw_cpuset *original)
{
	struct cw_cpuset parents;
	int r;

	if (!cw_cpuset_is_empty(original))
		return write_nodes(dir_fd, fd, original);
	r = read_parents(dir_fd, &parents) ?: write_nodes(dir_fd, fd, &parents);
	/* Only on v2: on v1, a cpuset without nodes accepts no task. */
	if (r == 0 && faccessat(dir_fd, "cpuset.mems.effective", F_OK, 0) == 0)
		(void)cw_cgroup_clear_cpus(fd, &parents);
	return r;
}

/* A page that cannot move stays, and shows in the condition MemoryLocal. */
static int move_pages_of(pid_t pid, void *context)
{
	const struct move *move = context;

	(void)syscall(SYS_migrate_pages, pid, CW_MAX_CPUS, move->from.words, move->to.words);
	return 0;
}

/*
 * Writing cpuset.mems would migrate the pages by itself. But before Linux 6.18, every write to any
 * cpuset on the machine then waits for that migration, and so would each repair.
 */
int cw_mems_bind(int dir_fd, int fd, const struct cw_cpuset *nodes)
{
	struct move move = { .to = *nodes };
	struct cw_cpuset original, ignored;
	int r = recall(fd, &original);

	if (r < 0)
		return r;
	(void)cw_cgroup_read_cpus_at(AT_FDCWD, CW_NODES_WITH_MEMORY_FILE, &move.from);
	move.from = cw_cpuset_minus(&move.from, nodes);
	if (!cw_cpuset_is_empty(&move.from))
		(void)cw_cgroup_each_process(dir_fd, move_pages_of, &move);
	r = recall(fd, &ignored);
	if (r < 0)
		return r;
	r = write_nodes(dir_fd, fd, nodes);
	return recall(fd, &ignored) == -ENODATA ? write_original(dir_fd, fd, &original) : r;
}

/*
 * cw_mems_bind() may be running on another thread. Either it finds the note gone and restores the
 * nodes itself, or its write comes before the second write here.
 */
int cw_mems_put_back(int dir_fd, int fd)
{
	struct cw_cpuset original;
	int r = recall(fd, &original) ?: write_original(dir_fd, fd, &original);

	if (r < 0)
		return r;
	cw_undo_forget(fd);
	return write_original(dir_fd, fd, &original);
}
