/* Whole files in and out. All return 0 or -errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <time.h>

/*
 * Like openat(), but returns the descriptor or -errno, and never waits for the other end of a FIFO.
 * Below /proc/PID/root, an absolute symlink is resolved in that process's root and not in ours, as
 * it is for all the readers here.
 */
int cw_file_open(int dir_fd, const char *path, int flags);
bool cw_file_exists(const char *path);

/* Names an open file for calls that take only a path. Lasts to the end of the enclosing block. */
#define CW_FD_PATH(fd) cw_file_name_fd((char[CW_FD_PATH_SIZE]){ "" }, fd)
#define CW_FD_PATH_SIZE 32
const char *cw_file_name_fd(char path[CW_FD_PATH_SIZE], int fd);

/*
 * Reads a file of at most `limit` bytes (else -EFBIG) into a terminated buffer that the caller
 * frees. `size` may be NULL. cw_file_read() accepts only a regular file or /dev/null (else
 * -CW_ENOTREGULAR or -EISDIR).
 */
int cw_file_read(int dir_fd, const char *path, size_t limit, char **content, size_t *size);
int cw_file_read_fd(int fd, size_t limit, char **content, size_t *size);

/* Like cw_file_read(), for a file named on the command line, which may be a pipe. */
int cw_file_read_argument(int dir_fd, const char *path, size_t limit, char **content, size_t *size);

typedef int cw_file_reader(int dir_fd, const char *path, size_t limit, char **content,
			   size_t *size);

/* Makes a single write() to an existing file, as cgroup files require. */
int cw_file_write(int dir_fd, const char *path, const char *text);

/* Replaces a file so that a crash leaves either the old content or the new. */
int cw_file_replace(int dir_fd, const char *name, const char *content, size_t size);

/* Like cw_file_replace(), for another program's file that every user must be able to read. */
int cw_file_publish(int dir_fd, const char *name, const char *text);

/* As mkdir -p. */
int cw_file_make_directories(const char *path, mode_t mode);

/* Identifies one version of a file. The stamp of a missing file is { 0 }. */
struct cw_file_stamp {
	ino_t inode;
	struct timespec changed;
};

struct cw_file_stamp cw_file_stamp(const char *path);
bool cw_file_stamp_equal(const struct cw_file_stamp *a, const struct cw_file_stamp *b);
bool cw_file_has_changed(const char *path, const struct cw_file_stamp *stamp);
