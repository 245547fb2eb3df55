#include "cgroup/systemd.h"

struct cw_systemd {
	const struct cw_hierarchy *hierarchy;
	struct event_base *base;
	struct cw_bus *bus;
	int result;
};

static void on_done(void *context, int result)
{
	struct cw_systemd *systemd = context;

	systemd->result = result;
	(void)event_base_loopbreak(systemd->base);
}

static int await(struct cw_systemd *systemd)
{
	systemd->result = -EIO;
	(void)event_base_dispatch(systemd->base);
	return systemd->result;
}

int cw_systemd_connect(const struct cw_hierarchy *hierarchy, uint64_t timeout_ns,
		       struct cw_systemd **result)
{
	CW_AUTO(cw_systemd_close) struct cw_systemd *systemd = calloc(1, sizeof(*systemd));
	struct cw_unit_query query = { 0 };
	int r;

	if (!cw_hierarchy_is_v2(hierarchy))
		return -EOPNOTSUPP;
	if (!systemd || !(systemd->base = event_base_new()) ||
	    !(systemd->bus = cw_bus_new(systemd->base, timeout_ns)))
		return -ENOMEM;
	systemd->hierarchy = hierarchy;
	cw_unit_describe(&query, systemd->bus, "-.slice", CW_UNIT_STATE, on_done, systemd);
	r = await(systemd);
	cw_bus_call_cancel(&query.call);
	if (r == 0)
		*result = CW_TAKE_PTR(systemd);
	return r;
}

void cw_systemd_close(struct cw_systemd **systemd)
{
	if (!*systemd)
		return;
	cw_bus_free(&(*systemd)->bus);
	if ((*systemd)->base)
		event_base_free((*systemd)->base);
	cw_free(systemd);
}

int cw_systemd_set(struct cw_systemd *systemd, const char *cgroup,
		   const struct cw_unit_values *values)
{
	CW_AUTO(cw_unit_change_cancel) struct cw_unit_change change = { 0 };

	cw_unit_set(&change, systemd->bus, systemd->hierarchy, cgroup, values, on_done, systemd);
	return await(systemd);
}
