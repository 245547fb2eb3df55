/* Lists the masks that say where interrupts and unbound workqueues run. */
#include <string.h>

#include "base/host.h"
#include "kernel/process.h"
#include "shield/pass.h"

#define IRQ_DIR "/proc/irq"
#define WORKQUEUE_MASK "/sys/devices/virtual/workqueue/cpumask"

static int list_masks(struct cw_shield_pass *pass, struct cw_error *error)
{
	CW_AUTO_CLOSEDIR DIR *dir = opendir(CW_HOST_PATH(IRQ_DIR));
	int defaults, r;

	if (!dir)
		return cw_fail(error, cw_errno(), "cannot list " IRQ_DIR ": %m");
	defaults = cw_shield_pass_add(pass, IRQ_DIR "/default_smp_affinity", CW_MASK_HEX,
				      CW_MASK_NO_PARENT, error);
	if (defaults < 0)
		return defaults;
	r = cw_shield_pass_add(pass, WORKQUEUE_MASK, CW_MASK_HEX, CW_MASK_NO_PARENT, error);

	/* An interrupt may be freed at any moment, so only want of memory is a failure. */
	for (const struct dirent *entry; r != -ENOMEM && (entry = readdir(dir));) {
		char path[sizeof(IRQ_DIR) + NAME_MAX + 32];

		snprintf(path, sizeof(path), IRQ_DIR "/%s/smp_affinity_list", entry->d_name);
		if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
			r = cw_shield_pass_add(pass, path, CW_MASK_LIST, defaults, error);
	}
	return r == -ENOMEM ? r : 0;
}

int cw_shield_irq(struct cw_shield_pass *pass, struct cw_error *error)
{
	int r = list_masks(pass, error);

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
