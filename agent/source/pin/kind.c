#include "source/pin/kind.h"

const struct cw_pin_kind_ops *cw_pin_kind_of(enum cw_pin_kind kind)
{
	static const struct cw_pin_kind_ops *const kinds[CW_PIN_KIND_COUNT] = {
		[CW_PIN_UNIT] = &cw_pin_units,
		[CW_PIN_DOCKER] = &cw_pin_docker,
		[CW_PIN_PODMAN] = &cw_pin_podman,
		[CW_PIN_CGROUP] = &cw_pin_cgroups,
	};

	return kinds[kind];
}
