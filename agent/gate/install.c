#include "gate/install.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/host.h"
#include "base/json.h"
#include "base/store.h"
#include "gate/rules.h"
#include "kernel/process.h"

#define RULES_NAME CW_GATE_NAME CW_GATE_RULES_SUFFIX
#define SOURCE_NAME "cpuwarden-gate"
#define PROGRAM_LIMIT (32 * 1024 * 1024)
#define PROGRAM_MODE 0700
/* The kernel keeps this much of a program's name. */
#define COMMAND_LENGTH 15

static int open_directory(const char *directory)
{
	return cw_file_open(AT_FDCWD, CW_HOST_PATH(directory), O_RDONLY | O_DIRECTORY);
}

static int make_directory(const char *directory, struct cw_error *error)
{
	int fd = open_directory(directory);

	if (fd == -ENOENT)
		fd = cw_file_make_directories(CW_HOST_PATH(directory), 0755)
			     ?: open_directory(directory);
	return fd < 0 ? cw_fail(error, fd, "cannot make %s: %s", directory, strerror(-fd)) : fd;
}

/* The draft cannot be executed, so a runtime that starts meanwhile passes over it. */
static int keep_file(int dir_fd, const char *name, const char *content, size_t size)
{
	CW_AUTO_FREE char *found = NULL;
	size_t found_size;
	int r;

	if (cw_file_read(dir_fd, name, size, &found, &found_size) == 0 && found_size == size &&
	    memcmp(found, content, size) == 0)
		return 0;
	r = cw_file_replace(dir_fd, name, content, size);
	return r == 0 && fsync(dir_fd) < 0 ? cw_errno() : r;
}

static int make_executable(int dir_fd)
{
	CW_AUTO_CLOSE int fd = cw_file_open(dir_fd, CW_GATE_NAME, O_RDONLY | O_NOFOLLOW);
	struct stat status;

	if (fd < 0)
		return fd;
	if (fstat(fd, &status) == 0 && (status.st_mode & ALLPERMS) == PROGRAM_MODE)
		return 0;
	return fchmod(fd, PROGRAM_MODE) < 0 || fsync(fd) < 0 ? cw_errno() : 0;
}

static int read_program(char **program, size_t *size, struct cw_error *error)
{
	char own[PATH_MAX] = "", path[PATH_MAX + sizeof(SOURCE_NAME)];
	int r;

	if (readlink("/proc/self/exe", own, sizeof(own) - 1) < 0)
		return cw_fail(error, cw_errno(), "cannot find our own program: %m");
	snprintf(path, sizeof(path), "%.*s" SOURCE_NAME, (int)(basename(own) - own), own);
	r = cw_file_read(AT_FDCWD, path, PROGRAM_LIMIT, program, size);
	return r < 0 ? cw_fail(error, r, "cannot read %.500s: %s", path, strerror(-r)) : 0;
}

static int fail_to_write(int code, const char *directory, const char *name, struct cw_error *error)
{
	return cw_fail(error, code, "cannot write %s/%s: %s", directory, name, strerror(-code));
}

int cw_gate_install_program(const char *directory, struct cw_error *error)
{
	CW_AUTO_FREE char *program = NULL;
	size_t size = 0;
	int r = read_program(&program, &size, error);
	CW_AUTO_CLOSE int fd = r < 0 ? r : make_directory(directory, error);

	if (fd < 0)
		return fd;
	r = keep_file(fd, CW_GATE_NAME, program, size) ?: make_executable(fd);
	return r < 0 ? fail_to_write(r, directory, CW_GATE_NAME, error) : 0;
}

int cw_gate_install_rules(const char *directory, const json_t *rules, struct cw_error *error)
{
	CW_AUTO_FREE char *text = cw_store_encode(rules);
	CW_AUTO_CLOSE int fd = make_directory(directory, error);
	int r;

	if (fd < 0)
		return fd;
	if (!text || strlen(text) > CW_GATE_RULES_LIMIT)
		return cw_fail(error, -EINVAL, "its rules are not UTF-8, or are over 1 MiB");
	r = keep_file(fd, RULES_NAME, text, strlen(text));
	return r < 0 ? fail_to_write(r, directory, RULES_NAME, error) : 0;
}

/* Returns the agent that has written the rules, which is empty if none can be read. */
static struct cw_error read_author(int dir_fd)
{
	json_auto_t *rules = NULL;
	struct cw_error author;

	(void)cw_store_read_at(dir_fd, RULES_NAME, CW_GATE_RULES_VERSION, &rules, NULL, &author);
	cw_error_format(&author, "%s", cw_json_text(rules, "agent"));
	return author;
}

bool cw_gate_is_installed(const char *directory, const char *agent)
{
	CW_AUTO_CLOSE int fd = open_directory(directory);

	return fd >= 0 && strcmp(read_author(fd).message, agent) == 0;
}

bool cw_gate_has_program(const char *directory)
{
	CW_AUTO_CLOSE int fd = open_directory(directory);

	return fd >= 0 && faccessat(fd, CW_GATE_NAME, X_OK, 0) == 0;
}

int cw_gate_remove(const char *directory, const char *agent, struct cw_error *error)
{
	CW_AUTO_CLOSE int fd = open_directory(directory);
	struct cw_error author;

	if (fd < 0)
		return 0;
	author = read_author(fd);
	if (*author.message && strcmp(author.message, agent) != 0)
		return 0;
	return cw_store_remove(CW_HOST_PATH(directory), RULES_NAME, error)
		       ?: cw_store_remove(CW_HOST_PATH(directory), CW_GATE_NAME, error);
}

bool cw_gate_is_running(pid_t pid)
{
	char name[32];

	return pid > 0 &&
	       strncmp(cw_process_name(pid, name, sizeof(name)), CW_GATE_NAME, COMMAND_LENGTH) ==
		       0 &&
	       cw_host_process_is_roots(pid);
}

pid_t cw_gate_find_process(void)
{
	CW_AUTO_CLOSEDIR DIR *proc = opendir("/proc");
	pid_t pid;

	while ((pid = cw_process_next(proc)) && !cw_gate_is_running(pid))
		continue;
	return pid;
}
