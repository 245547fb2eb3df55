#include "cgroup/owned_cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libcgroup.h>
#include <string.h>

#include "base/file.h"
#include "base/host.h"
#include "base/lock.h"
#include "cgroup/cgroup.h"
#include "cgroup/driver.h"
#include "cgroup/holders.h"

#define AUTO_GROUP CW_AUTO(cgroup_free) struct cgroup

static int explain(int code, const char *action, const char *path, struct cw_error *error)
{
	int cause = code == ECGOTHER ? cgroup_get_last_errno() : 0;

	if (code == 0)
		return 0;
	return cw_fail(error, cause > 0 ? -cause : -EIO, "cannot %s cgroup %s: %s", action, path,
		       cause > 0 ? strerror(cause) : cgroup_strerror(code));
}

int cw_owned_cgroup_init(const struct cw_hierarchy *hierarchy, struct cw_error *error)
{
	const char *mount = hierarchy->mounts[CW_CONTROLLER_CPUSET].path;

	/* libcgroup knows only our own mounts, which in a container may show another root. */
	if (cw_file_stamp(mount).inode != cw_file_stamp(CW_HOST_PATH(mount)).inode)
		return cw_fail(error, -EXDEV,
			       "%s here is not the host's, so 'cpuwarden run' cannot work; mount "
			       "the host's there",
			       mount);
	return explain(cgroup_init(), "find the root", "/", error);
}

int cw_owned_cgroup_lock(int dir_fd, const char *path, struct cw_error *error)
{
	int r = cw_lock_directory(dir_fd);

	if (r == -EBUSY)
		return cw_fail(
			error, r,
			"another agent owns cgroup %s; stop it, or choose another --cgroup-root",
			path);
	return r < 0 ? cw_fail(error, r, "cannot lock cgroup %s: %s", path, strerror(-r)) : 0;
}

/*
 * A libcgroup object with one controller and at most one value. Never reuse one: libcgroup 2
 * truncates a value to 100 bytes when it is set a second time.
 */
static struct cgroup *describe(const char *path, enum cw_controller controller, const char *file,
			       const char *value)
{
	AUTO_GROUP *group = cgroup_new_cgroup(path + 1);
	struct cgroup_controller *settings =
		group ? cgroup_add_controller(group, cw_controller_name(controller)) : NULL;

	if (!settings || (file && cgroup_add_value_string(settings, file, value) != 0))
		return NULL;
	return CW_TAKE_PTR(group);
}

static int set_text(const char *path, enum cw_controller controller, const char *file,
		    const char *value, struct cw_error *error)
{
	AUTO_GROUP *group = describe(path, controller, file, value);
	char action[128];

	if (!group)
		return cw_fail_oom(error);
	snprintf(action, sizeof(action), "write %.32s to %s of", value, file);
	return explain(cgroup_modify_cgroup(group), action, path, error);
}

static int set_number(const char *path, enum cw_controller controller, const char *file,
		      int64_t number, struct cw_error *error)
{
	char value[32];

	snprintf(value, sizeof(value), "%" PRId64, number);
	return set_text(path, controller, file, value, error);
}

static bool exists(const struct cw_hierarchy *hierarchy, enum cw_controller controller,
		   const char *path)
{
	static const char *const v2_files[] = { "cpuset.cpus", "cpu.weight", "memory.max" };
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, controller, path);

	return fd >= 0 && (!hierarchy->mounts[controller].v2 ||
			   faccessat(fd, v2_files[controller], F_OK, 0) == 0);
}

static int make(const struct cw_hierarchy *hierarchy, enum cw_controller controller,
		const char *path, struct cw_error *error)
{
	char parent[CW_CGROUP_PATH_SIZE];
	CW_AUTO_CLOSE int fd = -1;
	int r;

	(void)cw_text_copy(parent, sizeof(parent), path);
	if (!cw_cgroup_path_ascend(parent))
		return 0;
	/* A level at a time: on v2, libcgroup 2 does not enable a controller all the way down. */
	r = make(hierarchy, controller, parent, error);
	if (r == 0 && !exists(hierarchy, controller, path)) {
		AUTO_GROUP *group = describe(path, controller, NULL, NULL);

		r = group ? explain(cgroup_create_cgroup(group, 1), "make", path, error)
			  : cw_fail_oom(error);
	}
	if (r < 0 || controller != CW_CONTROLLER_CPUSET || cw_hierarchy_is_v2(hierarchy))
		return r;

	fd = cw_hierarchy_open(hierarchy, controller, path);
	if (fd < 0)
		return cw_fail(error, fd, "cannot open cgroup %s: %s", path, strerror(-fd));
	return cw_cpuset_seed(fd, path, error);
}

static int controllers_joined(bool with_memory)
{
	return with_memory ? CW_CONTROLLER_COUNT : CW_CONTROLLER_MEMORY;
}

int cw_owned_cgroup_make(const struct cw_hierarchy *hierarchy, const char *path, bool with_memory,
			 struct cw_error *error)
{
	int r = 0;

	if (with_memory && !hierarchy->mounts[CW_CONTROLLER_MEMORY].path[0])
		return cw_fail(error, -ENOENT,
			       "the memory cgroup controller is not available; leave out --memory");
	for (int i = 0; r == 0 && i < controllers_joined(with_memory); i++)
		r = make(hierarchy, i, path, error);
	return r;
}

int cw_owned_cgroup_set_shares(const struct cw_hierarchy *hierarchy, const char *path,
			       int64_t shares, struct cw_error *error)
{
	if (hierarchy->mounts[CW_CONTROLLER_CPU].v2)
		return set_number(path, CW_CONTROLLER_CPU, "cpu.weight", cw_driver_weight(shares),
				  error);
	return set_number(path, CW_CONTROLLER_CPU, "cpu.shares", shares, error);
}

