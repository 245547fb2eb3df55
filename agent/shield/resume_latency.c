/* Limits how deeply owners' CPUs sleep. The record has each file's text, as a shield's has masks.
 */
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/host.h"
#include "base/json.h"
#include "cgroup/cgroup.h"
#include "model/tuning.h"
#include "shield/record.h"

#define FILE_FORMAT "/sys/devices/system/cpu/cpu%d/power/pm_qos_resume_latency_us"
#define PATH_SIZE (sizeof(FILE_FORMAT) + 16)
#define TEXT_SIZE 16

static const char *file_of(int cpu, char path[PATH_SIZE])
{
	snprintf(path, PATH_SIZE, FILE_FORMAT, cpu);
	return path;
}

bool cw_resume_latency_is_supported(void)
{
	return cw_file_exists(CW_HOST_PATH(file_of(0, (char[PATH_SIZE]){ "" })));
}

/* In this file 0 means no limit, and "n/a" that no latency is tolerated. */
static const char *text_of(int c_states, char text[TEXT_SIZE])
{
	if (c_states == CW_TUNING_DISABLE)
		return "n/a";
	snprintf(text, TEXT_SIZE, "%d", c_states == CW_TUNING_ENABLE ? 0 : c_states);
	return text;
}

/* Adds the CPU to `files`, unless it is as it should be and nothing of ours is left there. */
static int plan(const json_t *recorded, int cpu, int c_states, json_t *files,
		struct cw_error *error)
{
	char path[PATH_SIZE], found[TEXT_SIZE], wanted[TEXT_SIZE];
	const json_t *entry = cw_json_at(recorded, file_of(cpu, path));
	const char *original = found;
	int r;

	if (!entry && !c_states)
		return 0;
	r = cw_cgroup_read_text_at(AT_FDCWD, CW_HOST_PATH(path), found, sizeof(found));
	/* A CPU that has been removed takes the file with it. */
	if (r < 0)
		return r == -ENOENT ? 0
				    : cw_fail(error, r, "cannot read %s: %s", path, strerror(-r));
	found[strcspn(found, "\n")] = '\0';
	/* What someone else has written since is what they want back. */
	if (strcmp(found, cw_json_text(entry, "wanted")) == 0 ||
	    strcmp(found, cw_json_text(entry, "found")) == 0)
		original = cw_json_text(entry, "original");
	if (!c_states && strcmp(found, original) == 0)
		return 0;
	r = json_object_set_new(files, path,
				json_pack("{ss ss ss}", "original", original, "found", found,
					  "wanted",
					  c_states ? text_of(c_states, wanted) : original));
	return r < 0 ? cw_fail_oom(error) : 0;
}

static int write_files(json_t *files, struct cw_error *error)
{
	int written = 0, result = 0;
	const json_t *entry;
	const char *path;

	json_object_foreach(files, path, entry) {
		int r;

		if (json_equal(cw_json_at(entry, "found"), cw_json_at(entry, "wanted")))
			continue;
		r = cw_file_write(AT_FDCWD, CW_HOST_PATH(path), cw_json_text(entry, "wanted"));
		if (r < 0)
			result = cw_fail(error, r, "cannot write %s: %s", path, strerror(-r));
		written++;
	}
	return result ?: written;
}

static void record_clear(struct cw_shield_record *record)
{
	json_decref(record->content);
}

int cw_resume_latency_apply(const struct cw_shield_site *site, const int c_states[CW_MAX_CPUS],
			    struct cw_error *error)
{
	CW_AUTO(record_clear) struct cw_shield_record record = { site, .name = "latency" };
	json_auto_t *files = json_object();
	int r = cw_shield_record_load(&record, error);
	bool lifts = true;

	for (int cpu = 0; cpu < CW_MAX_CPUS; cpu++)
		lifts &= !c_states[cpu];
	if (r < 0 || (lifts && !record.content))
		return r;
	for (int cpu = 0; r == 0 && cpu < CW_MAX_CPUS; cpu++)
		r = plan(cw_json_at(record.content, "masks"), cpu, c_states[cpu], files, error);
	/* Putting back needs no record, and must work on a full file system. */
	if (r == 0 && !lifts)
		r = cw_shield_record_save(&record, files, error);
	if (r == 0)
		r = write_files(files, error);
	if (r >= 0 && lifts)
		cw_shield_record_remove(&record);
	return r;
}
