/* A shield's record is kept in the state directory and beside the pinned maps. One is enough. */
#pragma once

#include <jansson.h>

#include "shield/shield.h"

struct cw_shield_record {
	const struct cw_shield_site *site;
	const char *name;
	json_t *content; /* NULL if there is none */
	bool has_both_copies;
};

int cw_shield_record_load(struct cw_shield_record *record, struct cw_error *error);
/* Writes only if that would change something. The loaded content stays as it is. */
int cw_shield_record_save(const struct cw_shield_record *record, json_t *masks,
			  struct cw_error *error);
void cw_shield_record_remove(const struct cw_shield_record *record);
