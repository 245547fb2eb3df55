#include "base/store.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"

#define SIZE_LIMIT (16 * 1024 * 1024)

char *cw_store_encode(const json_t *object)
{
	return json_dumps(object, JSON_INDENT(1));
}

int cw_store_decode(const char *text, size_t size, int version, json_t **object,
		    struct cw_error *error)
{
	json_auto_t *found = NULL;
	json_error_t syntax = { 0 };
	int r = cw_json_parse(text, size, 0, &found, &syntax);
	json_int_t found_version = json_integer_value(cw_json_at(found, "version"));

	if (r == -ENOMEM)
		return cw_fail_oom(error);
	if (r < 0)
		return cw_fail(error, r, "line %d: %s", syntax.line, syntax.text);
	if (found_version < 1)
		return cw_fail(error, -EBADMSG, "it has no version");
	if (found_version != version)
		return cw_fail(error, -EPROTONOSUPPORT,
			       "it has version %lld, and this release reads %d", found_version,
			       version);
	*object = CW_TAKE_PTR(found);
	return 0;
}

int cw_store_read_at(int dir_fd, const char *name, int version, json_t **object, char **text,
		     struct cw_error *error)
{
	CW_AUTO_FREE char *content = NULL;
	size_t size;
	int r = cw_file_read(dir_fd, name, SIZE_LIMIT, &content, &size);

	if (r < 0)
		return cw_fail(error, r == -EFBIG ? -EBADMSG : r, "%s", strerror(-r));
	r = cw_store_decode(content, size, version, object, error);
	if (r == 0 && text)
		*text = CW_TAKE_PTR(content);
	return r;
}

int cw_store_write_at(int dir_fd, const char *name, const char *text)
{
	return text ? cw_file_replace(dir_fd, name, text, strlen(text)) : -ENOMEM;
}

int cw_store_read(const char *directory, const char *name, int version, json_t **object,
		  struct cw_error *error)
{
	char path[PATH_MAX];
	int r;

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	r = cw_store_read_at(AT_FDCWD, path, version, object, NULL, error);
	if (r < 0)
		return cw_fail(error, r, "cannot %s %s: %s",
			       r == -EBADMSG || r == -EPROTONOSUPPORT ? "use" : "read", path,
			       error->message);
	return 0;
}

int cw_store_write(const char *directory, const char *name, const json_t *object,
		   struct cw_error *error)
{
	CW_AUTO_FREE char *text = cw_store_encode(object);
	int r = text ? cw_file_make_directories(directory, 0755) : -ENOMEM;
	CW_AUTO_CLOSE int fd =
		r < 0 ? r : cw_file_open(AT_FDCWD, directory, O_RDONLY | O_DIRECTORY);

	r = fd < 0 ? fd : cw_store_write_at(fd, name, text);
	/* Sync the directory too, so that the rename survives a loss of power. */
	if (r == 0 && fsync(fd) < 0)
		r = cw_errno();
	if (r < 0)
		return cw_fail(error, r, "cannot save %s/%s: %s", directory, name, strerror(-r));
	return 0;
}

int cw_store_remove(const char *directory, const char *name, struct cw_error *error)
{
	CW_AUTO_CLOSE int fd = cw_file_open(AT_FDCWD, directory, O_PATH);

	/* On a read-only file system, unlinkat() gives EROFS even for a missing file. */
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
