/* Lists the masks that say where interrupts and unbound workqueues run. */
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "base/host.h"
#include "base/json.h"
#include "cgroup/cgroup.h"
#include "kernel/process.h"
#include "shield/pass.h"

#define IRQ_DIR "/proc/irq"
#define WORKQUEUE_MASK "/sys/devices/virtual/workqueue/cpumask"

/* An interrupt's number, and then the names of its handlers, with commas between them. */
struct irq_names {
	char text[256];
};

static struct irq_names names_of(long number)
{
	struct irq_names names;
	char path[64];
	int length = snprintf(names.text, sizeof(names.text), "%ld,", number);

	snprintf(path, sizeof(path), "/sys/kernel/irq/%ld/actions", number);
	(void)cw_cgroup_read_text_at(AT_FDCWD, CW_HOST_PATH(path), names.text + length,
				     sizeof(names.text) - (size_t)length);
	names.text[strcspn(names.text, "\n")] = '\0';
	return names;
}

static json_t *name_setting(const char *path)
{
	const char *rest = cw_text_after(path, IRQ_DIR "/") ?: "";
	struct irq_names names;
	struct cw_error text;
	char *end;
	long number = strtol(rest, &end, 10);

	if (end == rest)
		return cw_json_from_text(path);
	names = names_of(number);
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

/* Only while it is pinned there: one that merely may run on owners' CPUs is moved like any other.
 */
static void exempt_if_named(const struct cw_shield_site *site, long number,
			    struct cw_shield_setting *setting)
{
	struct irq_names names;

	if (!site->irq_exempt || !cw_cpuset_is_subset(&setting->original, &site->owned))
		return;
	names = names_of(number);
	for (char *rest = names.text, *name; (name = strsep(&rest, ","));) {
		if (!matches(site->irq_exempt, name))
			continue;
		setting->wanted = setting->original;
		setting->was_undone = false;
	}
}

static int list_masks(struct cw_shield_pass *pass, struct cw_error *error)
{
	CW_AUTO_CLOSEDIR DIR *dir = opendir(CW_HOST_PATH(IRQ_DIR));
	int defaults, r;

	if (!dir)
		return cw_fail(error, cw_errno(), "cannot list " IRQ_DIR ": %m");
	defaults = cw_shield_pass_add(pass, IRQ_DIR "/default_smp_affinity", CW_MASK_HEX,
				      CW_SETTING_NO_PARENT, error);
	if (defaults < 0)
		return defaults;
	r = cw_shield_pass_add(pass, WORKQUEUE_MASK, CW_MASK_WORKQUEUE, CW_SETTING_NO_PARENT,
			       error);

	/* An interrupt may be freed at any moment, so only want of memory is a failure. */
	for (const struct dirent *entry; r != -ENOMEM && (entry = readdir(dir));) {
		char path[sizeof(IRQ_DIR) + NAME_MAX + 32];

		snprintf(path, sizeof(path), IRQ_DIR "/%s/smp_affinity_list", entry->d_name);
		if (entry->d_type != DT_DIR || entry->d_name[0] == '.')
			continue;
		r = cw_shield_pass_add(pass, path, CW_MASK_LIST, defaults, error);
		if (r >= 0)
			exempt_if_named(pass->site, strtol(entry->d_name, NULL, 10),
					&pass->settings[r]);
	}
	return r == -ENOMEM ? r : 0;
}

int cw_shield_irq(struct cw_shield_pass *pass, struct cw_error *error)
{
	int r = list_masks(pass, error);

	pass->name = name_setting;
	return r < 0 ? r : cw_shield_pass_carry_out(pass, error);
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
