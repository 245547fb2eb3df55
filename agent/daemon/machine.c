#include "daemon/machine.h"

#include "base/log.h"
#include "cgroup/mems.h"
#include "cgroup/partition_probe.h"
#include "kernel/affinities.h"
#include "kernel/isolation.h"
#include "kernel/memory.h"

static void read_memory(void *context, const struct cw_container_info *info,
			struct cw_memory_facts *facts)
{
	const struct cw_hierarchy *hierarchy = context;
	CW_AUTO_CLOSE int fd =
		*info->cgroup ? cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, info->cgroup)
			      : -1;
	struct cw_cpuset bound = cw_mems_read_binding(fd);
	char limited[CW_CGROUP_PATH_SIZE];

	cw_kernel_read_room(facts);
	facts->is_bound = !cw_cpuset_is_empty(&bound);
	if (fd >= 0)
		(void)(facts->is_bound ? cw_cgroup_memory_charged : cw_cgroup_memory_used)(
			hierarchy, info->cgroup, &facts->used);
	/* Kubelet gives a pod's cgroup the limits of all its containers, before any is made. */
	(void)cw_text_copy(limited, sizeof(limited), info->cgroup);
	if (*limited && (info->runs_on_host || cw_cgroup_path_ascend(limited)))
		facts->limit = cw_cgroup_memory_limit(hierarchy, limited);
}

struct cw_machine cw_machine_describe(const struct cw_node_settings *settings,
				      struct cw_hierarchy *hierarchy,
				      const struct cw_choices *choices)
{
	return (struct cw_machine){
		.shields_host = cw_node_settings_shield_host(settings),
		.choices = choices,
		.unbalanced = cw_kernel_unbalanced_cpus(),
		.max_thread_priority = settings->max_thread_priority,
		.memory_nodes = cw_kernel_nodes_with_memory(),
		.binds_memory = settings->binds_memory,
		.kubelet_binds_memory = settings->kubelet_style.has_memory_manager,
		.read_memory = read_memory,
		.context = hierarchy,
		.lacks_resume_latency = !cw_resume_latency_is_supported(),
	};
}

static void tell_allocator(struct cw_daemon *daemon)
{
	struct cw_machine machine =
		cw_machine_describe(daemon->settings, &daemon->hierarchy, &daemon->survey.choices);

	if (!cw_daemon_has_partitions(daemon))
		machine.why_no_partitions = daemon->no_partitions.message;
	machine.shields_with_partitions =
		daemon->shields.status.enabled[CW_SHIELD_PARTITION] && !machine.why_no_partitions;
	machine.shields_host = cw_shields_cover_host(&daemon->shields);
	cw_allocator_set_machine(daemon->allocator, &machine);
}

static void probe(struct cw_daemon *daemon)
{
	CW_AUTO(cw_affinities_restore) struct cw_affinities affinities = { 0 };

	if (!cw_role_writes(daemon->settings->role) || CW_TAKE(daemon->has_probed, true))
		return;
	/*
	 * A partition widens affinities as the host shield does. The enforcer's thread makes
	 * partitions, and cannot save the affinities, so do it here.
	 */
	cw_affinities_save(&affinities, &daemon->hierarchy, &daemon->settings->trees);
	daemon->no_partitions = (struct cw_error){ "" };
	(void)cw_partition_probe(&daemon->hierarchy, &daemon->no_partitions);
	tell_allocator(daemon);
}

void cw_daemon_choose_shields(struct cw_daemon *daemon)
{
	const struct cw_node_settings *settings = daemon->settings;
	struct cw_shield_status *status = &daemon->shields.status;

	for (int i = 0; i < CW_SHIELD_COUNT; i++)
		status->enabled[i] = settings->shields[i] && cw_role_writes(settings->role);
	/* Only an observer ever shows this reason, since any other agent probes first. */
	cw_error_format(&daemon->no_partitions, "this agent only observes");
	tell_allocator(daemon);
	if (!status->enabled[CW_SHIELD_PARTITION])
		return;
	probe(daemon);
	if (cw_daemon_has_partitions(daemon))
		return;
	status->fallback = daemon->no_partitions.message;
	status->enabled[CW_SHIELD_HOST] = true;
	cw_log_warning(CW_FALLBACK_NOTICE, status->fallback);
}

void cw_daemon_prepare_for(struct cw_daemon *daemon, const struct cw_container_info *info)
{
	if (info->demand.tuning.values[CW_TUNABLE_CPU_LOAD_BALANCING] && !info->may_not_tune &&
	    !info->managers_tuning.values[CW_TUNABLE_CPU_LOAD_BALANCING])
		probe(daemon);
}

int cw_daemon_check_tuning(struct cw_daemon *daemon, const struct cw_container_info *info,
			   struct cw_error *error)
{
	cw_daemon_prepare_for(daemon, info);
	return cw_allocator_check_tuning(daemon->allocator, info, error);
}

static bool asks_for_nodes(const struct cw_container_info *info)
{
	int value = info->demand.tuning.values[CW_TUNABLE_MEMS];

	return value == CW_TUNING_ENABLE || value == CW_TUNING_LIST;
}

void cw_daemon_warn_of_tuning(struct cw_daemon *daemon, uint64_t cgroup_id, json_t *warnings)
{
	const struct cw_allocation *allocation = cw_allocator_find(daemon->allocator, cgroup_id);
	struct cw_container_status status = { .cgroup_id = cgroup_id };

	if (!allocation || !(allocation->target.partition || asks_for_nodes(&allocation->info)))
		return;
	cw_enforcer_read(daemon->enforcer, &status, 1, NULL);
	/* For a pin whose manager binds its memory, the allocator has already warned. */
	if (asks_for_nodes(&allocation->info) &&
	    (allocation->info.manager_binds_memory ? !allocation->info.is_pin
						   : status.mems == CW_MEMS_MANAGERS))
		(void)json_array_append_new(warnings, json_string(CW_MANAGERS_MEMS));
	if (status.partition == CW_PARTITION_FAILED)
		(void)json_array_append_new(warnings,
					    json_string("it has its CPUs, but cannot be made a "
							"partition; 'cpuwarden events' says why"));
}
