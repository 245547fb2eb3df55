#include "shield/table.h"

#include <ctype.h>
#include <glob.h>
#include <string.h>

#include "base/file.h"
#include "base/host.h"
#include "cgroup/cgroup.h"
#include "model/tuning.h"
#include "shield/irq.h"

#define CPU_DIR "/sys/devices/system/cpu"
#define RESUME_LATENCY "power/pm_qos_resume_latency_us"

struct row {
	const char *record;      /* the name of a shield or of a per-CPU setting */
	const char *directories; /* a shell pattern */
	const char *file;        /* within each of them */
	enum cw_setting_style style;
	bool is_required;        /* the pass fails without it */
	const char *copied_from; /* an earlier row's file, from which a new file is copied */
	/* Sets the wanted text, or overrides a mask. `number` ends the directory's name. */
	void (*want)(const struct cw_shield_pass *pass, long number,
		     struct cw_shield_setting *setting);
};

/* In this file 0 means no limit, and "n/a" that no latency is tolerated. */
static void want_resume_latency(const struct cw_shield_pass *pass, long cpu,
				struct cw_shield_setting *setting)
{
	int c_states = pass->values[cpu];

	if (c_states == CW_TUNING_DISABLE)
		cw_setting_want_text(setting, "n/a");
	else
		cw_setting_want_text(setting, "%d", c_states == CW_TUNING_ENABLE ? 0 : c_states);
}

static const struct row rows[] = {
	{ "irq", CW_IRQ_DIR, "default_smp_affinity", CW_MASK_HEX, .is_required = true },
	{ "irq", "/sys/devices/virtual/workqueue", "cpumask", .style = CW_MASK_WORKQUEUE },
	{ "irq", CW_IRQ_DIR "/[0-9]*", "smp_affinity_list", CW_MASK_LIST,
	  .copied_from = CW_IRQ_DIR "/default_smp_affinity", .want = cw_irq_spare_if_exempt },
	{ "irq", "/sys/class/net/*/queues/rx-*", "rps_cpus", .style = CW_MASK_HEX },
	{ "latency", CPU_DIR "/cpu[0-9]*", RESUME_LATENCY, CW_SETTING_TEXT,
	  .want = want_resume_latency },
};

bool cw_resume_latency_is_supported(void)
{
	return cw_file_exists(CW_HOST_PATH(CPU_DIR "/cpu0/" RESUME_LATENCY));
}

static long final_number(const char *directory)
{
	const char *digits = directory + strlen(directory);

	while (digits > directory && isdigit((unsigned char)digits[-1]))
		digits--;
	return strtol(digits, NULL, 10);
}

static int index_of(const struct cw_shield_pass *pass, const char *path)
{
	for (size_t i = 0; path && i < pass->count; i++)
		if (strcmp(pass->settings[i].path, path) == 0)
			return (int)i;
	return CW_SETTING_NO_PARENT;
}

static int add_file(struct cw_shield_pass *pass, const struct row *row, const char *directory,
		    struct cw_error *error)
{
	long number = final_number(directory);
	struct cw_error cause;
	char path[PATH_MAX];
	int r;

	if (pass->values && (number >= CW_MAX_CPUS || !pass->values[number]))
		return 0;
	snprintf(path, sizeof(path), "%s/%s", directory, row->file);
	r = cw_shield_pass_add(pass, path, row->style, index_of(pass, row->copied_from), &cause);
	if (r >= 0 && row->want)
		row->want(pass, number, &pass->settings[r]);
	if (r < 0 && (row->is_required || cw_is_shortage(r)))
		return cw_fail(error, r, "%s", cause.message);
	/* An interrupt may be freed, or a CPU removed, at any moment. */
	if (r < 0 && !cw_cgroup_is_gone(r) && !cw_shield_pass_lifts(pass))
		cw_shield_pass_count_fault(pass, path, &cause, error);
	return 0;
}

static int stops_listing(CW_UNUSED const char *directory, int code)
{
	return code != ENOENT && code != ENOTDIR;
}

static int add_row(struct cw_shield_pass *pass, const struct row *row, struct cw_error *error)
{
	CW_AUTO(globfree) glob_t found = { 0 };
	const char *pattern = CW_SITE_PATH(pass->site, row->directories);
	size_t root_length = strlen(pattern) - strlen(row->directories);
	int r = glob(pattern, GLOB_NOMAGIC, stops_listing, &found);

	if (r != 0 && r != GLOB_NOMATCH)
		return cw_fail(error, cw_errno(), "cannot list %s: %m", row->directories);
	r = 0;
	for (size_t i = 0; r == 0 && i < found.gl_pathc; i++)
		r = add_file(pass, row, found.gl_pathv[i] + root_length, error);
	return r;
}

int cw_shield_table_apply(struct cw_shield_pass *pass, struct cw_error *error)
{
	int r = 0;

	pass->name = cw_irq_name_setting;
	for (const struct row *row = rows; r == 0 && row < rows + CW_ARRAY_SIZE(rows); row++)
		if (strcmp(row->record, pass->record.name) == 0)
			r = add_row(pass, row, error);
	/* The rows skipped the CPUs that the plan no longer names, so restore those now. */
	if (r == 0 && pass->values)
		r = cw_shield_pass_release_others(pass, CW_SETTING_TEXT, error);
	return r < 0 ? r : cw_shield_pass_carry_out(pass, error);
}
