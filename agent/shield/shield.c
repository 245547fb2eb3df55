#include <fcntl.h>
#include <string.h>

#include "cgroup/cgroup.h"
#include "shield/pass.h"

static const struct {
	const char *name;
	const char *record_file;
	int (*apply)(struct cw_shield_plan *plan, struct cw_error *error);
} shields[CW_SHIELD_COUNT] = {
	[CW_SHIELD_HOST] = { "host", "shield-host.json", cw_shield_host },
	[CW_SHIELD_IRQ] = { "irq", "shield-irq.json", cw_shield_irq },
};

const char *cw_shield_name(enum cw_shield shield)
{
	return shields[shield].name;
}

/* The root lacks the CPUs of other managers' partitions, which an overlap would invalidate. */
static int read_machine(struct cw_shield_plan *plan, struct cw_error *error)
{
	const struct cw_hierarchy *hierarchy = plan->site->hierarchy;
	CW_AUTO_CLOSE int root_fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, "/");
	struct cw_cpuset possible, offline;
	int r = cw_cgroup_read_cpus_at(root_fd, cw_cgroup_effective_file(hierarchy), &plan->all);

	if (r == 0)
		r = cw_cgroup_read_cpus_at(AT_FDCWD, CW_ONLINE_FILE, &plan->online);
	if (r < 0)
		return cw_fail(error, r, "cannot read the machine's CPUs: %s", strerror(-r));
	if (cw_cgroup_read_cpus_at(AT_FDCWD, "/sys/devices/system/cpu/possible", &possible) < 0)
		return 0;
	offline = cw_cpuset_minus(&possible, &plan->online);
	plan->all = cw_cpuset_or(&plan->all, &offline);
	return 0;
}

int cw_shield_apply(const struct cw_shield_site *site, enum cw_shield shield,
		    const struct cw_cpuset *exclusive, struct cw_shield_result *result,
		    struct cw_error *error)
{
	CW_AUTO(cw_shield_plan_clear)
	struct cw_shield_plan plan = {
		.site = site,
		.record_file = shields[shield].record_file,
		.exclusive = *exclusive,
	};
	int r = cw_shield_plan_load(&plan, error);

	*result = (struct cw_shield_result){ 0 };
	if (r < 0 || (cw_shield_plan_lifts(&plan) && !plan.record))
		return r;
	r = read_machine(&plan, error);
	if (r == 0)
		r = shields[shield].apply(&plan, error);
	if (r == 0 && cw_shield_plan_lifts(&plan))
		(void)unlinkat(site->state_fd, plan.record_file, 0);
	*result = plan.result;
	return r;
}
