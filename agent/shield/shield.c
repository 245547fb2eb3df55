#include "shield/shield.h"

#include <fcntl.h>
#include <string.h>

#include "cgroup/cgroup.h"
#include "kernel/isolation.h"
#include "shield/host.h"
#include "shield/kernel_threads.h"
#include "shield/table.h"

static int read_machine(struct cw_shield_pass *pass, struct cw_error *error)
{
	const struct cw_hierarchy *hierarchy = pass->site->hierarchy;
	int r = cw_cgroup_read_cpus_at(AT_FDCWD, CW_SITE_PATH(pass->site, CW_ONLINE_FILE),
				       &pass->online);

	if (r < 0)
		return cw_fail(error, r, "cannot read " CW_ONLINE_FILE ": %s", strerror(-r));
	pass->isolated = pass->site->root ? (struct cw_cpuset){ 0 } : cw_kernel_isolated_cpus();
	r = cw_cgroup_read_all_cpus(hierarchy, &pass->all);
	if (r < 0)
		return cw_fail(error, r, "cannot read %s of cgroup /: %s",
			       cw_cgroup_effective_file(hierarchy), strerror(-r));
	return 0;
}

static int run(struct cw_shield_pass *pass,
	       int (*apply)(struct cw_shield_pass *, struct cw_error *), struct cw_error *error)
{
	int r = cw_shield_record_load(&pass->record, error);

	if (r < 0 || (cw_shield_pass_lifts(pass) && !pass->record.content))
		return r;
	/* Only masks depend on which CPUs there are. */
	r = pass->values ? 0 : read_machine(pass, error);
	if (r == 0)
		r = apply(pass, error);
	if (r == 0 && cw_shield_pass_lifts(pass))
		cw_shield_record_remove(&pass->record);
	return r;
}

int cw_shield_apply(const struct cw_shield_site *site, enum cw_shield shield,
		    const struct cw_cpuset *exclusive, struct cw_shield_result *result,
		    struct cw_error *error)
{
	CW_AUTO(cw_shield_pass_clear)
	struct cw_shield_pass pass = {
		.site = site,
		.record = { .site = site, .name = cw_shield_name(shield) },
		.exclusive = *exclusive,
	};
	int r = run(&pass, shield == CW_SHIELD_HOST ? cw_shield_host : cw_shield_table_apply,
		    error);

	*result = pass.result;
	return r;
}

static int run_on_kernel(const struct cw_shield_site *site, const struct cw_cpuset *exclusive,
			 int (*apply)(struct cw_shield_pass *, struct cw_error *),
			 struct cw_error *error)
{
	CW_AUTO(cw_shield_pass_clear)
	struct cw_shield_pass pass = {
		.site = site,
		.record = { .site = site, .name = "threads" },
		.exclusive = *exclusive,
	};
	int r = run(&pass, apply, error);

	cw_shield_faults_clear(&pass.result.names);
	return r;
}

int cw_shield_apply_to_kernel(const struct cw_shield_site *site, const struct cw_cpuset *exclusive,
			      struct cw_error *error)
{
	return run_on_kernel(site, exclusive, cw_shield_kernel_threads, error);
}

int cw_cpu_setting_apply(const struct cw_shield_site *site, enum cw_cpu_setting setting,
			 const struct cw_cpu_plan *plan, struct cw_error *error)
{
	CW_AUTO(cw_shield_pass_clear)
	struct cw_shield_pass pass = {
		.site = site,
		.record = { .site = site, .name = cw_cpu_setting_info(setting).record },
		.values = plan->values[setting],
	};
	int r;

	for (int cpu = 0; cpu < CW_MAX_CPUS; cpu++)
		if (pass.values[cpu])
			cw_cpuset_add(&pass.exclusive, cpu);
	r = run(&pass, cw_shield_table_apply, error);
	cw_shield_faults_clear(&pass.result.names);
	if (r < 0)
		return r;
	return pass.result.unmovable ? -EIO : (int)pass.result.changed;
}

int cw_shield_lift_all(const struct cw_shield_site *site, unsigned int *changed,
		       struct cw_error *error)
{
	int r = 0;

	for (enum cw_cpu_setting setting = 0; setting < CW_CPU_SETTINGS; setting++) {
		r = cw_cpu_setting_apply(site, setting, &(struct cw_cpu_plan){ 0 }, error);
		if (r < 0)
			return r;
		*changed += CW_TAKE(r, 0);
	}
	for (enum cw_shield shield = 0; r == 0 && shield < CW_MASK_SHIELDS; shield++) {
		struct cw_shield_result result;

		r = cw_shield_apply(site, shield, &(struct cw_cpuset){ 0 }, &result, error);
		*changed += result.changed;
		cw_shield_faults_clear(&result.names);
	}
	return r
		       ?: run_on_kernel(site, &(struct cw_cpuset){ 0 },
					cw_shield_release_kernel_threads, error);
}
