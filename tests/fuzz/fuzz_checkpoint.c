#include "fuzz.h"

#include <fcntl.h>
#include <jansson.h>
#include <zlib.h>

#include "daemon/checkpoint.h"

static bool is_same(const struct cw_assignment *a, const struct cw_assignment *b)
{
	return strcmp(a->pod_uid, b->pod_uid) == 0 && strcmp(a->container, b->container) == 0 &&
	       a->kind == b->kind && cw_cpuset_equal(&a->cpus, &b->cpus) &&
	       cw_cpuset_equal(&a->promised, &b->promised);
}

static void check_file(const char *bytes, size_t size)
{
	CW_AUTO(cw_checkpoint_clear) struct cw_checkpoint loaded = { 0 };
	CW_AUTO(cw_checkpoint_clear) struct cw_checkpoint again = { 0 };
	CW_AUTO_CLOSE int dir_fd = open(fuzz_folder(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct cw_error error = { "" };
	int r;

	(void)fuzz_write(CW_CHECKPOINT_FILE, bytes, size);
	r = cw_checkpoint_load(dir_fd, &loaded, &error);
	if (fuzz_refused(r, &error)) {
		REQUIRE(r == -EBADMSG || r == -EPROTONOSUPPORT);
		return;
	}
	REQUIRE(cw_checkpoint_save(dir_fd, &loaded) == 0);
	REQUIRE(cw_checkpoint_load(dir_fd, &again, &error) == 0 && again.count == loaded.count);
	for (size_t i = 0; i < loaded.count; i++)
		REQUIRE(is_same(&loaded.assignments[i], &again.assignments[i]));
}

void fuzz_one(char *input, size_t size)
{
	json_auto_t *file = json_loadb(input, size, 0, NULL);
	CW_AUTO_FREE char *state =
		json_dumps(json_object_get(file, "state"), JSON_COMPACT | JSON_SORT_KEYS);
	CW_AUTO_FREE char *sealed = NULL;

	check_file(input, size);
	if (!state)
		return;

	/* No mutation would get past the checksum, so try it with the right one too. */
	(void)json_object_set_new(file, "checksum",
				  json_integer(crc32_z(0, (const Bytef *)state, strlen(state))));
	sealed = json_dumps(file, 0);
	REQUIRE(sealed);
	check_file(sealed, strlen(sealed));
}
