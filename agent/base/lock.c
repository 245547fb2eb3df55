/*
 * Anyone who can read a directory can flock it, so a failed flock counts only if a process of
 * root's holds the lock.
 *
 * An agent that goes on without the flock must still be found by the next agent. So each agent also
 * leaves a mark: an OFD read lock, which nobody can block, since a directory cannot be opened for
 * writing. Anyone can take such a lock too, but only the directory's owner can set O_NOATIME on the
 * descriptor, and that flag identifies an agent's mark.
 */
#include "base/lock.h"

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/file.h"
#include "base/host.h"

#define FDINFO_LIMIT 4096

/*
 * `info` is the content of a file in /proc/PID/fdinfo. A flock counts only if this process took it,
 * in which case the lock's line has its pid.
 */
static bool shows_agents_lock(const char *info, pid_t pid)
{
	const char *flags = strstr(info, "\nflags:");
	char own_flock[32];

	snprintf(own_flock, sizeof(own_flock), " WRITE %d ", pid);
	if (strstr(info, " FLOCK ") && strstr(info, own_flock))
		return true;
	return strstr(info, " OFDLCK ") && flags &&
	       (strtoul(flags + strlen("\nflags:"), NULL, 8) & O_NOATIME);
}

static bool holds(pid_t pid, const char *fd_name, const struct stat *directory)
{
	CW_AUTO_FREE char *info = NULL;
	char path[64 + NAME_MAX], inode[32];
	struct stat file;

	snprintf(path, sizeof(path), "/proc/%d/fdinfo/%s", pid, fd_name);
	snprintf(inode, sizeof(inode), ":%ju ", (uintmax_t)directory->st_ino);
	/* stat() comes last, since it can hang on another file system. */
	if (cw_file_read(AT_FDCWD, path, FDINFO_LIMIT, &info, NULL) < 0 || !strstr(info, inode) ||
	    !shows_agents_lock(info, pid))
		return false;
	snprintf(path, sizeof(path), "/proc/%d/fd/%s", pid, fd_name);
	return stat(path, &file) == 0 && file.st_dev == directory->st_dev &&
	       file.st_ino == directory->st_ino;
}

/* Returns 0, -EBUSY if the process holds the directory, or -errno. */
static int search_process(pid_t pid, int own_fd, const struct stat *directory)
{
	CW_AUTO_CLOSEDIR DIR *descriptors = NULL;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/fdinfo", pid);
	descriptors = opendir(path);
	if (!descriptors)
		return cw_is_shortage(cw_errno()) ? cw_errno() : 0;
	for (const struct dirent *entry; (entry = readdir(descriptors));) {
		bool is_own = pid == getpid() && strtol(entry->d_name, NULL, 10) == own_fd;

		if (!is_own && holds(pid, entry->d_name, directory))
			return -EBUSY;
	}
	return 0;
}

/* An LSM, or the lack of CAP_SYS_PTRACE, can hide a process's descriptors from us. */
static bool is_hidden_agent(int proc_fd, const char *pid)
{
	CW_AUTO_CLOSE int fd = cw_file_open(proc_fd, pid, O_PATH);
	CW_AUTO_FREE char *name = NULL;

	return cw_file_read(fd, "comm", 64, &name, NULL) == 0 && strcmp(name, "cpuwarden\n") == 0 &&
	       readlinkat(fd, "ns/pid", &(char){ 0 }, 1) < 0 && errno == EACCES;
}

/* Reading /proc/locks would be simpler, but any user can make that file arbitrarily long. */
static int search_roots_processes(int dir_fd)
{
	CW_AUTO_CLOSEDIR DIR *proc = opendir("/proc");
	struct stat directory;
	int r = 0;

	if (!proc || fstat(dir_fd, &directory) < 0)
		return cw_errno();
	for (const struct dirent *entry; r == 0 && (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid == getpid() || (pid > 0 && cw_host_process_is_roots(pid)))
			r = search_process(pid, dir_fd, &directory);
		else if (pid > 0 && geteuid() == 0 && is_hidden_agent(dirfd(proc), entry->d_name))
			r = -EBUSY;
	}
	return r;
}

/* If the mark cannot be set, the flock alone keeps other agents out. */
static void leave_mark(int dir_fd)
{
	(void)fcntl(dir_fd, F_SETFL, O_NOATIME);
	(void)fcntl(dir_fd, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK });
}

static bool has_other_marks(int dir_fd)
{
	struct flock other = { .l_type = F_WRLCK };

	return fcntl(dir_fd, F_OFD_GETLK, &other) == 0 && other.l_type != F_UNLCK;
}

int cw_lock_directory(int dir_fd)
{
	int r = 0;

	if (flock(dir_fd, LOCK_EX | LOCK_NB) < 0)
		r = errno == EWOULDBLOCK ? search_roots_processes(dir_fd) : cw_errno();
	if (r < 0)
		return r;
	/* Of two agents that get this far together, at least one sees the other's mark. */
	leave_mark(dir_fd);
	return has_other_marks(dir_fd) ? search_roots_processes(dir_fd) : 0;
}
