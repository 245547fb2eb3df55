#include <fcntl.h>
#include <string.h>

#include "base/json.h"
#include "cgroup/cgroup.h"
#include "shield/pass.h"

static int (*const shields[CW_MASK_SHIELDS])(struct cw_shield_pass *, struct cw_error *) = {
	[CW_SHIELD_HOST] = cw_shield_host,
	[CW_SHIELD_IRQ] = cw_shield_irq,
};

static int read_machine(struct cw_shield_pass *pass, struct cw_error *error)
{
	const struct cw_hierarchy *hierarchy = pass->site->hierarchy;
	int r = cw_cgroup_read_cpus_at(AT_FDCWD, CW_ONLINE_FILE, &pass->online);

	if (r < 0)
		return cw_fail(error, r, "cannot read " CW_ONLINE_FILE ": %s", strerror(-r));
	r = cw_cgroup_read_all_cpus(hierarchy, &pass->all);
	if (r < 0)
		return cw_fail(error, r, "cannot read %s of cgroup /: %s",
			       cw_cgroup_effective_file(hierarchy), strerror(-r));
	return 0;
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
		.name = cw_json_from_text,
	};
	int r = cw_shield_record_load(&pass.record, error);

	*result = (struct cw_shield_result){ 0 };
	if (r < 0 || (cw_shield_pass_lifts(&pass) && !pass.record.content))
		return r;
	r = read_machine(&pass, error);
	if (r < 0)
		return r;
	r = shields[shield](&pass, error);
	if (r == 0 && cw_shield_pass_lifts(&pass))
		cw_shield_record_remove(&pass.record);
	*result = pass.result;
	return r;
}
