/* One pass of a shield: the CPU masks that it finds, what they were, and what they are to be. */
#pragma once

#include "kernel/affinities.h"
#include "shield/record.h"

enum cw_setting_style {
	CW_MASK_LIST,
	CW_MASK_HEX,
	CW_MASK_WORKQUEUE, /* the same, but it reads without the CPUs of isolated partitions */
	CW_MASK_CPUSET_V2, /* empty means all */
	CW_MASK_CPUSET_V1, /* must lie within its parent's at every moment */
};

#define CW_SETTING_NO_PARENT (-1)

struct cw_shield_setting {
	char *path; /* on the host */
	enum cw_setting_style style;
	struct cw_cpuset original;
	struct cw_cpuset found;
	struct cw_cpuset wanted;
	bool was_narrowed; /* `found` is our own doing */
	bool was_undone;   /* someone has put exclusive CPUs back into it */
	bool is_released;  /* the shield no longer covers it */
};

struct cw_shield_pass {
	const struct cw_shield_site *site;
	struct cw_shield_record record; /* as it was loaded */
	struct cw_cpuset exclusive;
	struct cw_cpuset online;
	struct cw_cpuset all;               /* what an empty cpuset would allow */
	struct cw_shield_setting *settings; /* parents first */
	size_t count;
	size_t room;
	struct cw_affinities affinities;   /* restored when the pass is cleared */
	json_t *(*name)(const char *path); /* what people call a mask */
	struct cw_shield_result result;
};

static inline bool cw_shield_pass_lifts(const struct cw_shield_pass *pass)
{
	return cw_cpuset_is_empty(&pass->exclusive);
}

/* pass.c */
/* Adds a name to a list that may still be NULL. */
void cw_shield_name_fault(json_t **list, json_t *name);
/*
 * Reads a mask. `parent` is the one that it is copied from when it is made. Returns its index, or
 * -errno.
 */
int cw_shield_pass_add(struct cw_shield_pass *pass, const char *path, enum cw_setting_style style,
		       int parent, struct cw_error *error);
/* After the last of those: adds the masks that an earlier pass narrowed, to be put back. */
int cw_shield_pass_release_others(struct cw_shield_pass *pass, enum cw_setting_style style,
				  struct cw_error *error);
/* Puts the masks on record, and then writes them. */
int cw_shield_pass_carry_out(struct cw_shield_pass *pass, struct cw_error *error);
int cw_shield_pass_save(struct cw_shield_pass *pass, struct cw_error *error);
void cw_shield_pass_clear(struct cw_shield_pass *pass);

/* host.c and irq.c */
int cw_shield_host(struct cw_shield_pass *pass, struct cw_error *error);
int cw_shield_irq(struct cw_shield_pass *pass, struct cw_error *error);
