#include "gate/install.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/host.h"
#include "base/json.h"
#include "base/process.h"
#include "base/store.h"
#include "gate/rules.h"

#define RULES_NAME CW_GATE_NAME CW_GATE_RULES_SUFFIX
#define RECORD_NAME "gate.json"
#define RECORD_VERSION 1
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

/* The temporary file is not executable, so a runtime that starts meanwhile ignores it. */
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

int cw_gate_install_program(const struct cw_gate_site *site, struct cw_error *error)
{
	CW_AUTO_FREE char *program = NULL;
	size_t size = 0;
	int r = read_program(&program, &size, error);
	CW_AUTO_CLOSE int fd = r < 0 ? r : make_directory(site->directory, error);
	struct statvfs mount;

	if (fd < 0)
		return fd;
	/* Early releases of containerd 1.7 do not start if they cannot launch a plugin. */
	if (fstatvfs(fd, &mount) == 0 && (mount.f_flag & ST_NOEXEC)) {
		(void)unlinkat(fd, CW_GATE_NAME, 0);
		return cw_fail(error, -EACCES, "%s is mounted noexec", site->directory);
	}
	r = keep_file(fd, CW_GATE_NAME, program, size) ?: make_executable(fd);
	return r < 0 ? fail_to_write(r, site->directory, CW_GATE_NAME, error) : 0;
}

/* A string from one of the gate's JSON files; empty if the file cannot be read. */
static struct cw_error read_text(const char *directory, const char *name, int version,
				 const char *key)
{
	json_auto_t *object = NULL;
	struct cw_error text;

	(void)cw_store_read(directory, name, version, &object, &text);
	cw_error_format(&text, "%s", cw_json_text(object, key));
	return text;
}

static struct cw_error read_author(const char *directory)
{
	return read_text(CW_HOST_PATH(directory), RULES_NAME, CW_GATE_RULES_VERSION, "agent");
}

static struct cw_error read_record(const struct cw_gate_site *site)
{
	return read_text(site->data_dir, RECORD_NAME, RECORD_VERSION, "directory");
}

static int remove_from(const char *directory, const char *agent, struct cw_error *error)
{
	struct cw_error author;

	if (!directory || !*directory)
		return 0;
	author = read_author(directory);
	if (*author.message && strcmp(author.message, agent) != 0)
		return 0;
	return cw_store_remove(CW_HOST_PATH(directory), RULES_NAME, error)
		       ?: cw_store_remove(CW_HOST_PATH(directory), CW_GATE_NAME, error);
}

/* Records the directory, because a gate that no agent finds again would hold owners for ever. */
static int keep_record(const struct cw_gate_site *site, struct cw_error *error)
{
	const struct cw_error earlier = read_record(site);
	json_auto_t *record = NULL;

	if (strcmp(earlier.message, site->directory) == 0)
		return 0;
	record = json_pack("{si ss}", "version", RECORD_VERSION, "directory", site->directory);
	return remove_from(earlier.message, site->agent, error)
		       ?: cw_store_write(site->data_dir, RECORD_NAME, record, error);
}

int cw_gate_install_rules(const struct cw_gate_site *site, const json_t *rules,
			  struct cw_error *error)
{
	CW_AUTO_FREE char *text = cw_store_encode(rules);
	CW_AUTO_CLOSE int fd = make_directory(site->directory, error);
	int r = fd < 0 ? fd : keep_record(site, error);

	if (r < 0)
		return r;
	if (!text || strlen(text) > CW_GATE_RULES_LIMIT)
		return cw_fail(error, -EINVAL, "its rules are not UTF-8, or are over 1 MiB");
	r = keep_file(fd, RULES_NAME, text, strlen(text));
	return r < 0 ? fail_to_write(r, site->directory, RULES_NAME, error) : 0;
}

bool cw_gate_has_rules(const struct cw_gate_site *site)
{
	return strcmp(read_author(site->directory).message, site->agent) == 0;
}

bool cw_gate_has_program(const struct cw_gate_site *site)
{
	CW_AUTO_CLOSE int fd = open_directory(site->directory);

	return fd >= 0 && faccessat(fd, CW_GATE_NAME, X_OK, 0) == 0;
}

int cw_gate_remove(const struct cw_gate_site *site, struct cw_error *error)
{
	return remove_from(site->directory, site->agent, error)
		       ?: remove_from(read_record(site).message, site->agent, error)
		       ?: cw_store_remove(site->data_dir, RECORD_NAME, error);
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
