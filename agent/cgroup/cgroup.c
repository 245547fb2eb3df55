#include "cgroup/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

/* From the kernel's linux/exportfs.h. */
#define FILEID_KERNFS 0xfe

int cw_cgroup_read_id(int dir_fd, uint64_t *id)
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
	int r = fd < 0 ? fd : cw_cgroup_read_id(fd, id);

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

int cw_cgroup_read_text_at(int dir_fd, const char *path, char *text, size_t size)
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

int cw_cgroup_read_all_cpus(const struct cw_hierarchy *hierarchy, struct cw_cpuset *all)
{
	CW_AUTO_CLOSE int root_fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, "/");
	struct cw_cpuset online, possible, offline;
	int r;

	if (root_fd < 0)
		return root_fd;
	r = cw_cgroup_read_cpus_at(root_fd, cw_cgroup_effective_file(hierarchy), all);
	if (r < 0)
		return r;
	r = cw_cgroup_read_cpus_at(AT_FDCWD, CW_ONLINE_FILE, &online);
	if (r < 0)
		return r;
	/* A machine may have room for more CPUs than a set can hold. */
	if (cw_cgroup_read_cpus_at(AT_FDCWD, "/sys/devices/system/cpu/possible", &possible) < 0)
		return 0;
	offline = cw_cpuset_minus(&possible, &online);
	*all = cw_cpuset_or(all, &offline);
	return 0;
}

int cw_cgroup_clear_cpus(int fd, const struct cw_cpuset *all)
{
	/* Most kernels will not empty a cpuset that has tasks. */
	return write_text(fd, "\n") == 0 ? 0 : cw_cgroup_write_cpus(fd, all);
}

const char *cw_cgroup_effective_file(const struct cw_hierarchy *hierarchy)
{
	return cw_hierarchy_is_v2(hierarchy) ? "cpuset.cpus.effective" : "cpuset.effective_cpus";
}

const char *cw_cgroup_quota_file(const struct cw_hierarchy *hierarchy)
{
	return hierarchy->mounts[CW_CONTROLLER_CPU].v2 ? CW_QUOTA_FILE : CW_V1_QUOTA_FILE;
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

/* In percent of one CPU. Returns false if it has no quota. */
static bool read_quota_share(const struct cw_hierarchy *hierarchy, const char *path,
			     int64_t *percent)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPU, path);
	char text[64], *rest = text;
	int64_t quota = 0, period;

	if (cw_cgroup_read_text_at(fd, cw_cgroup_quota_file(hierarchy), text, sizeof(text)) == 0)
		quota = strtoll(text, &rest, 10);
	if (quota <= 0)
		return false;
	if (!hierarchy->mounts[CW_CONTROLLER_CPU].v2 &&
	    cw_cgroup_read_text_at(fd, "cpu.cfs_period_us", rest = text, sizeof(text)) < 0)
		return false;
	period = strtoll(rest, NULL, 10);
	*percent = period > 0 ? 100 * quota / period : 0;
	return period > 0;
}

bool cw_cgroup_quota_is_below(const struct cw_hierarchy *hierarchy, const char *cgroup, int cpus,
			      struct cw_error *why)
{
	char path[CW_CGROUP_PATH_SIZE];
	int64_t percent;

	(void)cw_text_copy(path, sizeof(path), cgroup);
	while (*path) {
		if (read_quota_share(hierarchy, path, &percent) && percent < INT64_C(100) * cpus) {
			cw_error_format(why,
					"cgroup %.500s has a CPU quota of %" PRId64
					"%%, which is less "
					"than the %d%% of its CPUs; raise or remove that quota",
					path, percent, 100 * cpus);
			return true;
		}
		if (!cw_cgroup_path_ascend(path))
			break;
	}
	return false;
}

bool cw_cgroup_passes_cpuset(int dir_fd)
{
	char enabled[256];

	return cw_cgroup_read_text_at(dir_fd, "cgroup.subtree_control", enabled, sizeof(enabled)) ==
		       0 &&
	       strstr(enabled, "cpuset");
}

