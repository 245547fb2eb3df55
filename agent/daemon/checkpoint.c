/* docs/dev/formats.md describes the format. */
#include "daemon/checkpoint.h"

#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#include "base/file.h"
#include "base/json.h"
#include "base/lock.h"
#include "base/store.h"

#define VERSION 1
#define REJECTED_FILE CW_CHECKPOINT_FILE ".rejected"

int cw_state_dir_lock(const char *path, struct cw_error *error)
{
	CW_AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int r;

	if (fd < 0)
		return cw_fail(error, cw_errno(), "cannot open %s: %m; choose another --state-dir",
			       path);
	r = cw_lock_directory(fd);
	if (r == -EBUSY)
		return cw_fail(error, r,
			       "another agent is running on the state in %s; stop it first", path);
	if (r < 0)
		return cw_fail(error, r, "cannot lock %s: %s", path, strerror(-r));
	return CW_TAKE_FD(fd);
}

void cw_state_dir_remove(int dir_fd, const char *path)
{
	static const char *const files[] = { CW_CHECKPOINT_FILE, CW_CHECKPOINT_FILE ".new",
					     REJECTED_FILE, CW_PAUSE_FILE,
					     CW_ANNOTATION_PAUSE_FILE };

	for (size_t i = 0; i < CW_ARRAY_SIZE(files); i++)
		(void)unlinkat(dir_fd, files[i], 0);
	(void)rmdir(path);
}

/* Over the content and not its layout, so that a file that passed through jq still verifies. */
static json_int_t checksum(const json_t *state)
{
	CW_AUTO_FREE char *text = json_dumps(state, JSON_COMPACT | JSON_SORT_KEYS);

	return text ? (json_int_t)crc32_z(0, (const Bytef *)text, strlen(text)) : -1;
}

static json_t *encode(const struct cw_checkpoint *checkpoint)
{
	json_auto_t *list = json_array();

	for (size_t i = 0; i < checkpoint->count; i++) {
		const struct cw_assignment *each = &checkpoint->assignments[i];
		json_t *entry =
			json_pack("{ss ss ss so so so*}", "pod_uid", each->pod_uid, "container",
				  each->container, "kind", cw_container_kind_name(each->kind),
				  "cpus", cw_json_from_cpuset(&each->cpus), "promised",
				  cw_json_from_cpuset(&each->promised), "idles_siblings",
				  each->idles_siblings ? json_true() : NULL);

		if (json_array_append_new(list, entry) < 0)
			return NULL;
	}
	return json_pack("{sO}", "assignments", list);
}

int cw_checkpoint_save(int dir_fd, const struct cw_checkpoint *checkpoint)
{
	json_auto_t *state = encode(checkpoint);
	json_auto_t *file = json_pack("{si sI sO}", "version", VERSION, "checksum", checksum(state),
				      "state", state);
	CW_AUTO_FREE char *text = cw_store_encode(file);
	int r = cw_store_write_at(dir_fd, CW_CHECKPOINT_FILE, text);

	/*
	 * On a full disk, remove the old file. The next agent would trust it over what is running,
	 * and the freed space may be enough for the new file.
	 */
	if ((r == -ENOSPC || r == -EDQUOT) && unlinkat(dir_fd, CW_CHECKPOINT_FILE, 0) == 0)
		r = cw_store_write_at(dir_fd, CW_CHECKPOINT_FILE, text);
	return r;
}

static bool decode_assignment(const json_t *entry, struct cw_assignment *assignment)
{
	assignment->idles_siblings = json_is_true(cw_json_at(entry, "idles_siblings"));
	return cw_container_kind_parse(cw_json_text(entry, "kind"), &assignment->kind) &&
	       cw_text_copy(assignment->pod_uid, CW_NAME_SIZE, cw_json_text(entry, "pod_uid")) &&
	       cw_text_copy(assignment->container, CW_NAME_SIZE,
			    cw_json_text(entry, "container")) &&
	       cw_json_to_cpuset(cw_json_at(entry, "cpus"), &assignment->cpus) == 0 &&
	       cw_json_to_cpuset(cw_json_at(entry, "promised"), &assignment->promised) == 0;
}

static int decode(const json_t *state, struct cw_checkpoint *checkpoint, struct cw_error *error)
{
	const json_t *list = cw_json_at(state, "assignments");
	size_t count = json_array_size(list);
	CW_AUTO_FREE struct cw_assignment *assignments = calloc(count + 1, sizeof(*assignments));

	if (!assignments)
		return cw_fail_oom(error);
	for (size_t i = 0; i < count; i++)
		if (!decode_assignment(json_array_get(list, i), &assignments[i]))
			return cw_fail(error, -EBADMSG, "assignment %zu is malformed", i + 1);
	*checkpoint = (struct cw_checkpoint){ CW_TAKE_PTR(assignments), count };
	return 0;
}

int cw_checkpoint_load(int dir_fd, struct cw_checkpoint *checkpoint, struct cw_error *error)
{
	json_auto_t *file = NULL;
	int r = cw_store_read_at(dir_fd, CW_CHECKPOINT_FILE, VERSION, &file, NULL, error);

	if (r == -EPROTONOSUPPORT)
		return cw_fail(
			error, r,
			"a newer release wrote it (%s); run that release, or remove the file",
			error->message);
	if (r < 0)
		return r;
	if (!json_is_object(cw_json_at(file, "state")) ||
	    json_integer_value(cw_json_at(file, "checksum")) != checksum(cw_json_at(file, "state")))
		return cw_fail(error, -EBADMSG, "its checksum does not match");
	return decode(cw_json_at(file, "state"), checkpoint, error);
}

struct cw_cpuset cw_checkpoint_peek(const char *state_dir)
{
	CW_AUTO_CLOSE int fd = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	CW_AUTO(cw_checkpoint_clear) struct cw_checkpoint checkpoint = { 0 };
	struct cw_cpuset owned = { 0 };

	if (fd >= 0)
		(void)cw_checkpoint_load(fd, &checkpoint, &(struct cw_error){ "" });
	for (size_t i = 0; i < checkpoint.count; i++)
		owned = cw_cpuset_or(&owned, &checkpoint.assignments[i].cpus);
	return owned;
}

void cw_checkpoint_clear(struct cw_checkpoint *checkpoint)
{
	free(checkpoint->assignments);
	*checkpoint = (struct cw_checkpoint){ 0 };
}

const char *cw_checkpoint_keep_copy(int dir_fd)
{
	(void)unlinkat(dir_fd, REJECTED_FILE, 0);
	/* A hard link needs no disk space, and the next save replaces only the original name. */
	if (linkat(dir_fd, CW_CHECKPOINT_FILE, dir_fd, REJECTED_FILE, 0) < 0)
		(void)renameat(dir_fd, CW_CHECKPOINT_FILE, dir_fd, REJECTED_FILE);
	return REJECTED_FILE;
}
