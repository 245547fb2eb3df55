#include "daemon/machine.h"

#include "base/log.h"
#include "cgroup/partition_probe.h"
#include "kernel/affinities.h"
#include "kernel/isolation.h"

static void tell_allocator(struct cw_daemon *daemon)
{
	const char *why_not =
		cw_daemon_has_partitions(daemon) ? NULL : daemon->no_partitions.message;
	const struct cw_machine machine = {
		.why_no_partitions = why_not,
		.shields_with_partitions =
			daemon->shields.status.enabled[CW_SHIELD_PARTITION] && !why_not,
		.shields_host = cw_shields_cover_host(&daemon->shields),
		.choices = &daemon->survey.choices,
		.unbalanced = cw_kernel_unbalanced_cpus(),
		.lacks_resume_latency = !cw_resume_latency_is_supported(),
	};

	cw_allocator_set_machine(daemon->allocator, &machine);
}

static void probe(struct cw_daemon *daemon)
{
	CW_AUTO(cw_affinities_restore) struct cw_affinities affinities = { 0 };

	if (!cw_role_writes(daemon->settings->role) || CW_TAKE(daemon->has_probed, true))
		return;
	/* A partition widens affinities as the host shield does, but is made by another thread. */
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
	/* Any other agent probes before this is told to anyone. */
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

int cw_daemon_check_tuning(struct cw_daemon *daemon, const struct cw_tuning *tuning,
			   struct cw_error *error)
{
	if (tuning->values[CW_TUNABLE_CPU_LOAD_BALANCING])
		probe(daemon);
	return cw_allocator_check_tuning(daemon->allocator, tuning, error);
}

void cw_daemon_warn_of_partition(struct cw_daemon *daemon, uint64_t cgroup_id, json_t *warnings)
{
	const struct cw_allocation *allocation = cw_allocator_find(daemon->allocator, cgroup_id);
	struct cw_container_status status = { .cgroup_id = cgroup_id };

	if (!allocation || !allocation->target.partition)
		return;
	cw_enforcer_read(daemon->enforcer, &status, 1, NULL);
	if (status.partition == CW_PARTITION_FAILED)
		(void)json_array_append_new(warnings,
					    json_string("it has its CPUs, but cannot be made a "
							"partition; 'cpuwarden events' says why"));
}
