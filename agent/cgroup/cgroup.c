#include "cgroup/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

static int read_id(int dir_fd, uint64_t *id)
{
	struct stat status;

	if (fstat(dir_fd, &status) < 0)
		return cw_errno();
	*id = status.st_ino;
	return 0;
}

int cw_cgroup_open(const struct cw_hierarchy *hierarchy, const char *path, uint64_t *id)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, path);
	int r = fd < 0 ? fd : read_id(fd, id);

	return r < 0 ? r : CW_TAKE_FD(fd);
}

static int read_text(int fd, char *text, size_t size)
{
	ssize_t length = pread(fd, text, size - 1, 0);

	if (length < 0)
		return cw_errno();
	text[length] = '\0';
	return 0;
}

static int read_text_at(int dir_fd, const char *path, char *text, size_t size)
{
	CW_AUTO_CLOSE int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? cw_errno() : read_text(fd, text, size);
}

static int write_text(int fd, const char *text)
{
	return pwrite(fd, text, strlen(text), 0) < 0 ? cw_errno() : 0;
}

int cw_cgroup_read_cpus(int fd, struct cw_cpuset *cpus)
{
	struct cw_cpulist list;
	int r = read_text(fd, list.text, sizeof(list.text));

	return r < 0 ? r : cw_cpuset_parse(list.text, cpus);
}

int cw_cgroup_read_cpus_at(int dir_fd, const char *path, struct cw_cpuset *cpus)
{
	CW_AUTO_CLOSE int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? cw_errno() : cw_cgroup_read_cpus(fd, cpus);
}

int cw_cgroup_write_cpus(int fd, const struct cw_cpuset *cpus)
{
	struct cw_cpulist list;

	/* An empty list would hand the container all of its parent's CPUs. */
	if (cw_cpuset_is_empty(cpus))
		return -EINVAL;
	return write_text(fd, cw_cpuset_format(cpus, &list));
}

const char *cw_cgroup_effective_file(const struct cw_hierarchy *hierarchy)
{
	return cw_hierarchy_is_v2(hierarchy) ? "cpuset.cpus.effective" : "cpuset.effective_cpus";
}

const char *cw_cgroup_quota_file(const struct cw_hierarchy *hierarchy)
{
	return hierarchy->mounts[CW_CONTROLLER_CPU].v2 ? "cpu.max" : "cpu.cfs_quota_us";
}

int cw_cgroup_read_quota(int fd, int64_t *microseconds)
{
	char text[64];
	int r = read_text(fd, text, sizeof(text));

	if (r < 0)
		return r;
	*microseconds = cw_text_after(text, "max") ? CW_QUOTA_UNLIMITED : strtoll(text, NULL, 10);
	return 0;
}

int cw_cgroup_write_quota(const struct cw_hierarchy *hierarchy, int fd, int64_t microseconds)
{
	char text[32] = "max";

	if (microseconds != CW_QUOTA_UNLIMITED || !hierarchy->mounts[CW_CONTROLLER_CPU].v2)
		snprintf(text, sizeof(text), "%" PRId64, microseconds);
	return write_text(fd, text);
}

bool cw_cgroup_passes_cpuset(int dir_fd)
{
	char enabled[256];

	return read_text_at(dir_fd, "cgroup.subtree_control", enabled, sizeof(enabled)) == 0 &&
	       strstr(enabled, "cpuset");
}

int cw_cgroup_enable_cpuset(int dir_fd)
{
	if (cw_cgroup_passes_cpuset(dir_fd))
		return 0;
	return cw_file_write(dir_fd, "cgroup.subtree_control", "+cpuset");
}

/* Makes a descendant's cpuset what `change` gives for it, if that differs. */
static int adjust(int dir_fd, const struct cw_cpuset *target,
		  struct cw_cpuset (*change)(const struct cw_cpuset *, const struct cw_cpuset *))
{
	CW_AUTO_CLOSE int fd = openat(dir_fd, "cpuset.cpus", O_RDWR | O_CLOEXEC);
	struct cw_cpuset current, changed;
	int r = fd < 0 ? cw_errno() : cw_cgroup_read_cpus(fd, &current);

	if (r < 0 || cw_cpuset_is_empty(&current))
		return r;
	changed = change(&current, target);
	return cw_cpuset_equal(&changed, &current) ? 0 : cw_cgroup_write_cpus(fd, &changed);
}

static struct cw_cpuset with_a_foothold(const struct cw_cpuset *current,
					const struct cw_cpuset *target)
{
	return cw_cpuset_overlaps(current, target) ? *current : cw_cpuset_or(current, target);
}

static int grow_descendant(int dir_fd, CW_UNUSED const char *path, void *context)
{
	struct cw_cpuset parents, reachable;
	int r = cw_cgroup_read_cpus_at(dir_fd, "../cpuset.cpus", &parents);

	if (r < 0)
		return r;
	reachable = cw_cpuset_and(&parents, context);
	return adjust(dir_fd, &reachable, with_a_foothold);
}

