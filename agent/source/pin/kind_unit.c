/* A unit of systemd, which is told of its CPUs by a drop-in and a reload. */
#include <string.h>

#include "base/clock.h"
#include "base/events.h"
#include "cgroup/cgroup.h"
#include "cgroup/mems.h"
#include "kernel/choices.h"
#include "source/pin/call.h"
#include "source/pin/drop_in.h"
#include "source/pin/kind.h"
#include "source/pin/pin.h"
#include "source/pin/restore.h"
#include "source/pin/scope.h"
#include "source/pin/wrapper.h"

static int fail_on_bus(struct cw_pin_call *call, int code, const char *action)
{
	return cw_fail(&call->error, code, "cannot %s systemd over the system's D-Bus: %s",
		       code == -ENOTCONN ? "reach" : action,
		       cw_bus_strerror(call->pins->config.bus, code));
}

/* systemd applies the drop-ins of "app-.service" to every "app-*.service". */
static bool is_prefix(const struct cw_pin_workload *workload)
{
	return strrchr(workload->text, '.')[-1] == '-';
}

static int check_unit(struct cw_pin_call *call)
{
	if (!cw_hierarchy_is_v2(call->pins->config.hierarchy))
		return cw_fail(&call->error, -EOPNOTSUPP,
			       "on cgroup v1 systemd gives a unit no cpuset; boot with "
			       "systemd.unified_cgroup_hierarchy=1, or pin a cgroup/PATH");
	if (is_prefix(&call->found.workload))
		return cw_fail(&call->error, -EOPNOTSUPP,
			       "to systemd, a name that ends in a dash stands for every unit whose "
			       "name begins so; pin each of them, or their slice");
	return 0;
}

static void describe(struct cw_pin_call *call, cw_unit_callback *done)
{
	cw_unit_describe(&call->query, call->pins->config.bus,
			 cw_pin_workload_name(&call->found.workload), CW_UNIT_ALL, done, call);
}

static int take_description(struct cw_pin_call *call, int result)
{
	const struct cw_unit *unit = &call->query.unit;
	const struct cw_cpuset ours = cw_drop_in_nodes(unit->name);
	struct cw_pin_findings *found = &call->found;

	if (result == -ENOENT)
		return cw_fail(&call->error, result,
			       "systemd has no unit %s, or has it masked; see 'systemctl "
			       "list-unit-files'",
			       cw_pin_workload_name(&found->workload));
	if (result < 0)
		return fail_on_bus(call, result, "ask");
	(void)cw_text_copy(found->cgroup, sizeof(found->cgroup), unit->cgroup);
	found->delegates = unit->delegates;
	found->own_cpus = unit->cpus;
	if (cw_cpuset_equal(&unit->cpus.allowed_nodes, &ours))
		found->own_cpus.allowed_nodes = (struct cw_cpuset){ 0 };
	found->why_elsewhere = (struct cw_error){ "" };
	found->may_leave =
		cw_unit_is_wrapper(call->pins->config.hierarchy, unit, &found->why_elsewhere) ||
		unit->opens_session;
	return cw_pin_workload_make(CW_PIN_UNIT, unit->name, &found->workload, &call->error);
}

static void on_found(void *context, int result)
{
	struct cw_pin_call *call = context;
	int r = take_description(call, result);

	cw_pin_call_finish(call, r == -ENOENT && call->may_be_absent ? 0 : r);
}

static void find(struct cw_pin_call *call)
{
	int r = check_unit(call);

	if (r < 0)
		cw_pin_call_finish(call, r);
	else
		describe(call, on_found);
}

static bool has_cgroup(const struct cw_pin *pin, const char *path)
{
	return strcmp(cw_pin_workload_name(&pin->terms.spec.workload),
		      cw_unit_of_cgroup(path) ?: "") == 0;
}

/* Until the enforcer has moved a running unit's pages, a reload would have systemd move them. */
static bool may_tell_nodes(const struct cw_pin *pin)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(pin->pins->config.hierarchy, CW_CONTROLLER_CPUSET,
						 pin->terms.cgroup);
	const struct cw_cpuset nodes = cw_cpuset_of_word(pin->terms.outcome.cpus.nodes);
	struct cw_cpuset has = cw_drop_in_nodes(cw_pin_workload_name(&pin->terms.spec.workload));

	if (fd < 0 || !cw_cgroup_is_populated(fd) || cw_cpuset_equal(&has, &nodes))
		return true;
	has = cw_mems_read_binding(fd);
	return cw_cpuset_equal(&has, &nodes);
}

static int record(const struct cw_pins *pins, const struct cw_pin_workload *workload,
		  struct cw_error *error)
{
	const struct cw_pin *pin = is_prefix(workload) ? NULL : cw_pins_find(pins, workload);
	struct cw_owner_cpus cpus = pin ? pin->terms.outcome.cpus : (struct cw_owner_cpus){ 0 };

	if (pin && cpus.nodes && !may_tell_nodes(pin))
		cpus.nodes = 0;
	return cw_drop_in_set(cw_pin_workload_name(workload), pins->config.trees->run_base, &cpus,
			      error);
}

static void reload_for(struct cw_pin_call *call);

/*
 * If systemd has other CPUs than the drop-in, reload once. That happens after 'systemctl
 * set-property', or if an agent crashed between writing the drop-in and reloading.
 */
