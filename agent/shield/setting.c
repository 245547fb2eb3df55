#include "shield/setting.h"

#include <fcntl.h>
#include <stdarg.h>
#include <string.h>

#include "base/cpumask.h"
#include "base/file.h"
#include "base/host.h"
#include "base/json.h"
#include "base/process.h"
#include "cgroup/cgroup.h"

#define REQUESTED_WORKQUEUE_MASK "/sys/devices/virtual/workqueue/cpumask_requested"

const char *cw_shield_site_path(const struct cw_shield_site *site, char buffer[PATH_MAX],
				const char *path)
{
	snprintf(buffer, PATH_MAX, "%s%s", site->root ?: cw_host_root(), path);
	return buffer;
}

bool cw_setting_values_equal(const union cw_setting_value *a, const union cw_setting_value *b)
{
	return memcmp(a->text, b->text, sizeof(a->text)) == 0;
}

void cw_setting_want_text(struct cw_shield_setting *setting, const char *format, ...)
{
	va_list arguments;

	setting->wanted = (union cw_setting_value){ 0 };
	va_start(arguments, format);
	vsnprintf(setting->wanted.text, sizeof(setting->wanted.text), format, arguments);
	va_end(arguments);
}

static bool is_hex(enum cw_setting_style style)
{
	return style == CW_MASK_HEX || style == CW_MASK_WORKQUEUE;
}

static int parse_text(const char *text, union cw_setting_value *value)
{
	size_t length = strcspn(text, "\n");

	if (length >= sizeof(value->text))
		return -EFBIG;
	*value = (union cw_setting_value){ 0 };
	memcpy(value->text, text, length);
	return 0;
}

static int read_affinity(const char *key, struct cw_cpuset *cpus)
{
	pid_t tid = (pid_t)strtol(key, NULL, 10);
	struct cw_thread_key its;

	if (cw_thread_key(tid, &its) < 0 || strcmp(its.text, key) != 0)
		return -ENOENT;
	return cw_thread_get_affinity(tid, cpus);
}

int cw_setting_read(const struct cw_shield_site *site, const char *path,
		    struct cw_shield_setting *setting)
{
	CW_AUTO_FREE char *text = NULL;
	int r;

	if (setting->style == CW_MASK_THREAD)
		return read_affinity(path, &setting->found.cpus);
	if (setting->style == CW_MASK_WORKQUEUE &&
	    cw_file_exists(CW_SITE_PATH(site, REQUESTED_WORKQUEUE_MASK)))
		path = REQUESTED_WORKQUEUE_MASK;
	r = cw_file_read(AT_FDCWD, CW_SITE_PATH(site, path), sizeof(struct cw_cpulist), &text,
			 NULL);
	if (r < 0)
		return r;
	if (setting->style == CW_SETTING_TEXT)
		return parse_text(text, &setting->found);
	return is_hex(setting->style) ? cw_cpumask_parse(text, &setting->found.cpus)
				      : cw_cpuset_parse_possible(text, &setting->found.cpus);
}

static int write_file(const struct cw_shield_site *site, const struct cw_shield_setting *setting,
		      const struct cw_cpuset *all)
{
	CW_AUTO_CLOSE int fd = open(CW_SITE_PATH(site, setting->path), O_WRONLY | O_CLOEXEC);
	const char *text = is_hex(setting->style) ? cw_cpumask_format(&setting->wanted.cpus,
								      &(struct cw_cpulist){ "" })
						  : CW_SETTING_VALUE(setting, wanted);
	char line[sizeof(struct cw_cpulist) + 1];
	int length = snprintf(line, sizeof(line), "%s\n", text);

	if (fd < 0)
		return cw_errno();
	if (!*text && setting->style != CW_SETTING_TEXT)
		return cw_cgroup_clear_cpus(fd, all);
	return write(fd, line, (size_t)length) < 0 ? cw_errno() : 0;
}

int cw_setting_write(const struct cw_shield_site *site, const struct cw_shield_setting *setting,
		     const struct cw_cpuset *all)
{
	int r;

	if (setting->style != CW_MASK_THREAD)
		return write_file(site, setting, all);
	r = cw_thread_set_affinity((pid_t)strtol(setting->path, NULL, 10), &setting->wanted.cpus);
	return r == -ESRCH ? -ENOENT : r;
}

json_t *cw_setting_encode(const struct cw_shield_setting *setting)
{
	return json_pack("{ss ss ss}", "original", CW_SETTING_VALUE(setting, original), "found",
			 CW_SETTING_VALUE(setting, found), "wanted",
			 CW_SETTING_VALUE(setting, wanted));
}

static bool decode(enum cw_setting_style style, const json_t *entry, const char *key,
		   union cw_setting_value *value)
{
	const char *text = json_string_value(cw_json_at(entry, key));

	return text && (style == CW_SETTING_TEXT ? parse_text(text, value)
						 : cw_cpuset_parse(text, &value->cpus)) == 0;
}

/* On v1 a CPU that goes offline leaves every cpuset. */
static bool holds_online(const struct cw_shield_setting *setting, const struct cw_cpuset *cpus,
			 const struct cw_cpuset *online)
{
	struct cw_cpuset left = cw_cpuset_and(&setting->found.cpus, online);
	struct cw_cpuset right = cw_cpuset_and(cpus, online);

	return cw_cpuset_equal(&left, &right);
}

/* The last pass may have been cut short anywhere between what it found and what it wanted. */
static bool is_on_the_way(const struct cw_shield_setting *setting,
			  const union cw_setting_value *from, const union cw_setting_value *to,
			  const struct cw_cpuset *online)
{
	struct cw_cpuset both;

	if (setting->style == CW_SETTING_TEXT)
		return cw_setting_values_equal(&setting->found, to) ||
		       cw_setting_values_equal(&setting->found, from);
	both = cw_cpuset_or(&from->cpus, &to->cpus);
	return holds_online(setting, &to->cpus, online) ||
	       holds_online(setting, &from->cpus, online) || holds_online(setting, &both, online);
}

bool cw_setting_recall(struct cw_shield_setting *setting, const json_t *entry,
		       const struct cw_cpuset *online)
{
	union cw_setting_value found, wanted;

	return decode(setting->style, entry, "found", &found) &&
	       decode(setting->style, entry, "wanted", &wanted) &&
	       is_on_the_way(setting, &found, &wanted, online) &&
	       decode(setting->style, entry, "original", &setting->original);
}
