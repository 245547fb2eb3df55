/* One file of the host's that a shield sets: how it is read, put on record, and written. */
#pragma once

#include <limits.h>

#include "shield/shield.h"

/* A path of the host's, for opening. Lasts to the end of the enclosing block. */
#define CW_SITE_PATH(site, path) cw_shield_site_path(site, (char[PATH_MAX]){ "" }, path)
const char *cw_shield_site_path(const struct cw_shield_site *site, char buffer[PATH_MAX],
				const char *path);

enum cw_setting_style {
	CW_SETTING_TEXT, /* one line; all the other styles are masks of CPUs */
	CW_MASK_LIST,
	CW_MASK_HEX,
	CW_MASK_WORKQUEUE, /* hexadecimal too, but reads omit the CPUs of isolated partitions */
	CW_MASK_CPUSET_V2, /* empty means all */
	CW_MASK_THREAD,    /* an affinity; in place of a path it has a struct cw_thread_key */
	CW_MASK_CPUSET_V1, /* must lie within its parent's at every moment */
};

/* A text is padded with zeros, so two values are equal if their bytes are. */
union cw_setting_value {
	struct cw_cpuset cpus;
	char text[sizeof(struct cw_cpuset)];
};

struct cw_shield_setting {
	char *path; /* on the host */
	enum cw_setting_style style;
	union cw_setting_value original;
	union cw_setting_value found;
	union cw_setting_value wanted;
	bool was_undone;  /* someone has put exclusive CPUs back into it */
	bool is_released; /* the shield no longer covers it */
};

bool cw_setting_values_equal(const union cw_setting_value *a, const union cw_setting_value *b);

static inline bool cw_setting_is_to_change(const struct cw_shield_setting *setting)
{
	return !cw_setting_values_equal(&setting->found, &setting->wanted);
}

void cw_setting_want_text(struct cw_shield_setting *setting, const char *format, ...)
	CW_PRINTF(2, 3);

/* Sets `found`. These two return 0 or -errno. */
int cw_setting_read(const struct cw_shield_site *site, const char *path,
		    struct cw_shield_setting *setting);
/* Writes `wanted`. `all` is what an empty cpuset would allow. */
int cw_setting_write(const struct cw_shield_site *site, const struct cw_shield_setting *setting,
		     const struct cw_cpuset *all);

/* One of the setting's values as text. It lasts to the end of the enclosing block. */
#define CW_SETTING_VALUE(setting, member)                                                          \
	((setting)->style == CW_SETTING_TEXT ? (setting)->member.text                              \
					     : CW_CPULIST(&(setting)->member.cpus))

/* Its entry in the record, or NULL for want of memory. */
json_t *cw_setting_encode(const struct cw_shield_setting *setting);

/*
 * If the current value is one that the pass which wrote `entry` could have left, sets `original`
 * from `entry` and returns true.
 */
bool cw_setting_recall(struct cw_shield_setting *setting, const json_t *entry,
		       const struct cw_cpuset *online);
