/* A libvirt machine. Each start gives it a new id, and a cgroup that is named after that id. */
#include "source/pin/call.h"
#include "source/pin/container_cgroup.h"
#include "source/pin/kind.h"
#include "source/pin/scope.h"

static void locate(const struct cw_hierarchy *hierarchy, const struct cw_domain *domain,
		   char cgroup[CW_CGROUP_PATH_SIZE])
{
	bool is_found = domain->pid &&
			cw_hierarchy_locate(hierarchy, domain->pid, domain->pid, cgroup) == 0;

	while (is_found && cw_domain_id_of_cgroup(cgroup) != domain->id)
		is_found = cw_cgroup_path_ascend(cgroup);
	if (!is_found)
		*cgroup = '\0';
}

/* Like taskset, libvirt fails to start a machine whose chosen CPUs are not available. */
static struct cw_command choice_of(const struct cw_vm *vm)
{
	if (vm->pinned_vcpus)
		return (struct cw_command){ .launcher = "a vcpupin",
					    .cpus = vm->vcpu_pins,
					    .needs_all_cpus = true };
	return (struct cw_command){ .launcher = cw_cpuset_is_empty(&vm->cpuset) ? NULL
										: "with a cpuset",
				    .cpus = vm->cpuset };
}

static void find(struct cw_pin_call *call)
{
	struct cw_pin_findings *found = &call->found;
	struct cw_domain domain;
	int r = cw_domain_read(cw_pin_workload_name(&found->workload), &domain, &call->error);

	if (r == 0) {
		found->is_vm = true;
		found->vm = domain.vm;
		found->own_cpus.command = choice_of(&domain.vm);
		locate(call->pins->config.hierarchy, &domain, found->cgroup);
	}
	cw_pin_call_finish(call, r == -ENOENT && call->may_be_absent ? 0 : r);
}

/*
 * libvirt writes the machine's status file before it makes the cgroup. The cgroup must be root's,
 * because any user can make one with the same name.
 */
static bool has_cgroup(const struct cw_pin *pin, const char *path)
{
	long id = cw_domain_id_of_cgroup(path);
	struct cw_domain domain;

	return id && cw_container_cgroup_is_roots(pin->pins->config.hierarchy, path) &&
	       cw_domain_read(cw_pin_workload_name(&pin->terms.spec.workload), &domain,
			      &(struct cw_error){ "" }) == 0 &&
	       domain.id == id;
}

const struct cw_pin_kind_ops cw_pin_vms = {
	.find = find,
	.has_cgroup = has_cgroup,
	.has_scope = true,
	.restore = cw_pin_restore_scope,
};
