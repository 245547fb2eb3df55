/* docs/dev/formats.md describes the format. */
#include "shield/record.h"

#include <fcntl.h>
#include <string.h>

#include "base/store.h"
#include "kernel/pinned_maps.h"

#define VERSION 1

/* The BPF file system allows no dot in a name. */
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

static int refuse(int code, const char *name, const char *directory, struct cw_error *error)
{
	if (code != -EBADMSG && code != -EPROTONOSUPPORT)
		return cw_fail(error, code, "cannot read %s in the %s directory: %s", name,
			       directory, strerror(-code));
	return cw_fail(error, code,
		       "%s in the %s directory is damaged, or from a newer release (%s); run that "
		       "release, or put its settings back by hand and remove it",
		       name, directory, error->message);
}

int cw_shield_record_load(struct cw_shield_record *record, struct cw_error *error)
{
	const struct names names = names_of(record);
	const struct cw_shield_site *site = record->site;
	CW_AUTO_FREE char *in_file = NULL, *pinned = NULL;
	int r = site->state_fd < 0 ? -ENOENT
				   : cw_store_read_at(site->state_fd, names.file, VERSION,
						      &record->content, &in_file, error);

	if (r < 0 && r != -ENOENT)
		return refuse(r, names.file, "state", error);
	r = cw_pinned_maps_load_text(site->pin_dir, names.pin, &pinned);
	record->has_both_copies = in_file && pinned && strcmp(in_file, pinned) == 0;
	if (in_file || r == -ENOENT)
		return 0;
	if (!pinned)
		return cw_fail(error, r, "cannot read the pinned map %s: %s", names.pin,
			       strerror(-r));
	r = cw_store_decode(pinned, strlen(pinned), VERSION, &record->content, error);
	return r < 0 ? refuse(r, names.pin, "pin", error) : 0;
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
	text = cw_store_encode(content);
	if (!text)
		return cw_fail_oom(error);
	is_pinned = cw_pinned_maps_save_text(site->pin_dir, pin, text, error) == 0;
	r = cw_store_write_at(site->state_fd, file, text);
	/* Never leave a stale copy, which a later load would trust. */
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
