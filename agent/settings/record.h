/*
 * An agent's flags and settings as one JSON object, which needs none of their files. The last good
 * ones are kept so, and `check` is given a running agent's.
 */
#pragma once

#include "settings/node_settings.h"

/* `gathered` is that of `settings`, or of an update. Returns NULL if they are not UTF-8. */
json_t *cw_settings_record(const struct cw_node_settings *settings, const json_t *gathered);

/* As cw_node_settings_read_flags(), but returns 0 for success. It takes a reference. */
int cw_settings_from_record(struct cw_node_settings *settings, json_t *record,
			    struct cw_error *error);

/* These two take the agent's command line, which need not be valid. */
bool cw_last_good_is_wanted(char *const *argv);
int cw_last_good_read(char *const *argv, json_t **record, struct cw_error *error);

int cw_last_good_write(const char *data_dir, const json_t *record, struct cw_error *error);
int cw_last_good_remove(const char *data_dir, struct cw_error *error);

/* Removes the record if it has other flags than `settings`. */
int cw_last_good_supersede(const struct cw_node_settings *settings, struct cw_error *error);
