#include "cgroup/hierarchy.h"

#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <string.h>

#include "base/file.h"
#include "base/host.h"
#include "base/text.h"

#define PROC_FILE_LIMIT (64 * 1024)

const char *cw_controller_name(enum cw_controller controller)
{
	static const char *const names[CW_CONTROLLER_COUNT] = { "cpuset", "cpu", "memory" };

	return names[controller];
}

/* The first mount of a controller wins, as it does in libcgroup. */
static void note_mount(struct cw_hierarchy *hierarchy, const struct mntent *entry)
{
	bool v2 = strcmp(entry->mnt_type, "cgroup2") == 0;
	CW_AUTO_FREE char *controllers = NULL;
	char path[PATH_MAX];

	if (!v2 && strcmp(entry->mnt_type, "cgroup") != 0)
		return;
	snprintf(path, sizeof(path), "%s/cgroup.controllers", entry->mnt_dir);
	if (v2 &&
	    cw_file_read(AT_FDCWD, CW_HOST_PATH(path), PROC_FILE_LIMIT, &controllers, NULL) < 0)
		return;

	for (int i = 0; i < CW_CONTROLLER_COUNT; i++) {
		struct cw_mount mount = { .v2 = v2 };

		if (!hierarchy->mounts[i].path[0] &&
		    cw_text_has_word(v2 ? controllers : entry->mnt_opts, cw_controller_name(i)) &&
		    cw_text_copy(mount.path, sizeof(mount.path), entry->mnt_dir))
			hierarchy->mounts[i] = mount;
	}
}

/* Reads a /proc/PID/cgroup, of lines "id:controllers:path". Returns the cpuset hierarchy's id. */
static int read_membership(const char *file, bool v2, char path[CW_CGROUP_PATH_SIZE])
{
	CW_AUTO_CLOSE int fd = open(file, O_RDONLY | O_CLOEXEC);
	/* On the stack, since a repair must not wait for malloc()'s lock. */
	char content[PROC_FILE_LIMIT];
	ssize_t length = fd < 0 ? -1 : read(fd, content, sizeof(content) - 1);

	if (length < 0)
		return errno == ENOENT ? -ESRCH : cw_errno();
	content[length] = '\0';
	for (char *rest = content, *line; (line = strsep(&rest, "\n"));) {
		int id = (int)strtol(strsep(&line, ":"), NULL, 10);
		const char *controllers = strsep(&line, ":");

		if (line && (v2 ? id == 0 : cw_text_has_word(controllers, "cpuset"))) {
			/* A path that is cut still shows its ancestors. */
			(void)cw_text_copy(path, CW_CGROUP_PATH_SIZE, line);
			return id;
		}
	}
	return -ENODATA;
}

int cw_hierarchy_detect(struct cw_hierarchy *hierarchy, struct cw_error *error)
{
	const char *table = *cw_host_root() ? "/proc/1/mounts" : "/proc/self/mounts";
	CW_AUTO_FCLOSE FILE *mounts = fopen(table, "re");
	char own_path[CW_CGROUP_PATH_SIZE];
	const struct mntent *entry;

	if (!mounts)
		return cw_fail(error, cw_errno(), "cannot read %s: %m; mount /proc", table);
	*hierarchy = (struct cw_hierarchy){ 0 };
	while ((entry = getmntent(mounts)))
		note_mount(hierarchy, entry);

	for (int i = CW_CONTROLLER_CPUSET; i <= CW_CONTROLLER_CPU; i++)
		if (!hierarchy->mounts[i].path[0])
			return cw_fail(error, -ENOENT,
				       "the %s cgroup controller is not available; "
				       "mount cgroup v2 on /sys/fs/cgroup",
				       cw_controller_name(i));

	hierarchy->cpuset_id =
		read_membership("/proc/self/cgroup", cw_hierarchy_is_v2(hierarchy), own_path);
	if (hierarchy->cpuset_id < 0)
		return cw_fail(error, hierarchy->cpuset_id,
			       "cannot find the cpuset hierarchy in /proc/self/cgroup");
	return 0;
}

int cw_hierarchy_open(const struct cw_hierarchy *hierarchy, enum cw_controller controller,
		      const char *path)
{
	const struct cw_mount *mount = &hierarchy->mounts[controller];
	char full[PATH_MAX];
	int fd;

	if (!mount->path[0])
		return -ENOENT;
	snprintf(full, sizeof(full), "%s%s%s", cw_host_root(), mount->path, path);
	fd = open(full, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? cw_errno() : fd;
}

int cw_hierarchy_locate(const struct cw_hierarchy *hierarchy, pid_t pid, pid_t tid,
			char path[CW_CGROUP_PATH_SIZE])
{
	char file[64];
	int r;

	snprintf(file, sizeof(file), "/proc/%d/task/%d/cgroup", pid, tid);
	r = read_membership(file, cw_hierarchy_is_v2(hierarchy), path);
	return r < 0 ? r : 0;
}

int cw_hierarchy_whereabouts(pid_t pid, char path[CW_CGROUP_PATH_SIZE])
{
	char file[64];
	int r;

	snprintf(file, sizeof(file), "/proc/%d/cgroup", pid);
	r = read_membership(file, true, path);
	if ((r == -ENODATA || (r == 0 && strcmp(path, "/") == 0)) &&
	    read_membership(file, false, path) >= 0)
		return 0;
	return r;
}

int cw_cgroup_path_join(char path[CW_CGROUP_PATH_SIZE], const char *parent, const char *name)
{
	char joined[CW_CGROUP_PATH_SIZE];

	if (snprintf(joined, sizeof(joined), "%s/%s", strcmp(parent, "/") == 0 ? "" : parent,
		     name) >= (int)sizeof(joined))
		return -ENAMETOOLONG;
	(void)cw_text_copy(path, CW_CGROUP_PATH_SIZE, joined);
	return 0;
}
