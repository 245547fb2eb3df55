#include "base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

/* /proc/PID/status can be long, because it lists every supplementary group. */
#define PROC_FILE_LIMIT (1024 * 1024)

int cw_process_open(pid_t pid)
{
	int fd = pidfd_open(pid, 0);

	return fd < 0 ? cw_errno() : fd;
}

bool cw_process_has_exited(int pidfd)
{
	return poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) > 0;
}

static int read_proc_file(pid_t pid, const char *name, char **content)
{
	char path[64];
	int r;

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	r = cw_file_read(AT_FDCWD, path, PROC_FILE_LIMIT, content, NULL);
	return r == -ENOENT ? -ESRCH : r;
}

int cw_process_read_stat(pid_t tid, struct cw_process_stat *stat)
{
	enum {
		NAME_FIELD = 2,
		FLAGS_FIELD = 9,
		START_TIME_FIELD = 22
	};
	CW_AUTO_FREE char *text = NULL;
	char name[32];
	const char *field;
	int r;

	/* Reading /proc/PID/stat instead would make the kernel sum over all the threads. */
	snprintf(name, sizeof(name), "task/%d/stat", tid);
	r = read_proc_file(tid, name, &text);
	if (r < 0)
		return r;
	/* The name may hold anything, spaces and brackets included. */
	field = strrchr(text, ')');
	for (int i = NAME_FIELD; field && i < START_TIME_FIELD; i++) {
		if (i == FLAGS_FIELD)
			stat->flags = (unsigned int)strtoul(field, NULL, 10);
		field = strchr(field + 1, ' ');
	}
	if (!field)
		return -EBADMSG;
	stat->start_ticks = strtoll(field, NULL, 10);
	return 0;
}

int64_t cw_process_ticks(uint64_t ns)
{
	return (int64_t)(ns / (CW_SECOND / (uint64_t)sysconf(_SC_CLK_TCK)));
}

int cw_thread_key(pid_t tid, struct cw_thread_key *key)
{
	struct cw_process_stat stat;
	int r = cw_process_read_stat(tid, &stat);

	if (r == 0)
		snprintf(key->text, sizeof(key->text), "%d/%lld", tid, (long long)stat.start_ticks);
	return r;
}

int cw_process_read_ids(pid_t tid, struct cw_process_ids *ids)
{
	CW_AUTO_FREE char *text = NULL;
	int r = read_proc_file(tid, "status", &text);
	const char *pid, *uid;

	if (r < 0)
		return r;
	pid = strstr(text, "\nTgid:");
	uid = strstr(text, "\nUid:");
	if (!pid || !uid)
		return -EBADMSG;
	ids->pid = (pid_t)strtol(pid + strlen("\nTgid:"), NULL, 10);
	ids->uid = (uid_t)strtoul(uid + strlen("\nUid:"), NULL, 10);
	return 0;
}

int cw_thread_get_name(pid_t tid, char *name, size_t size)
{
	CW_AUTO_CLOSE int fd = -1;
	char path[32], line[128];
	ssize_t length;

	/* A search reads this for every process, so it takes as few system calls as it can. */
	snprintf(path, sizeof(path), "/proc/%d/comm", tid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	length = fd < 0 ? -1 : read(fd, line, sizeof(line));
	if (length <= 0)
		return length == 0 || errno == ENOENT ? -ESRCH : cw_errno();
	line[length - 1] = '\0';
	(void)cw_text_copy(name, size, line);
	return 0;
}

const char *cw_process_name(pid_t pid, char *name, size_t size)
{
	if (cw_thread_get_name(pid, name, size) < 0)
		(void)cw_text_copy(name, size, "unknown");
	return name;
}

bool cw_process_is_user_space(pid_t pid)
{
	char path[64], target;

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	return readlink(path, &target, 1) > 0;
}

pid_t cw_process_next(DIR *proc)
{
	const struct dirent *entry;
	pid_t pid = 0;

	while (pid <= 0 && proc && (entry = readdir(proc)))
		pid = (pid_t)strtol(entry->d_name, NULL, 10);
	return pid;
}

void cw_own_threads_set_affinity(const struct cw_cpuset *cpus)
{
	CW_AUTO_CLOSEDIR DIR *threads = opendir("/proc/self/task");

	for (pid_t tid; (tid = cw_process_next(threads));)
		(void)cw_thread_set_affinity(tid, cpus);
}
