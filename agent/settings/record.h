/*
 * An agent's flags and settings as one JSON object, which can be used without their files. The last
 * good settings are stored in this form, and `check` gets a running agent's in it.
 */
#pragma once

#include "settings/node_settings.h"

/* `gathered` comes from `settings` or from an update. Returns NULL if any text is not UTF-8. */
json_t *cw_settings_record(const struct cw_node_settings *settings, const json_t *gathered);

/* Like cw_node_settings_read_flags(), but returns 0 for success. Keeps a reference to `record`. */
int cw_settings_from_record(struct cw_node_settings *settings, json_t *record,
			    struct cw_error *error);

/* These two take the agent's command line, which need not be valid. */
bool cw_last_good_is_wanted(char *const *argv);
int cw_last_good_read(char *const *argv, json_t **record, struct cw_error *error);

int cw_last_good_write(const char *data_dir, const json_t *record, struct cw_error *error);
int cw_last_good_remove(const char *data_dir, struct cw_error *error);

/* Removes the record if its flags differ from those in `settings`. */
int cw_last_good_supersede(const struct cw_node_settings *settings, struct cw_error *error);
