#include "settings/record.h"

#include <string.h>

#include "base/json.h"
#include "base/store.h"
#include "kube/kubelet_config.h"

/* docs/dev/formats.md describes the format. */
#define FILE_NAME "settings.json"
#define VERSION 1

json_t *cw_settings_record(const struct cw_node_settings *settings, const json_t *gathered)
{
	return json_pack("{si sO sO}", "version", VERSION, "arguments", settings->arguments,
			 "settings", gathered);
}

int cw_settings_from_record(struct cw_node_settings *settings, json_t *record,
			    struct cw_error *error)
{
	const json_t *arguments = cw_json_at(record, "arguments"), *each;
	const json_t *gathered = cw_json_at(record, "settings");
	CW_AUTO_FREE char **argv = calloc(json_array_size(arguments) + 2, sizeof(*argv));
	const struct cw_usage usage = { "agent", "", .examples = "" };
	size_t i;
	int r;

	if (!argv)
		return cw_fail_oom(error);
	if (!json_is_array(arguments) || !json_is_array(gathered))
		return cw_fail(error, -EBADMSG, "the record of the settings is malformed");
	argv[0] = "agent";
	json_array_foreach(arguments, i, each)
		argv[i + 1] = (char *)(json_string_value(each) ?: "");
	r = cw_node_settings_read_flags(settings, usage, (int)i + 1, argv, error);
	settings->record = json_incref(record);
	if (r <= 0)
		return r ?: cw_fail(error, -EBADMSG, "the record of the settings asks for --help");
	cw_setting_flags_recall(settings->flags, gathered);
	return 0;
}

static const char *last_value(char *const *argv, const char *flag)
{
	struct cw_flag_uses uses;

	(void)cw_kubelet_flag_find(argv, flag, false, "", &uses, &(struct cw_error){ "" });
	return uses.count ? uses.values[uses.count - 1] : NULL;
}

bool cw_last_good_is_wanted(char *const *argv)
{
	return strcmp(last_value(argv, CW_ON_BAD_SETTINGS) ?: "", CW_KEEP_LAST_GOOD) == 0;
}

int cw_last_good_read(char *const *argv, json_t **record, struct cw_error *error)
{
	struct cw_node_settings place = {
		.state_dir = last_value(argv, "state-dir") ?: CW_DEFAULT_STATE_DIR,
		.data_dir = last_value(argv, "data-dir"),
	};

	cw_node_settings_find_host_paths(&place);
	return cw_store_read(place.data_dir, FILE_NAME, VERSION, record, error);
}

int cw_last_good_write(const char *data_dir, const json_t *record, struct cw_error *error)
{
	return cw_store_write(data_dir, FILE_NAME, record, error);
}

int cw_last_good_remove(const char *data_dir, struct cw_error *error)
{
	return cw_store_remove(data_dir, FILE_NAME, error);
}

int cw_last_good_supersede(const struct cw_node_settings *settings, struct cw_error *error)
{
	json_auto_t *record = NULL;

	if (cw_store_read(settings->data_dir, FILE_NAME, VERSION, &record, error) < 0 ||
	    json_equal(cw_json_at(record, "arguments"), settings->arguments))
		return 0;
	return cw_last_good_remove(settings->data_dir, error);
}
