#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/error.h"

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

int cw_file_read(int dir_fd, const char *path, size_t limit, char **content, size_t *size)
{
	CW_AUTO_CLOSE int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? cw_errno() : cw_file_read_fd(fd, limit, content, size);
}

int cw_file_write(int dir_fd, const char *path, const char *text)
{
	CW_AUTO_CLOSE int fd = openat(dir_fd, path, O_WRONLY | O_CLOEXEC);

	return fd < 0 || write(fd, text, strlen(text)) < 0 ? cw_errno() : 0;
}

static int write_durably(int dir_fd, const char *name, const char *content, size_t size)
{
	CW_AUTO_CLOSE int fd =
		openat(dir_fd, name, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (fd < 0)
		return cw_errno();
	for (size_t done = 0; done < size;) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, content + done, size - done));

		if (written < 0)
			return cw_errno();
		done += (size_t)written;
	}
	return fsync(fd) < 0 ? cw_errno() : 0;
}

int cw_file_replace(int dir_fd, const char *name, const char *content, size_t size)
{
	char draft[NAME_MAX + 1];
	int r;

	if (snprintf(draft, sizeof(draft), "%s.new", name) >= (int)sizeof(draft))
		return -ENAMETOOLONG;
	r = write_durably(dir_fd, draft, content, size);
	if (r == 0 && renameat(dir_fd, draft, dir_fd, name) < 0)
		r = cw_errno();
	if (r < 0)
		(void)unlinkat(dir_fd, draft, 0);
	return r;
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

	if (stat(path, &status) < 0)
		return (struct cw_file_stamp){ 0 };
	return (struct cw_file_stamp){ status.st_ino, status.st_ctim };
}

bool cw_file_has_changed(const char *path, const struct cw_file_stamp *stamp)
{
	struct cw_file_stamp now = cw_file_stamp(path);

	return now.inode != stamp->inode || now.changed.tv_sec != stamp->changed.tv_sec ||
	       now.changed.tv_nsec != stamp->changed.tv_nsec;
}
