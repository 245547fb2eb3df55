#include "source/pin/scope.h"

#include <string.h>

#include "cgroup/mems.h"
#include "source/pin/call.h"
#include "source/pin/restore.h"

static void on_scope_restored(void *context, int result)
{
	struct cw_pin_call *call = context;
	/* Where there has never been a bus, the agent has told systemd nothing either. */
	bool was_never_told =
		result == -ENOTCONN && !cw_bus_has_been_reached(call->pins->config.bus);
	int r;

	if (result < 0 && result != -ENOENT && !was_never_told)
		r = cw_fail(&call->error, result,
			    "cannot put back systemd's AllowedCPUs= for cgroup %.500s: %s",
			    call->pin->terms.cgroup, strerror(-result));
	else
		r = cw_pin_restore_cgroup(call->pin, NULL, &call->error);
	cw_pin_call_finish(call, r);
}

void cw_pin_restore_scope(struct cw_pin_call *call)
{
	const struct cw_pins_config *config = &call->pins->config;
	const char *cgroup = call->pin->terms.cgroup;
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(config->hierarchy, CW_CONTROLLER_CPUSET, cgroup);
	const struct cw_cpuset none = { 0 };
	struct cw_cpuset cpus, nodes = cw_mems_read_binding(fd);

	if (cw_hierarchy_is_v2(config->hierarchy) && cw_systemd_is_unit(cgroup) &&
	    cw_pin_recall_cpus(call->pin, &cpus))
		cw_unit_set(&call->change, config->bus, config->hierarchy, cgroup,
			    &(struct cw_unit_values){
				    &cpus, .mems = cw_cpuset_is_empty(&nodes) ? NULL : &none },
			    on_scope_restored, call);
	else
		on_scope_restored(call, 0);
}
