#include "support/scratch.h"

#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>

#include "base/cleanup.h"
#include "base/file.h"

static char *folder;
static int home_fd = -1;

int scratch_enter(CW_UNUSED void **state)
{
	home_fd = open(".", O_PATH | O_CLOEXEC);
	if (asprintf(&folder, "%s/cpuwarden-test.XXXXXX", getenv("TMPDIR") ?: "/tmp") < 0)
		return -1;
	return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, CW_UNUSED const struct stat *status, CW_UNUSED int type,
			CW_UNUSED struct FTW *place)
{
	return remove(path);
}

int scratch_leave(CW_UNUSED void **state)
{
	int r = fchdir(home_fd) ?: nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);

	cw_close(&home_fd);
	cw_free(&folder);
	return r;
}

void scratch_write(const char *path, const char *content)
{
	CW_AUTO_FREE char *copy = strdup(path);

	assert_int_equal(cw_file_make_directories(dirname(copy), 0700), 0);
	assert_int_equal(cw_file_replace(AT_FDCWD, path, content, strlen(content)), 0);
}

void assert_mentions(const char *text, const char *part)
{
	if (!strstr(text, part))
		fail_msg("\"%s\" does not mention \"%s\"", text, part);
}
