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
