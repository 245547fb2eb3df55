/* A container of Docker or Podman. Under their systemd driver its cgroup is a scope's. */
#include <string.h>

#include "source/pin/call.h"
#include "source/pin/containers.h"
#include "source/pin/kind.h"
#include "source/pin/pin.h"
#include "source/pin/restore.h"

static bool may_be_new_name(const struct cw_pin_call *call)
{
	const struct cw_pin_workload *workload = &call->found.workload;

	cw_pins_foreach(pin, call->pins)
		if (pin->cgroup_id && pin->terms.origin == CW_PIN_BY_FILE &&
		    pin->terms.spec.workload.kind == workload->kind)
			return !cw_pins_find(call->pins, workload);
	return false;
}

/* One that is only declared may be running, and have chosen CPUs already. */
static void find(struct cw_pin_call *call)
{
	struct cw_containers *containers = call->pins->containers[call->found.workload.kind];

	call->is_optional = call->may_be_absent && !may_be_new_name(call);
	if (call->is_optional && (!json_object_size(containers->cgroups) ||
				  cw_pins_find(call->pins, &call->found.workload)))
		cw_pin_call_finish(call, 0);
	else
		cw_containers_find(containers, call);
}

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

static void restore(struct cw_pin_call *call)
{
	const struct cw_pins_config *config = &call->pins->config;
	const char *cgroup = call->pin->terms.cgroup;
	struct cw_cpuset cpus;

	if (cw_hierarchy_is_v2(config->hierarchy) && cw_systemd_is_unit(cgroup) &&
	    cw_pin_recall_cpus(call->pin, &cpus))
		cw_unit_set(&call->change, config->bus, config->hierarchy, cgroup, &cpus, NULL,
			    on_scope_restored, call);
	else
		on_scope_restored(call, 0);
}

static const struct cw_engine_info docker = {
	.socket = "/run/docker.sock",
	.cure = "start Docker",
	.title = "Docker",
	.pid_file = "/run/docker.pid",
	.socket_unit = "docker.socket",
	.service_unit = "docker.service",
};

static const struct cw_engine_info podman = {
	.socket = "/run/podman/podman.sock",
	.cure = "run: systemctl enable --now podman.socket",
	.pods_path = "/v4.0.0/libpod/pods/json",
};

const struct cw_pin_kind_ops cw_pin_docker = { find, .engine = &docker, .restore = restore };
const struct cw_pin_kind_ops cw_pin_podman = { find, .engine = &podman, .restore = restore };
