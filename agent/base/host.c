#include "base/host.h"

#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"

/* PROC_PID_INIT_INO */
#define HOST_PID_NAMESPACE 0xEFFFFFFCU
#define INIT_ROOT "/proc/1/root"
#define PROC_FILE_LIMIT (64 * 1024)
#define NESTED_NODE                                                                                \
	"this node is itself a container, as under kind, k3d or minikube, and cpuwarden cannot "   \
	"work in its nested PID namespace"

static const char *root = "";

/* Without hostPID, PID 1 belongs to the pod: it is the first process, or the pause container. */
static bool sees_a_nodes_init(void)
{
	CW_AUTO_FREE char *name = NULL;

	if (getpid() == 1 || cw_file_read(AT_FDCWD, "/proc/1/comm", 64, &name, NULL) < 0)
		return false;
	name[strcspn(name, "\n")] = '\0';
	return strcmp(name, "systemd") == 0 ||
	       (strcmp(name, "pause") != 0 && !cw_host_shares_namespace(1, "mnt"));
}

int cw_host_check_access(struct cw_error *error)
{
	struct stat status;

	if (geteuid() != 0)
		return cw_fail(error, -EPERM,
			       "this needs root; use sudo (in a pod, privileged: true)");
	if (stat("/proc/self/ns/pid", &status) < 0 || status.st_ino == HOST_PID_NAMESPACE)
		return 0;
	if (sees_a_nodes_init())
		return cw_fail(error, -EPERM, NESTED_NODE "; use a real or virtual machine");
	return cw_fail(
		error, -EPERM,
		"this needs the host's PID namespace; in a pod, set hostPID: true. If that is "
		"set, " NESTED_NODE);
}

bool cw_host_shares_namespace(pid_t pid, const char *kind)
{
	struct stat ours, theirs;
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/ns/%s", kind);
	if (stat(path, &ours) < 0)
		return true; /* the kernel has no namespaces of that kind */
	snprintf(path, sizeof(path), "/proc/%d/ns/%s", pid, kind);
	return stat(path, &theirs) == 0 && ours.st_ino == theirs.st_ino;
}

/* The kernel puts the real UID in auxv at exec, so a later setuid(0) does not hide who ran it. */
static bool was_started_by_root(int process_fd)
{
	CW_AUTO_FREE char *bytes = NULL;
	ElfW(auxv_t) entry;
	size_t size;

	if (cw_file_read(process_fd, "auxv", PROC_FILE_LIMIT, &bytes, &size) < 0)
		return false;
	for (size_t at = 0; at + sizeof(entry) <= size; at += sizeof(entry)) {
		memcpy(&entry, bytes + at, sizeof(entry));
		if (entry.a_type == AT_UID)
			return entry.a_un.a_val == 0;
	}
	return false;
}

/* Any process can rewrite its own auxiliary vector, so the current UIDs are checked too. */
static bool runs_as_root(int process_fd)
{
	CW_AUTO_FREE char *status = NULL;

	return cw_file_read(process_fd, "status", PROC_FILE_LIMIT, &status, NULL) == 0 &&
	       strstr(status, "\nUid:\t0\t0\t");
}

bool cw_host_process_is_roots(pid_t pid)
{
	CW_AUTO_CLOSE int fd = -1;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d", pid);
	fd = cw_file_open(AT_FDCWD, path, O_PATH);
	return fd >= 0 && runs_as_root(fd) && was_started_by_root(fd) &&
	       cw_host_shares_namespace(pid, "user") && cw_host_shares_namespace(pid, "pid");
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
