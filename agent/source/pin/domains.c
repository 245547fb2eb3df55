#include "source/pin/domains.h"

#include "source/pin/change.h"
#include "source/pin/vm.h"

static bool read_domain(const struct cw_pin *pin, struct cw_domain *domain)
{
	const struct cw_pin_workload *workload = &pin->terms.spec.workload;

	return workload->kind == CW_PIN_VM && cw_domain_read(cw_pin_workload_name(workload), domain,
							     &(struct cw_error){ "" }) == 0;
}

void cw_pins_read_domains(struct cw_pins *pins)
{
	struct cw_domain domain;

	cw_pins_foreach(pin, pins)
		if (read_domain(pin, &domain))
			cw_pin_terms_take_vm(&pin->terms, &domain.vm);
}

void cw_pin_follow_domain(struct cw_pin *pin)
{
	struct cw_pin_terms terms = pin->terms;
	struct cw_domain domain;
	bool is_read = read_domain(pin, &domain);

	pin->is_being_started = is_read && domain.is_starting;
	if (!is_read || cw_vm_equal(&domain.vm, &terms.vm) || !pin->pins->is_synced ||
	    !cw_pins_may_write(pin->pins))
		return;
	cw_pin_terms_take_vm(&terms, &domain.vm);
	cw_pin_restate(pin, &terms);
}

/* libvirt cannot start a machine if none of the CPUs in `element` is available to it. */
static int add_choice(struct cw_choices *choices, const struct cw_pin *pin, const char *element,
		      const struct cw_cpuset *cpus)
{
	struct cw_error how;

	if (cw_cpuset_overlaps(cpus, &pin->terms.outcome.cpus.own))
		return 0;
	cw_error_format(&how, "has an %s for CPUs %.200s", element, CW_CPULIST(cpus));
	return cw_choices_add(choices,
			      &(struct cw_choice){ CW_CHOICE_SETTING, *cpus, .is_firm = true,
						   .stops_start = true, .cgroup = "",
						   .who = pin->terms.spec.workload.text,
						   .how = how.message });
}

int cw_pins_add_choices(const struct cw_pins *pins, struct cw_choices *choices)
{
	cw_pins_foreach(pin, pins)
		if (cw_pin_is_in_force(pin) &&
		    (add_choice(choices, pin, "emulatorpin", &pin->terms.vm.emulator_pin) < 0 ||
		     add_choice(choices, pin, "iothreadpin", &pin->terms.vm.iothread_pins) < 0))
			return -ENOMEM;
	return 0;
}
