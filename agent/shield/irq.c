#include "shield/irq.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "base/json.h"
#include "base/process.h"
#include "cgroup/cgroup.h"

/* An interrupt's number, and then the names of its handlers, with commas between them. */
struct irq_names {
	char text[256];
};

static struct irq_names names_of(const struct cw_shield_site *site, long number)
{
	struct irq_names names;
	char path[64];
	int length = snprintf(names.text, sizeof(names.text), "%ld,", number);

	snprintf(path, sizeof(path), "/sys/kernel/irq/%ld/actions", number);
	(void)cw_cgroup_read_text_at(AT_FDCWD, CW_SITE_PATH(site, path), names.text + length,
				     sizeof(names.text) - (size_t)length);
	names.text[strcspn(names.text, "\n")] = '\0';
	return names;
}

json_t *cw_irq_name_setting(const struct cw_shield_site *site, const char *path)
{
	const char *rest = cw_text_after(path, CW_IRQ_DIR "/") ?: "";
	struct irq_names names;
	struct cw_error text;
	char *end;
	long number = strtol(rest, &end, 10);

	if (end == rest)
		return cw_json_from_text(path);
	names = names_of(site, number);
	rest = strchr(names.text, ',') + 1;
	cw_error_format(&text, "interrupt %ld (%s)", number, *rest ? rest : "unused");
	return cw_json_from_text(text.message);
}

static bool matches(const char *patterns, const char *name)
{
	CW_AUTO_FREE char *copy = strdup(patterns);

	for (char *rest = copy, *pattern; (pattern = strsep(&rest, ", "));)
		if (*pattern && fnmatch(pattern, name, 0) == 0)
			return true;
	return false;
}

void cw_irq_spare_if_exempt(const struct cw_shield_pass *pass, long number,
			    struct cw_shield_setting *setting)
{
	const struct cw_shield_site *site = pass->site;
	struct irq_names names;

	if (!site->irq_exempt || !cw_cpuset_is_subset(&setting->original.cpus, &site->owned))
		return;
	names = names_of(site, number);
	for (char *rest = names.text, *name; (name = strsep(&rest, ","));) {
		if (!matches(site->irq_exempt, name))
			continue;
		setting->wanted = setting->original;
		setting->was_undone = false;
	}
}

bool cw_irqbalance_is_running(void)
{
	CW_AUTO_CLOSEDIR DIR *proc = opendir("/proc");
	char name[32];

	for (pid_t pid; (pid = cw_process_next(proc));)
		if (strcmp(cw_process_name(pid, name, sizeof(name)), "irqbalance") == 0)
			return true;
	return false;
}
