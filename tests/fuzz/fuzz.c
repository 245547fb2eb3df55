#include "fuzz.h"

#include <fcntl.h>
#include <ftw.h>
#include <jansson.h>
#include <libgen.h>
#include <limits.h>
#include <sanitizer/common_interface_defs.h>

#include "base/file.h"
#include "base/text.h"

/* In memory, since a checkpoint is synced each time that it is saved. */
static char folder[] = "/dev/shm/cpuwarden-fuzz.XXXXXX";

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int remove_entry(const char *path, CW_UNUSED const struct stat *status, CW_UNUSED int type,
			CW_UNUSED struct FTW *place)
{
	return remove(path);
}

static void remove_folder(void)
{
	(void)nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int LLVMFuzzerInitialize(CW_UNUSED int *argc, CW_UNUSED char ***argv)
{
	json_object_seed(1);
	REQUIRE(mkdtemp(folder) && atexit(remove_folder) == 0);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	CW_AUTO_FREE char *input = calloc(1, size + 1);

	REQUIRE(input);
	memcpy(input, data, size);
	fuzz_one(input, size);
	return 0;
}

void fuzz_fail(const char *file, int line, const char *condition)
{
	struct cw_error failure;

	/* Standard error may be closed, to silence the agent's log. */
	cw_error_format(&failure, "%s:%d: does not hold: %s", file, line, condition);
	__sanitizer_report_error_summary(failure.message);
	remove_folder();
	abort();
}

bool fuzz_refused(int r, const struct cw_error *error)
{
	if (r >= 0)
		return false;
	REQUIRE(r != -ENOMEM);
	REQUIRE(error->message[0]);
	return true;
}

bool fuzz_is_printable(const char *text)
{
	size_t size = strlen(text) + 1;
	CW_AUTO_FREE char *escaped = malloc(size);

	REQUIRE(escaped);
	return strcmp(cw_text_escape(escaped, size, text), text) == 0;
}

const char *fuzz_folder(void)
{
	return folder;
}

const char *fuzz_write(const char *name, const char *bytes, size_t size)
{
	static char path[PATH_MAX];
	char parent[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	(void)cw_text_copy(parent, sizeof(parent), path);
	REQUIRE(cw_file_make_directories(dirname(parent), 0700) == 0);
	REQUIRE(cw_file_replace(AT_FDCWD, path, bytes, size) == 0);
	return path;
}
