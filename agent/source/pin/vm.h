/* What a pin does differently for a virtual machine, whether of libvirt's or of Proxmox's. */
#pragma once

#include "source/pin/state.h"

/* Whether it is the scope of one of Proxmox's machines, which is named by a number. */
bool cw_is_proxmox_scope(const char *name);

/* Whether the workload is a virtual machine, as far as its name tells. */
bool cw_pin_names_vm(const struct cw_pin_workload *workload);

/* Notes what libvirt says. A machine with a vcpupin for each vCPU asks for exactly those CPUs. */
void cw_pin_terms_take_vm(struct cw_pin_terms *terms, const struct cw_vm *vm);

/* For a virtual machine, adds the built-in thread rules after the operator's own. */
void cw_pin_describe_vm(const struct cw_pin_terms *terms, struct cw_container_info *info);
