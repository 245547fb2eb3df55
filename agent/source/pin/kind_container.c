/* A container of Docker or Podman. Under their systemd driver its cgroup is a scope's. */
#include "source/pin/call.h"
#include "source/pin/containers.h"
#include "source/pin/kind.h"
#include "source/pin/pin.h"
#include "source/pin/scope.h"

static bool may_be_new_name(const struct cw_pin_call *call)
{
	const struct cw_pin_workload *workload = &call->found.workload;

	cw_pins_foreach(pin, call->pins)
		if (pin->cgroup_id && pin->terms.origin == CW_PIN_BY_FILE &&
		    pin->terms.spec.workload.kind == workload->kind)
			return !cw_pins_find(call->pins, workload);
	return false;
}

/* Even a container that need not exist may be running, and may have chosen CPUs already. */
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

const struct cw_pin_kind_ops cw_pin_docker = { find, .engine = &docker, .has_scope = true,
					       .restore = cw_pin_restore_scope };
const struct cw_pin_kind_ops cw_pin_podman = { find, .engine = &podman, .has_scope = true,
					       .restore = cw_pin_restore_scope };