int cw_cgroup_enable_cpuset(int dir_fd)
{
	if (cw_cgroup_passes_cpuset(dir_fd))
		return 0;
	return cw_file_write(dir_fd, "cgroup.subtree_control", "+cpuset");
}

int cw_cgroup_inherit(int dir_fd, const char *file)
{
	char parents[NAME_MAX + sizeof("../")];
	struct cw_cpulist value;
	int r;

	snprintf(parents, sizeof(parents), "../%s", file);
	r = cw_cgroup_read_text_at(dir_fd, parents, value.text, sizeof(value.text));
	return r < 0 ? r : cw_file_write(dir_fd, file, value.text);
}

bool cw_cgroup_has_children(int dir_fd)
{
	struct stat status;

	return fstat(dir_fd, &status) < 0 || status.st_nlink > 2;
}

static int has_process(int dir_fd, CW_UNUSED const char *path, CW_UNUSED void *context)
{
	char first[2];

	return cw_cgroup_read_text_at(dir_fd, "cgroup.procs", first, sizeof(first)) == 0 && *first;
}

bool cw_cgroup_is_populated(int dir_fd)
{
	const struct cw_cgroup_visitor visitor = { .enter = has_process };
	char events[64];

	if (cw_cgroup_read_text_at(dir_fd, "cgroup.events", events, sizeof(events)) == 0)
		return strstr(events, "populated 1");
	return has_process(dir_fd, NULL, NULL) || cw_cgroup_walk(dir_fd, "/", &visitor) > 0;
}

int cw_cgroup_open_by_id(int dir_fd, uint64_t id)
{
	_Alignas(struct file_handle) char bytes[sizeof(struct file_handle) + sizeof(id)];
	struct file_handle *handle = (void *)bytes;
	int fd;

	handle->handle_bytes = sizeof(id);
	handle->handle_type = FILEID_KERNFS;
	memcpy(handle->f_handle, &id, sizeof(id));
	fd = open_by_handle_at(dir_fd, handle, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return errno == ESTALE ? -ENOENT : cw_errno();
	return fd;
}

static int walk(int dir_fd, const char *path, const struct cw_cgroup_visitor *visitor, int depth);

static int visit(int parent_fd, const char *parent, const char *name,
		 const struct cw_cgroup_visitor *visitor, int depth)
{
	char path[CW_CGROUP_PATH_SIZE];
	CW_AUTO_CLOSE int fd = -1;
	int r;

	if (visitor->budget && (*visitor->budget)-- == 0)
		return -E2BIG;
	if (cw_cgroup_path_join(path, parent, name) < 0 ||
	    (visitor->should_enter && !visitor->should_enter(path, visitor->context)))
		return 0;
	fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	r = fd < 0 ? cw_errno() : 0;
	if (r == 0 && visitor->enter)
		r = visitor->enter(fd, path, visitor->context);
	if (r == 0 && depth < CW_CGROUP_WALK_DEPTH)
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

/* Moves the offset of `dir_fd`. Using a DIR would double the system calls of the periodic scan. */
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

	return fd < 0 ? cw_errno() : walk(fd, path, visitor, 1);
}

static int uses_cpuset(int dir_fd, CW_UNUSED const char *path, void *all)
{
	struct cw_cpuset cpus = { 0 }, nodes = { 0 };

	(void)cw_cgroup_read_cpus_at(dir_fd, "cpuset.cpus", &cpus);
	(void)cw_cgroup_read_cpus_at(dir_fd, "cpuset.mems", &nodes);
	return !cw_cpuset_is_empty(&nodes) ||
	       (!cw_cpuset_is_empty(&cpus) && !cw_cpuset_equal(&cpus, all));
}

bool cw_cgroup_cpuset_is_used_below(const struct cw_hierarchy *hierarchy, const char *path)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, path);
	struct cw_cpuset all;
	const struct cw_cgroup_visitor visitor = { .enter = uses_cpuset, .context = &all };

	return fd < 0 || cw_cgroup_read_all_cpus(hierarchy, &all) < 0 ||
	       cw_cgroup_walk(fd, path, &visitor) != 0;
}

bool cw_cgroup_is_rootless(const char *path)
{
	const char *manager = strstr(path, "/user@");

	return manager && strstr(manager, ".service/");
}
