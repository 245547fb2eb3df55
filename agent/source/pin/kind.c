#include "source/pin/kind.h"

#include "source/pin/vm.h"

const struct cw_pin_kind_ops *cw_pin_kind_of(enum cw_pin_kind kind)
{
	static const struct cw_pin_kind_ops *const kinds[CW_PIN_KIND_COUNT] = {
		[CW_PIN_UNIT] = &cw_pin_units,    [CW_PIN_DOCKER] = &cw_pin_docker,
		[CW_PIN_PODMAN] = &cw_pin_podman, [CW_PIN_CGROUP] = &cw_pin_cgroups,
		[CW_PIN_VM] = &cw_pin_vms,
	};

	return kinds[kind];
}

const struct cw_pin_kind_ops *cw_pin_ops_of(const struct cw_pin_workload *workload)
{
	if (workload->kind == CW_PIN_UNIT && cw_is_proxmox_scope(cw_pin_workload_name(workload)))
		return &cw_pin_proxmox_scopes;
	return cw_pin_kind_of(workload->kind);
}