static int shrink_descendant(int dir_fd, CW_UNUSED const char *path, void *context)
{
	return adjust(dir_fd, context, cw_cpuset_and);
}

int cw_cgroup_narrow_descendants(int dir_fd, const struct cw_cpuset *cpus)
{
	struct cw_cpuset target = *cpus;
	/* Each keeps what it can of its own choice: grow from the top, shrink from the bottom. */
	const struct cw_cgroup_visitor visitor = {
		.enter = grow_descendant,
		.leave = shrink_descendant,
		.context = &target,
	};
	int r = adjust(dir_fd, &target, cw_cpuset_or);

	return r < 0 ? r : cw_cgroup_walk(dir_fd, "/", &visitor);
}

static int first_process(int dir_fd, CW_UNUSED const char *path, CW_UNUSED void *context)
{
	char text[32];

	/* A threaded cgroup refuses to list processes; its domain lists them. */
	if (read_text_at(dir_fd, "cgroup.procs", text, sizeof(text)) < 0)
		return 0;
	return (int)strtol(text, NULL, 10);
}

pid_t cw_cgroup_any_process(int dir_fd)
{
	const struct cw_cgroup_visitor visitor = { .enter = first_process };

	return first_process(dir_fd, NULL, NULL) ?: cw_cgroup_walk(dir_fd, "/", &visitor);
}

bool cw_cgroup_is_populated(int dir_fd)
{
	char events[64];

	/* A walk has limits that a workload can hide behind, but v1 has nothing better. */
	if (read_text_at(dir_fd, "cgroup.events", events, sizeof(events)) < 0)
		return cw_cgroup_any_process(dir_fd) > 0;
	return strstr(events, "populated 1");
}

struct id_search {
	uint64_t id;
	int fd;
};

static int match_id(int dir_fd, CW_UNUSED const char *path, void *context)
{
	struct id_search *search = context;
	uint64_t id = 0;

	if (read_id(dir_fd, &id) < 0 || id != search->id)
		return 0;
	search->fd = fcntl(dir_fd, F_DUPFD_CLOEXEC, 0);
	return search->fd < 0 ? cw_errno() : 1;
}

int cw_cgroup_open_by_id(int dir_fd, uint64_t id)
{
	struct id_search search = { .id = id, .fd = -ENOENT };
	const struct cw_cgroup_visitor visitor = { .enter = match_id, .context = &search };
	int r = match_id(dir_fd, NULL, &search) ?: cw_cgroup_walk(dir_fd, "/", &visitor);

	return r < 0 ? r : search.fd;
}

/* Workloads can nest cgroups without end; BPF does not follow them further either. */
#define MAX_WALK_DEPTH 48

static int walk(int dir_fd, const char *path, const struct cw_cgroup_visitor *visitor, int depth);

static int visit(int parent_fd, const char *parent, const char *name,
		 const struct cw_cgroup_visitor *visitor, int depth)
{
	char path[CW_CGROUP_PATH_SIZE];
	CW_AUTO_CLOSE int fd = -1;
	int r;

	if (cw_cgroup_path_join(path, parent, name) < 0 ||
	    (visitor->should_enter && !visitor->should_enter(path, visitor->context)))
		return 0;
	fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	r = fd < 0 ? cw_errno() : 0;
	if (r == 0 && visitor->enter)
		r = visitor->enter(fd, path, visitor->context);
	if (r == 0 && depth < MAX_WALK_DEPTH)
		r = walk(fd, path, visitor, depth + 1);
	if (r == 0 && visitor->leave)
		r = visitor->leave(fd, path, visitor->context);
	return cw_cgroup_is_gone(r) ? 0 : r;
}

static bool is_child(const struct dirent64 *entry)
{
	return entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
	       strcmp(entry->d_name, "..") != 0;
}

/* Moves the offset of `dir_fd`. A DIR would double the system calls of each period's scan. */
static int walk(int dir_fd, const char *path, const struct cw_cgroup_visitor *visitor, int depth)
{
	_Alignas(struct dirent64) char entries[4096];
	ssize_t size = 0;
	int r = 0;

	while (r == 0 && (size = getdents64(dir_fd, entries, sizeof(entries))) > 0) {
		for (ssize_t offset = 0; r == 0 && offset < size;) {
			const struct dirent64 *entry = (void *)&entries[offset];

			offset += entry->d_reclen;
			if (is_child(entry))
				r = visit(dir_fd, path, entry->d_name, visitor, depth);
		}
	}
	/* As readdir() does, take a directory that was removed for an empty one. */
	return size < 0 && errno != ENOENT ? cw_errno() : r;
}

int cw_cgroup_walk(int dir_fd, const char *path, const struct cw_cgroup_visitor *visitor)
{
	CW_AUTO_CLOSE int fd = openat(dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? cw_errno() : walk(fd, path, visitor, 0);
}