int cw_owned_cgroup_set_quota(const struct cw_hierarchy *hierarchy, const char *path,
			      int64_t microseconds, struct cw_error *error)
{
	CW_AUTO_CLOSE int dir_fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPU, path);
	const char *file = cw_cgroup_quota_file(hierarchy);
	CW_AUTO_CLOSE int fd = openat(dir_fd, file, O_RDONLY | O_CLOEXEC);
	int64_t found;

	/* Avoid a needless write, on which the kernel would check the quota of every cgroup. */
	if (cw_cgroup_read_quota(fd, &found) == 0 && found == microseconds)
		return 0;
	if (microseconds == CW_QUOTA_UNLIMITED && hierarchy->mounts[CW_CONTROLLER_CPU].v2)
		return set_text(path, CW_CONTROLLER_CPU, file, "max", error);
	return set_number(path, CW_CONTROLLER_CPU, file, microseconds, error);
}

int cw_owned_cgroup_set_memory(const struct cw_hierarchy *hierarchy, const char *path,
			       int64_t bytes, struct cw_error *error)
{
	bool v2 = hierarchy->mounts[CW_CONTROLLER_MEMORY].v2;

	return set_number(path, CW_CONTROLLER_MEMORY, v2 ? "memory.max" : "memory.limit_in_bytes",
			  bytes, error);
}

void cw_owned_cgroup_set_cloning(const struct cw_hierarchy *hierarchy, const char *path, bool is_on)
{
	CW_AUTO_CLOSE int fd = -1;

	if (cw_hierarchy_is_v2(hierarchy))
		return;
	fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, path);
	(void)cw_file_write(fd, "cgroup.clone_children", is_on ? "1" : "0");
}

bool cw_owned_cgroup_denies_real_time(const struct cw_hierarchy *hierarchy)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPU, "/");
	char limit[32];

	/* If real-time throttling is off for the machine, it is off for every cgroup too. */
	return faccessat(fd, "cpu.rt_runtime_us", F_OK, 0) == 0 &&
	       !(cw_cgroup_read_text_at(AT_FDCWD, "/proc/sys/kernel/sched_rt_runtime_us", limit,
					sizeof(limit)) == 0 &&
		 *limit == '-');
}

static int join_cpu_root(const struct cw_hierarchy *hierarchy, pid_t pid, struct cw_error *error)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPU, "/");
	char id[16];
	int r;

	if (strcmp(hierarchy->mounts[CW_CONTROLLER_CPU].path,
		   hierarchy->mounts[CW_CONTROLLER_CPUSET].path) == 0)
		return cw_fail(error, -EOPNOTSUPP,
			       "a new cgroup has no cpu.rt_runtime_us, and cpu is mounted together "
			       "with cpuset; mount them apart");
	snprintf(id, sizeof(id), "%d", pid);
	r = fd < 0 ? fd : cw_file_write(fd, "cgroup.procs", id);
	return r < 0 ? cw_fail(error, r, "cannot join the root of the cpu hierarchy: %s",
			       strerror(-r))
		     : 0;
}

int cw_owned_cgroup_join(const struct cw_hierarchy *hierarchy, const char *path, bool with_memory,
			 bool in_real_time, pid_t pid, struct cw_error *error)
{
	bool skips_cpu = in_real_time && cw_owned_cgroup_denies_real_time(hierarchy);
	AUTO_GROUP *group = describe(path, CW_CONTROLLER_CPUSET, NULL, NULL);
	int r = skips_cpu ? join_cpu_root(hierarchy, pid, error) : 0;

	if (r < 0)
		return r;
	for (int i = CW_CONTROLLER_CPU + skips_cpu; group && i < controllers_joined(with_memory);
	     i++)
		if (!cgroup_add_controller(group, cw_controller_name(i)))
			cgroup_free(&group);
	if (!group)
		return cw_fail_oom(error);
	return explain(cgroup_attach_task_pid(group, pid), "join", path, error);
}

static int delete_one(CW_UNUSED int dir_fd, const char *path, void *context)
{
	AUTO_GROUP *group = describe(path, *(enum cw_controller *)context, NULL, NULL);

	if (group)
		(void)cgroup_delete_cgroup_ext(group, CGFLAG_DELETE_EMPTY_ONLY);
	return 0;
}

static int delete_from(const struct cw_hierarchy *hierarchy, enum cw_controller controller,
		       const char *path)
{
	const struct cw_cgroup_visitor visitor = { .leave = delete_one, .context = &controller };
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, controller, path);

	if (fd < 0)
		return 0;
	(void)cw_cgroup_walk(fd, path, &visitor);
	(void)delete_one(fd, path, &controller);
	/* libcgroup can report success for a cgroup that is still there. */
	cw_close(&fd);
	fd = cw_hierarchy_open(hierarchy, controller, path);
	return fd >= 0 ? -EBUSY : 0;
}

int cw_owned_cgroup_delete(const struct cw_hierarchy *hierarchy, const char *path)
{
	int r = 0;

	/* The cpuset hierarchy goes last, because that is where an agent looks for leftovers. */
	for (int i = CW_CONTROLLER_COUNT - 1; r == 0 && i >= 0; i--)
		if (i == CW_CONTROLLER_CPUSET ||
		    !(hierarchy->mounts[i].v2 && cw_hierarchy_is_v2(hierarchy)))
			r = delete_from(hierarchy, i, path);
	return r;
}
