#include "report/segments.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/text.h"

#define HISTORY "history"
/* A release that changes the format must use the next version, and still read this one. */
#define VERSION "v1"
#define SUFFIX ".jsonl"
#define NAME_SIZE 48
/* Left free for the records of pins and claims, which matter more. */
#define RESERVE (1024 * 1024)

static const char *const stream_names[CW_STREAM_COUNT] = { "events-", "losses-", "waits-" };

static const char *directory_of(char path[PATH_MAX], const char *data_dir)
{
	snprintf(path, PATH_MAX, "%s/" HISTORY "/" VERSION, data_dir);
	return path;
}

static const char *name_of(char name[NAME_SIZE], enum cw_stream stream, long number)
{
	snprintf(name, NAME_SIZE, "%s%08ld" SUFFIX, stream_names[stream], number);
	return name;
}

/* The number of the stream's next file, in no order, or 0 after the last. */
static long next_number(DIR *dir, enum cw_stream stream)
{
	for (const struct dirent *entry; (entry = readdir(dir));) {
		const char *digits = cw_text_after(entry->d_name, stream_names[stream]);
		long number = digits ? strtol(digits, NULL, 10) : 0;

		if (number > 0 && number < INT_MAX &&
		    strcmp(entry->d_name, name_of((char[NAME_SIZE]){ "" }, stream, number)) == 0)
			return number;
	}
	return 0;
}

static long newest_number(DIR *dir, enum cw_stream stream)
{
	long newest = 1;

	for (long number; (number = next_number(dir, stream));)
		newest = MAX(newest, number);
	return newest;
}

static int open_segment(DIR *dir, enum cw_stream stream, long number, int flags, off_t *size)
{
	CW_AUTO_CLOSE int fd = openat(dirfd(dir), name_of((char[NAME_SIZE]){ "" }, stream, number),
				      flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return cw_errno();
	*size = status.st_size;
	return CW_TAKE_FD(fd);
}

static void make_room_for(DIR *dir, enum cw_stream stream, long newest)
{
	rewinddir(dir);
	for (long number; (number = next_number(dir, stream));)
		if (number <= newest - cw_segment_count(stream))
			(void)unlinkat(dirfd(dir), name_of((char[NAME_SIZE]){ "" }, stream, number),
				       0);
}

static bool has_room(int fd, size_t size)
{
	struct statvfs disk;

	/* Some file systems have no size. */
	return fstatvfs(fd, &disk) < 0 || !disk.f_blocks ||
	       disk.f_bavail * disk.f_frsize >=
		       size + MIN(RESERVE, disk.f_blocks * disk.f_frsize / 2);
}

static int write_lines(int fd, off_t size, struct evbuffer *lines)
{
	char last = '\n';

	if (!has_room(fd, evbuffer_get_length(lines)))
		return -ENOSPC;
	/* End a partly written last line, so that it does not corrupt the next one. */
	if (size && pread(fd, &last, 1, size - 1) < 0)
		return cw_errno();
	if (last != '\n' && write(fd, "\n", 1) < 0)
		return cw_errno();
	while (evbuffer_get_length(lines))
		if (TEMP_FAILURE_RETRY(evbuffer_write(lines, fd)) < 0)
			return cw_errno();
	return 0;
}

int cw_segments_append(const char *data_dir, enum cw_stream stream, struct evbuffer *lines)
{
	const int flags = O_RDWR | O_APPEND | O_CREAT;
	char path[PATH_MAX];
	CW_AUTO_CLOSEDIR DIR *dir = opendir(directory_of(path, data_dir));
	int r = dir ? 0 : cw_file_make_directories(path, 0700);
	CW_AUTO_CLOSE int fd = -1;
	off_t size = 0;
	long newest;

	if (r < 0)
		return r;
	dir = dir ?: opendir(path);
	if (!dir)
		return cw_errno();
	newest = newest_number(dir, stream);
	fd = open_segment(dir, stream, newest, flags, &size);
	if (fd >= 0 && (size_t)size + evbuffer_get_length(lines) >= CW_SEGMENT_SIZE) {
		cw_close(&fd);
		make_room_for(dir, stream, newest + 1);
		fd = open_segment(dir, stream, newest + 1, flags, &size);
	}
	return fd < 0 ? fd : write_lines(fd, size, lines);
}

static int add_segment(struct cw_segments *segments, DIR *dir, enum cw_stream stream, long number)
{
	__typeof__(segments->each[0]) *segment = &segments->each[segments->count];
	CW_AUTO_CLOSE int fd = open_segment(dir, stream, number, O_RDONLY, &segment->size);

	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;
	segment->file = fdopen(fd, "r");
	if (!segment->file)
		return cw_errno();
	(void)CW_TAKE_FD(fd);
	segments->count++;
	return 0;
}

int cw_segments_open(struct cw_segments *segments, const char *data_dir, enum cw_stream stream,
		     struct cw_error *error)
{
	char path[PATH_MAX];
	CW_AUTO_CLOSEDIR DIR *dir = opendir(directory_of(path, data_dir));
	int r = dir || errno == ENOENT ? 0 : cw_errno();
	long newest = dir ? newest_number(dir, stream) : 0;

	for (long number = MAX(1, newest - cw_segment_count(stream) + 1);
	     r == 0 && number <= newest; number++)
		r = add_segment(segments, dir, stream, number);
	if (r < 0)
		return cw_fail(error, r, "cannot read the history in %s: %s%s", path, strerror(-r),
			       r == -EACCES ? "; use sudo" : "");
	return 0;
}

void cw_segments_close(struct cw_segments *segments)
{
	while (segments->count)
		cw_fclose(&segments->each[--segments->count].file);
}

int cw_segments_read(struct cw_segments *segments,
		     int (*take)(void *context, const char *line, size_t length), void *context)
{
	CW_AUTO_FREE char *line = NULL;
	size_t room = 0;
	int r = 0;

	for (size_t i = 0; r == 0 && i < segments->count; i++) {
		off_t left = MIN(segments->each[i].size, CW_SEGMENT_SIZE);
		FILE *file = segments->each[i].file;

		if (left > 0 && fseek(file, 0, SEEK_SET) < 0)
			return cw_errno();
		for (ssize_t length;
		     r == 0 && left > 0 && (length = getline(&line, &room, file)) > 0;
		     left -= length)
			r = take(context, line, (size_t)length);
	}
	return r;
}

static int remove_entry(const char *path, CW_UNUSED const struct stat *status, CW_UNUSED int type,
			CW_UNUSED struct FTW *place)
{
	return remove(path);
}

int cw_segments_remove(const char *data_dir, struct cw_error *error)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" HISTORY, data_dir);
	if (nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) < 0 && errno != ENOENT)
		return cw_fail(error, cw_errno(), "cannot remove %s: %m", path);
	return 0;
}
