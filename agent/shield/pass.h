/* One pass of a shield: the settings that it finds, what they were, and what they are to be. */
#pragma once

#include "kernel/affinities.h"
#include "shield/record.h"
#include "shield/setting.h"

#define CW_SETTING_NO_PARENT (-1)

struct cw_shield_pass {
	const struct cw_shield_site *site;
	struct cw_shield_record record; /* as it was loaded */
	struct cw_cpuset exclusive;     /* for a per-CPU setting, the CPUs that have a value */
	const int *values;              /* of a per-CPU setting, by CPU; NULL for a shield */
	struct cw_cpuset online;
	struct cw_cpuset isolated;          /* by the kernel's command line */
	struct cw_cpuset all;               /* what an empty cpuset would allow */
	struct cw_shield_setting *settings; /* parents first */
	size_t count;
	size_t room;
	struct cw_affinities affinities; /* restored when the pass is cleared */
	/* What people call a setting. NULL leaves it at the path. */
	json_t *(*name)(const struct cw_shield_site *site, const char *path);
	struct cw_shield_result result;
};

static inline bool cw_shield_pass_lifts(const struct cw_shield_pass *pass)
{
	return cw_cpuset_is_empty(&pass->exclusive);
}

/* Adds a name to a list that may still be NULL. */
void cw_shield_name_fault(json_t **list, json_t *name);
/* Counts and names a setting as unmovable. The first one's `cause` becomes the error. */
void cw_shield_pass_count_fault(struct cw_shield_pass *pass, const char *path,
				const struct cw_error *cause, struct cw_error *error);
/*
 * Reads a setting and adds it to the pass. By default a mask is to lose the exclusive CPUs, and a
 * text is to get its original value. `parent` is the index of the mask that the kernel copies it
 * from on creation. Returns the new index, or -errno.
 */
int cw_shield_pass_add(struct cw_shield_pass *pass, const char *path, enum cw_setting_style style,
		       int parent, struct cw_error *error);
/*
 * Call after the last cw_shield_pass_add(): adds the settings that an earlier pass changed and this
 * one no longer covers, so that they are restored.
 */
int cw_shield_pass_release_others(struct cw_shield_pass *pass, enum cw_setting_style style,
				  struct cw_error *error);
/* Puts the settings on record, and then writes them. */
int cw_shield_pass_carry_out(struct cw_shield_pass *pass, struct cw_error *error);
int cw_shield_pass_save(struct cw_shield_pass *pass, struct cw_error *error);
void cw_shield_pass_clear(struct cw_shield_pass *pass);
