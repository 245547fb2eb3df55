#include "source/pin/vm.h"

#include <string.h>

/* QEMU names a vCPU's thread "CPU 0/KVM". With software emulation one thread may run them all. */
#define VCPUS "*CPU*/*"

bool cw_is_proxmox_scope(const char *name)
{
	size_t digits = strspn(name, "0123456789");

	return digits && strcmp(name + digits, ".scope") == 0;
}

bool cw_pin_names_vm(const struct cw_pin_workload *workload)
{
	return workload->kind == CW_PIN_VM || (workload->kind == CW_PIN_UNIT &&
					       cw_is_proxmox_scope(cw_pin_workload_name(workload)));
}

void cw_pin_terms_take_vm(struct cw_pin_terms *terms, const struct cw_vm *vm)
{
	terms->vm = *vm;
	terms->memory = vm->memory;
	terms->binds_memory = vm->binds_memory;
	if (!cw_vm_is_pinned(vm))
		return;
	terms->spec.demand.cpuset = vm->vcpu_pins;
	terms->spec.demand.cpu_milli = cw_cpuset_count(&vm->vcpu_pins) * INT64_C(1000);
}

static const char *rules_for(const struct cw_pin_terms *terms)
{
	const struct cw_vm *vm = &terms->vm;

	if (cw_vm_is_pinned(vm))
		return VCPUS "=any; *=mixed";
	/* A vCPU that libvirt has pinned has a cgroup of its own, which keeps it there. */
	if (vm->pinned_vcpus)
		return VCPUS "=rest; *=mixed";
	if (vm->vcpus && terms->spec.demand.cpu_milli > vm->vcpus * INT64_C(1000))
		return VCPUS "=own; *=rest";
	return VCPUS "=own; *=mixed";
}

void cw_pin_describe_vm(const struct cw_pin_terms *terms, struct cw_container_info *info)
{
	struct cw_tuning *tuning = &info->demand.tuning;
	size_t used = strlen(tuning->threads);

	info->is_vm = terms->spec.workload.kind == CW_PIN_VM ||
		      cw_is_proxmox_scope(cw_text_after(terms->cgroup, "/qemu.slice/") ?: "");
	if (!info->is_vm)
		return;
	info->vcpus_per_core = terms->vm.pinned_vcpus ? 0 : terms->vm.vcpus_per_core;
	tuning->values[CW_TUNABLE_THREAD] = CW_TUNING_LIST;
	/* If the operator has a rule for *, parsing stops there and these rules are ignored. */
	snprintf(tuning->threads + used, sizeof(tuning->threads) - used, "%s%s", used ? "; " : "",
		 rules_for(terms));
}
