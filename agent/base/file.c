#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/error.h"
#include "base/text.h"

/* openat2() fails with EAGAIN if a rename or a mount anywhere races with a walk through "..". */
#define WALK_ATTEMPTS 8

/* The length of a leading "/proc/PID/root/", or 0. */
static size_t root_length(const char *path)
{
	const char *pid = cw_text_after(path, "/proc/");
	const char *rest = pid ? cw_text_after(pid + strspn(pid, "0123456789"), "/root/") : NULL;

	return rest ? (size_t)(rest - path) : 0;
}

static int open_in_root(const char *path, size_t length, int flags)
{
	struct open_how how = { .flags = (__u64)flags, .resolve = RESOLVE_IN_ROOT };
	CW_AUTO_CLOSE int root_fd = -1;
	char root[CW_FD_PATH_SIZE];
	int fd = -EAGAIN;

	snprintf(root, sizeof(root), "%.*s", (int)length, path);
	root_fd = open(root, O_PATH | O_CLOEXEC);
	if (root_fd < 0)
		return cw_errno();
	for (int attempt = 0; attempt < WALK_ATTEMPTS && fd == -EAGAIN; attempt++) {
		fd = (int)syscall(SYS_openat2, root_fd, path + length - 1, &how, sizeof(how));
		fd = fd < 0 ? cw_errno() : fd;
	}
	return fd;
}

static int open_path(int dir_fd, const char *path, int flags)
{
	size_t length = root_length(path);
	int fd;

	if (length)
		return open_in_root(path, length, flags | O_CLOEXEC);
	fd = openat(dir_fd, path, flags | O_CLOEXEC);
	return fd < 0 ? cw_errno() : fd;
}

int cw_file_open(int dir_fd, const char *path, int flags)
{
	/* openat2() refuses these flags beside O_PATH, which needs neither. */
	return open_path(dir_fd, path, flags & O_PATH ? flags : flags | O_NONBLOCK | O_NOCTTY);
}

/* Prefers stat(), which still works when the process has run out of descriptors. */
static bool find(const char *path, struct stat *status)
{
	CW_AUTO_CLOSE int fd = -1;

	if (!root_length(path))
		return stat(path, status) == 0;
	fd = cw_file_open(AT_FDCWD, path, O_PATH);
	return fd >= 0 && fstat(fd, status) == 0;
}

bool cw_file_exists(const char *path)
{
	return find(path, &(struct stat){ 0 });
}

const char *cw_file_name_fd(char path[CW_FD_PATH_SIZE], int fd)
{
	snprintf(path, CW_FD_PATH_SIZE, "/proc/self/fd/%d", fd);
	return path;
}

int cw_file_read_fd(int fd, size_t limit, char **content, size_t *size)
{
	CW_AUTO_FREE char *buffer = NULL;
	size_t used = 0, room = 0;
	ssize_t got;

	do {
		if (used == room) {
			char *larger;

			room = room ? room * 2 : 4096;
			larger = realloc(buffer, room + 1);
			if (!larger)
				return -ENOMEM;
			buffer = larger;
		}
		got = TEMP_FAILURE_RETRY(read(fd, buffer + used, room - used));
		if (got < 0)
			return cw_errno();
		used += (size_t)got;
		if (used > limit)
			return -EFBIG;
	} while (got > 0);

	buffer[used] = '\0';
	*content = CW_TAKE_PTR(buffer);
	if (size)
		*size = used;
	return 0;
}

/* Operators give /dev/null in place of an empty file. */
static bool is_null_device(const struct stat *status)
{
	return S_ISCHR(status->st_mode) && status->st_rdev == makedev(1, 3);
}

int cw_file_read(int dir_fd, const char *path, size_t limit, char **content, size_t *size)
{
	CW_AUTO_CLOSE int fd = cw_file_open(dir_fd, path, O_RDONLY);
	struct stat status;

	/* A socket cannot be opened, nor can a device that has no driver. */
	if (fd < 0)
		return fd == -ENXIO ? -CW_ENOTREGULAR : fd;
	if (fstat(fd, &status) < 0)
		return cw_errno();
	if (!S_ISREG(status.st_mode) && !is_null_device(&status))
		return S_ISDIR(status.st_mode) ? -EISDIR : -CW_ENOTREGULAR;
	return cw_file_read_fd(fd, limit, content, size);
}

int cw_file_read_argument(int dir_fd, const char *path, size_t limit, char **content, size_t *size)
{
	CW_AUTO_CLOSE int fd = open_path(dir_fd, path, O_RDONLY);

	return fd < 0 ? fd : cw_file_read_fd(fd, limit, content, size);
}

int cw_file_write(int dir_fd, const char *path, const char *text)
{
	CW_AUTO_CLOSE int fd = openat(dir_fd, path, O_WRONLY | O_CLOEXEC);

	return fd < 0 || write(fd, text, strlen(text)) < 0 ? cw_errno() : 0;
}

static int write_durably(int dir_fd, const char *name, const char *content, size_t size,
			 mode_t mode)
{
	CW_AUTO_CLOSE int fd =
		openat(dir_fd, name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd < 0 || (mode != 0600 && fchmod(fd, mode) < 0))
		return cw_errno();
	for (size_t done = 0; done < size;) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, content + done, size - done));

		if (written < 0)
			return cw_errno();
		done += (size_t)written;
	}
	return fsync(fd) < 0 ? cw_errno() : 0;
}

static int replace(int dir_fd, const char *name, const char *content, size_t size, mode_t mode)
{
	char draft[NAME_MAX + 1];
	int r;

	if (snprintf(draft, sizeof(draft), "%s.new", name) >= (int)sizeof(draft))
		return -ENAMETOOLONG;
	r = write_durably(dir_fd, draft, content, size, mode);
	if (r == 0 && renameat(dir_fd, draft, dir_fd, name) < 0)
		r = cw_errno();
	if (r < 0)
		(void)unlinkat(dir_fd, draft, 0);
	return r;
}

int cw_file_replace(int dir_fd, const char *name, const char *content, size_t size)
{
	return replace(dir_fd, name, content, size, 0600);
}

int cw_file_publish(int dir_fd, const char *name, const char *text)
{
	return replace(dir_fd, name, text, strlen(text), 0644);
}

int cw_file_make_directories(const char *path, mode_t mode)
{
	CW_AUTO_FREE char *partial = NULL;

	if (asprintf(&partial, "%s/", path) < 0)
		return -ENOMEM;
	for (char *slash = partial; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (mkdir(partial, mode) < 0 && errno != EEXIST)
			return cw_errno();
		*slash = '/';
	}
	/* EEXIST may have meant a file; with its final slash the path names only a directory. */
	return access(partial, F_OK) < 0 ? cw_errno() : 0;
}

struct cw_file_stamp cw_file_stamp(const char *path)
{
	struct stat status;

	if (!find(path, &status))
		return (struct cw_file_stamp){ 0 };
	return (struct cw_file_stamp){ status.st_ino, status.st_ctim };
}

bool cw_file_stamp_equal(const struct cw_file_stamp *a, const struct cw_file_stamp *b)
{
	return a->inode == b->inode && a->changed.tv_sec == b->changed.tv_sec &&
	       a->changed.tv_nsec == b->changed.tv_nsec;
}

bool cw_file_has_changed(const char *path, const struct cw_file_stamp *stamp)
{
	struct cw_file_stamp now = cw_file_stamp(path);

	return !cw_file_stamp_equal(&now, stamp);
}
