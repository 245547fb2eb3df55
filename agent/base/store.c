#include "base/store.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"

#define SIZE_LIMIT (16 * 1024 * 1024)

int cw_store_read(const char *directory, const char *name, int version, json_t **object,
		  struct cw_error *error)
{
	CW_AUTO_FREE char *text = NULL;
	json_auto_t *found = NULL;
	json_error_t syntax = { 0 };
	json_int_t found_version;
	char path[PATH_MAX];
	size_t size;
	int r;

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	r = cw_file_read(AT_FDCWD, path, SIZE_LIMIT, &text, &size);
	if (r < 0)
		return cw_fail(error, r, "cannot read %s: %s", path, strerror(-r));
	r = cw_json_parse(text, size, 0, &found, &syntax);
	if (r < 0)
		return cw_fail(error, r, "cannot use %s: line %d: %s", path, syntax.line,
			       syntax.text);
	found_version = json_integer_value(cw_json_at(found, "version"));
	if (found_version != version)
		return cw_fail(error, -EPROTONOSUPPORT,
			       "cannot use %s: it has version %lld, and this release reads %d",
			       path, found_version, version);
	*object = CW_TAKE_PTR(found);
	return 0;
}

int cw_store_write(const char *directory, const char *name, const json_t *object,
		   struct cw_error *error)
{
	CW_AUTO_FREE char *text = json_dumps(object, JSON_INDENT(1));
	int r = text ? cw_file_make_directories(directory, 0755) : -ENOMEM;
	CW_AUTO_CLOSE int fd =
		r < 0 ? r : cw_file_open(AT_FDCWD, directory, O_RDONLY | O_DIRECTORY);

	r = fd < 0 ? fd : cw_file_replace(fd, name, text, strlen(text));
	/* The new name too must outlast a loss of power. */
	if (r == 0 && fsync(fd) < 0)
		r = cw_errno();
	if (r < 0)
		return cw_fail(error, r, "cannot save %s/%s: %s", directory, name, strerror(-r));
	return 0;
}

int cw_store_remove(const char *directory, const char *name, struct cw_error *error)
{
	CW_AUTO_CLOSE int fd = cw_file_open(AT_FDCWD, directory, O_PATH);

	/* A file system that is read-only says so even of a file that it lacks. */
	if (fd >= 0 && faccessat(fd, name, F_OK, 0) == 0 && unlinkat(fd, name, 0) < 0)
		return cw_fail(error, cw_errno(), "cannot remove %s/%s: %m", directory, name);
	return 0;
}

bool cw_store_exists(const char *directory, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	return cw_file_exists(path);
}