static void on_told(void *context, int result)
{
	struct cw_pin_call *call = context;
	struct cw_pin *pin = call->pin;
	struct cw_cpuset wanted = cw_owner_cpus_allowed(&pin->terms.outcome.cpus);
	const struct cw_cpuset *held = &call->found.own_cpus.allowed;
	int r = check_unit(call) ?: take_description(call, result);
	bool is_known = pin->is_overridden && cw_cpuset_equal(held, &pin->overriding_cpus);
	bool differs = r == 0 && !cw_cpuset_is_empty(&wanted) && !cw_cpuset_equal(held, &wanted);

	/* If the pin's CPUs have changed meanwhile, systemd is about to be told again. */
	differs &= !pin->is_untold;
	if (differs && !is_known && !call->has_reloaded) {
		reload_for(call);
		return;
	}
	pin->is_overridden = differs;
	pin->overriding_cpus = *held;
	if (differs)
		r = cw_fail(
			&call->error, -EEXIST,
			"systemd has AllowedCPUs=%.200s for it, from a drop-in that comes after "
			"ours; see 'systemctl cat'",
			CW_CPULIST(held));
	cw_pin_call_finish(call, r);
}

/* Older kernels forget the affinity that taskset or numactl set, so take it from the unit. */
static void note_own_affinity(struct cw_pin_terms *terms, const struct cw_unit_cpus *own)
{
	struct cw_cpuset launchers = cw_cpuset_is_empty(&own->command.cpus)
					     ? cw_kernel_cpus_of_nodes(&own->command.cpu_nodes)
					     : own->command.cpus;

	terms->chooses_affinity = !cw_cpuset_is_empty(&launchers);
	terms->managers_affinity = terms->chooses_affinity ? launchers : own->affinity;
}

static void on_released(void *context, int result)
{
	struct cw_pin_call *call = context;
	struct cw_pin_terms *terms = &call->pin->terms;
	int r = take_description(call, result);

	if (!*terms->cgroup)
		(void)cw_text_copy(terms->cgroup, sizeof(terms->cgroup), call->found.cgroup);
	note_own_affinity(terms, &call->found.own_cpus);
	if (r == 0 || r == -ENOENT)
		r = cw_pin_restore_cgroup(call->pin, &call->found.own_cpus.allowed, &call->error);
	cw_pin_call_finish(call, r);
}

static void read_back(struct cw_pin_call *call)
{
	describe(call, cw_pin_is_in_force(call->pin) ? on_told : on_released);
}

static void on_reloaded(void *context, int result)
{
	struct cw_pin_reloader *reloader = &((struct cw_pins *)context)->reloader;

	cw_device_filters_put_back(&reloader->filters, result == 0);
	cw_affinities_restore(&reloader->affinities);
	cw_tailq_foreach_safe(call, &reloader->included, link) {
		cw_pin_call_enqueue(call, NULL);
		call->pin->must_reload = result < 0;
		call->has_reloaded = true;
		if (result < 0)
			cw_pin_call_finish(call, fail_on_bus(call, result, "reload"));
		else
			read_back(call);
	}
	event_active(reloader->timer, EV_TIMEOUT, 0);
	/* The reload may have emptied cpusets that the shield had written. */
	if (result == 0)
		cw_pins_announce_cgroups(context);
}

static CW_CALLBACK(reload, context)
{
	struct cw_pins *pins = context;
	struct cw_pin_reloader *reloader = &pins->reloader;

	if (TAILQ_EMPTY(&reloader->waiting) || cw_bus_call_is_pending(&reloader->query.call))
		return;
	cw_tailq_foreach_safe(call, &reloader->waiting, link)
		cw_pin_call_enqueue(call, &reloader->included);
	/*
	 * systemd also turns the cpuset controller on or off for the unit's siblings, which can
	 * reset their affinities.
	 */
	cw_affinities_save(&reloader->affinities, pins->config.hierarchy, pins->config.trees);
	cw_device_filters_remember(&reloader->filters, pins->config.hierarchy);
	cw_units_reload(&reloader->query, pins->config.bus, on_reloaded, pins);
}

static void reload_for(struct cw_pin_call *call)
{
	struct cw_pin_reloader *reloader = &call->pins->reloader;

	reloader->timer = reloader->timer ?: evtimer_new(call->pins->base, reload, call->pins);
	if (!reloader->timer) {
		cw_pin_call_finish(call, cw_fail_oom(&call->error));
		return;
	}
	cw_pin_call_enqueue(call, &reloader->waiting);
	event_active(reloader->timer, EV_TIMEOUT, 0);
}

/* Also used for a pin that is leaving, in which case the drop-in is removed. */
static void tell(struct cw_pin_call *call)
{
	int r = record(call->pins, &call->found.workload, &call->error);

	call->pin->must_reload |= r > 0;
	if (r < 0)
		cw_pin_call_finish(call, r);
	else if (call->pin->must_reload)
		reload_for(call);
	else
		read_back(call);
}

const struct cw_pin_kind_ops cw_pin_units = {
	.find = find,
	.has_cgroup = has_cgroup,
	.record = record,
	.tell = tell,
	.restore = tell,
};

/* Writes no drop-in, and removes any that the scope still has. */
static int record_none(const struct cw_pins *pins, const struct cw_pin_workload *workload,
		       struct cw_error *error)
{
	return cw_drop_in_set(cw_pin_workload_name(workload), pins->config.trees->run_base,
			      &(struct cw_owner_cpus){ 0 }, error);
}

/* A Proxmox machine's emulator uses the shared CPUs, which change too often for a drop-in. */
const struct cw_pin_kind_ops cw_pin_proxmox_scopes = {
	.find = find,
	.has_cgroup = has_cgroup,
	.has_scope = true,
	.record = record_none,
	.restore = cw_pin_restore_scope,
};
