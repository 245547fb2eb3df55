/* What systemd is asked and told about pinned units. */
#include <string.h>

#include "base/clock.h"
#include "source/pin/drop_in.h"
#include "source/pin/internal.h"

/* A reload reads every unit again. This is still short of the watchdog's patience. */
#define TIMEOUT_NS (20 * CW_SECOND)

static int fail_on_bus(struct cw_error *error, int code, const char *action)
{
	return cw_fail(error, code == -ENOENT ? -ENOTCONN : code,
		       "cannot %s systemd over the system's D-Bus: %s", action, strerror(-code));
}

int cw_pins_describe_unit(const struct cw_pins *pins, const struct cw_pin_workload *workload,
			  struct cw_unit *unit, struct cw_error *error)
{
	CW_AUTO(sd_bus_close_unrefp) sd_bus *bus = NULL;
	const char *name = cw_pin_workload_name(workload);
	int r;

	if (!cw_hierarchy_is_v2(pins->config.hierarchy))
		return cw_fail(error, -EOPNOTSUPP,
			       "on cgroup v1 systemd gives a unit no cpuset; boot with "
			       "systemd.unified_cgroup_hierarchy=1, or pin a cgroup/PATH");
	r = cw_system_bus_open(TIMEOUT_NS, &bus);
	if (r < 0)
		return fail_on_bus(error, r, "reach");
	r = cw_unit_describe(bus, name, unit);
	if (r == -ENOENT)
		return cw_fail(error, r,
			       "systemd has no unit %s, or has it masked; see 'systemctl "
			       "list-unit-files'",
			       name);
	return r < 0 ? fail_on_bus(error, r, "ask") : 0;
}

/* An earlier agent may have died between writing the drop-in and the reload. */
static void inquire(struct cw_pin *pin, const struct cw_owner_cpus *cpus)
{
	struct cw_cpuset allowed = cw_owner_cpus_allowed(cpus);
	struct cw_error error;
	struct cw_unit unit;

	if (cw_pins_describe_unit(pin->pins, &pin->spec.workload, &unit, &error) < 0) {
		cw_pin_set_problem(pin, &pin->inquiry, &error);
		return;
	}
	cw_pin_set_problem(pin, &pin->inquiry, NULL);
	pin->is_described = true;
	pin->pins->must_reload_systemd |=
		!cw_cpuset_is_empty(&allowed) && !cw_cpuset_equal(&unit.cpus.allowed, &allowed);
	if (CW_TAKE(pin->delegates, unit.delegates) != unit.delegates)
		cw_pin_detach(pin);
	cw_pin_move(pin, unit.cgroup);
}

static int reload(struct cw_pins *pins, struct cw_error *error)
{
	CW_AUTO(sd_bus_close_unrefp) sd_bus *bus = NULL;
	CW_AUTO(cw_affinities_restore) struct cw_affinities affinities = { 0 };
	int r = cw_system_bus_open(TIMEOUT_NS, &bus);

	/* systemd gives the controller to a unit's siblings with it, and takes it away again. */
	cw_affinities_save(&affinities, pins->config.hierarchy, pins->config.trees);
	if (r == 0)
		r = cw_units_reload(bus);
	if (r < 0)
		return fail_on_bus(error, r, "reload");
	pins->must_reload_systemd = false;
	return 0;
}

int cw_pins_tell_systemd(struct cw_pins *pins, struct cw_error *error)
{
	int failure = 0, r;

	cw_pins_foreach(pin, pins) {
		struct cw_owner_cpus cpus = { 0 };

		if (pin->spec.workload.kind != CW_PIN_UNIT)
			continue;
		if (!pin->is_leaving)
			cpus = cw_pin_owner_cpus(pin);
		if (!pin->is_leaving && !pin->is_described)
			inquire(pin, &cpus);
		r = cw_drop_in_set(cw_pin_workload_name(&pin->spec.workload), &cpus, error);
		pins->must_reload_systemd |= r > 0;
		failure = r < 0 ? r : failure;
	}
	r = pins->must_reload_systemd ? reload(pins, error) : 0;
	return r < 0 ? r : failure;
}
