/* What libvirt's files say of a QEMU machine. The agent only reads them. */
#pragma once

#include <sys/types.h>

#include "model/memory.h"

/* The settings that affect a machine's placement. { 0 } means unknown, as for Proxmox. */
struct cw_vm {
	int vcpus;
	int vcpus_per_core;
	int pinned_vcpus;
	struct cw_cpuset vcpu_pins; /* the CPUs of all the pinned vCPUs */
	struct cw_cpuset emulator_pin, iothread_pins;
	struct cw_cpuset cpuset; /* the CPUs that the whole machine is limited to, or none */
	struct cw_memory memory;
	bool binds_memory;
};

struct cw_domain {
	struct cw_vm vm;
	long id; /* these three are 0 unless it runs */
	pid_t pid;
	bool is_starting;
};

/* Whether libvirt has chosen a CPU for every vCPU. */
static inline bool cw_vm_is_pinned(const struct cw_vm *vm)
{
	return vm->pinned_vcpus > 0 && vm->pinned_vcpus >= vm->vcpus;
}

bool cw_vm_equal(const struct cw_vm *a, const struct cw_vm *b);

/*
 * Reads the running machine's status, or else its definition. Returns -ENOENT if libvirt has no
 * machine of that name.
 */
int cw_domain_read(const char *name, struct cw_domain *domain, struct cw_error *error);
int cw_domain_parse(const char *xml, size_t size, struct cw_domain *domain, struct cw_error *error);

/* The id in the name that libvirt gives a machine's cgroup, or 0. */
long cw_domain_id_of_cgroup(const char *path);
