/* docs/shields.md describes the format. */
#include "shield/record.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "kernel/pinned_maps.h"

#define VERSION 1
#define SIZE_LIMIT (16 * 1024 * 1024)

/* A pin's name may have no dot. */
struct names {
	char file[32], pin[32];
};

static struct names names_of(const struct cw_shield_record *record)
{
	struct names names;

	snprintf(names.file, sizeof(names.file), "shield-%s.json", record->name);
	snprintf(names.pin, sizeof(names.pin), "shield-%s", record->name);
	return names;
}

int cw_shield_record_load(struct cw_shield_record *record, struct cw_error *error)
{
	const struct names names = names_of(record);
	const char *file = names.file, *pin = names.pin, *text;
	const struct cw_shield_site *site = record->site;
	CW_AUTO_FREE char *in_file = NULL, *pinned = NULL;
	int r = site->state_fd < 0 ? -ENOENT
				   : cw_file_read(site->state_fd, file, SIZE_LIMIT, &in_file, NULL);

	if (r < 0 && r != -ENOENT)
		return cw_fail(error, r, "cannot read %s: %s", file, strerror(-r));
	r = cw_pinned_maps_load_text(site->pin_dir, pin, &pinned);
	if (r < 0 && r != -ENOENT && !in_file)
		return cw_fail(error, r, "cannot read the pinned map %s: %s", pin, strerror(-r));
	text = in_file ?: pinned;
	if (!text)
		return 0;
	record->has_both_copies = in_file && pinned && strcmp(in_file, pinned) == 0;
	if (cw_json_parse(text, strlen(text), 0, &record->content, NULL) == -ENOMEM)
		return cw_fail_oom(error);
	if (json_integer_value(cw_json_at(record->content, "version")) != VERSION)
		return cw_fail(error, -EBADMSG,
			       "%s in the %s directory is damaged, or from a newer release; run "
			       "that release, or put its settings back by hand and remove it",
			       in_file ? file : pin, in_file ? "state" : "pin");
	return 0;
}

int cw_shield_record_save(const struct cw_shield_record *record, json_t *masks,
			  struct cw_error *error)
{
	const struct names names = names_of(record);
	const char *file = names.file, *pin = names.pin;
	json_auto_t *content = json_pack("{si sO}", "version", VERSION, "masks", masks);
	const struct cw_shield_site *site = record->site;
	CW_AUTO_FREE char *text = NULL;
	bool is_pinned;
	int r;

	if (record->has_both_copies && json_equal(content, record->content))
		return 0;
	text = json_dumps(content, JSON_INDENT(1));
	if (!text)
		return cw_fail_oom(error);
	is_pinned = cw_pinned_maps_save_text(site->pin_dir, pin, text, error) == 0;
	r = cw_file_replace(site->state_fd, file, text, strlen(text));
	/* A copy that is out of date must not be left to be believed. */
	if (r == 0 && !is_pinned)
		cw_pinned_maps_drop(site->pin_dir, pin);
	if (r == 0 || (is_pinned && (unlinkat(site->state_fd, file, 0) == 0 || errno == ENOENT)))
		return 0;
	return cw_fail(error, r, "cannot save %s: %s", file, strerror(-r));
}

void cw_shield_record_remove(const struct cw_shield_record *record)
{
	const struct names names = names_of(record);

	cw_pinned_maps_drop(record->site->pin_dir, names.pin);
	(void)unlinkat(record->site->state_fd, names.file, 0);
}
