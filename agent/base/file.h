/* Whole files in and out. All return 0 or -errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <time.h>

/*
 * As openat(), and returns the descriptor. Below /proc/PID/root, an absolute link leads where it
 * does for that process, and not back into our own root. The readers here all open so. It
 * never waits for the other end of a FIFO.
 */
int cw_file_open(int dir_fd, const char *path, int flags);
bool cw_file_exists(const char *path);

/* Names an open file for calls that take only a path. Lasts to the end of the enclosing block. */
#define CW_FD_PATH(fd) cw_file_name_fd((char[CW_FD_PATH_SIZE]){ "" }, fd)
#define CW_FD_PATH_SIZE 32
const char *cw_file_name_fd(char path[CW_FD_PATH_SIZE], int fd);

/*
 * Reads a file of at most `limit` bytes (else -EFBIG) into a terminated buffer that the caller
 * frees. `size` may be NULL. By name it reads only a regular file or /dev/null (else
 * -CW_ENOTREGULAR or -EISDIR).
 */
int cw_file_read(int dir_fd, const char *path, size_t limit, char **content, size_t *size);
int cw_file_read_fd(int fd, size_t limit, char **content, size_t *size);

/* The same for a file that the user has named on the command line, which may be a pipe. */
int cw_file_read_argument(int dir_fd, const char *path, size_t limit, char **content, size_t *size);

typedef int cw_file_reader(int dir_fd, const char *path, size_t limit, char **content,
			   size_t *size);

/* One write() to a file that exists: how cgroup files are set. */
int cw_file_write(int dir_fd, const char *path, const char *text);

/* Replaces a file so that a crash leaves either the old content or the new. */
int cw_file_replace(int dir_fd, const char *name, const char *content, size_t size);

/* The same, for another program's file that every user must be able to read. */
int cw_file_publish(int dir_fd, const char *name, const char *text);

/* As mkdir -p. */
int cw_file_make_directories(const char *path, mode_t mode);

/* Tells one version of a file from the next. A missing file's is { 0 }. */
struct cw_file_stamp {
	ino_t inode;
	struct timespec changed;
};

struct cw_file_stamp cw_file_stamp(const char *path);
bool cw_file_stamp_equal(const struct cw_file_stamp *a, const struct cw_file_stamp *b);
bool cw_file_has_changed(const char *path, const struct cw_file_stamp *stamp);
