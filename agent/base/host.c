#include "base/host.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

/* PROC_PID_INIT_INO */
#define HOST_PID_NAMESPACE 0xEFFFFFFCU
#define INIT_ROOT "/proc/1/root"

static const char *root = "";

int cw_host_check_access(struct cw_error *error)
{
	struct stat status;

	if (geteuid() != 0)
		return cw_fail(error, -EPERM,
			       "this needs root; use sudo (in a pod, privileged: true)");
	if (stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != HOST_PID_NAMESPACE)
		return cw_fail(error, -EPERM,
			       "this needs the host's PID namespace; in a pod, set hostPID: true");
	return 0;
}

bool cw_host_shares_namespace(pid_t pid, const char *kind)
{
	struct stat ours, theirs;
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/ns/%s", kind);
	if (stat(path, &ours) < 0)
		return true; /* the kernel has none of that kind */
	snprintf(path, sizeof(path), "/proc/%d/ns/%s", pid, kind);
	return stat(path, &theirs) == 0 && ours.st_ino == theirs.st_ino;
}

/* A private mount namespace alone, as a hardened unit has, still shows the host's files. */
static bool is_in_container(void)
{
	struct stat ours, inits;

	if (stat("/", &ours) < 0 || stat(INIT_ROOT "/", &inits) < 0 ||
	    access(INIT_ROOT "/sys/fs/cgroup", F_OK) < 0 || cw_host_shares_namespace(1, "mnt"))
		return false;
	return ours.st_dev != inits.st_dev || ours.st_ino != inits.st_ino ||
	       !cw_host_shares_namespace(1, "cgroup");
}

int cw_host_enter(struct cw_error *error)
{
	CW_AUTO_CLOSE int fd = -1;

	if (!is_in_container())
		return 0;
	root = INIT_ROOT;
	if (cw_host_shares_namespace(1, "cgroup"))
		return 0;
	fd = open("/proc/1/ns/cgroup", O_RDONLY | O_CLOEXEC);
	if (fd < 0 || setns(fd, CLONE_NEWCGROUP) < 0)
		return cw_fail(error, cw_errno(),
			       "cannot join the host's cgroup namespace: %m; set privileged: true");
	return 0;
}

const char *cw_host_root(void)
{
	return root;
}

const char *cw_host_path(char buffer[PATH_MAX], const char *path)
{
	snprintf(buffer, PATH_MAX, "%s%s", path[0] == '/' ? root : "", path);
	return buffer;
}
