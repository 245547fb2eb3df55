#include "daemon/status.h"

#include "base/json.h"
#include "daemon/cluster.h"
#include "daemon/conditions.h"
#include "report/conditions.h"
#include "report/status.h"

/* An observer beside a kubelet that pins nothing has no CPUs to give, and none to count. */
static struct cw_numa_view view_numa_node(const struct cw_daemon *daemon,
					  const struct cw_snapshot *snapshot, int node)
{
	const struct cw_topology *topology = cw_ledger_topology(daemon->ledger);
	const struct cw_cpuset cpus = cw_topology_cpus_of_node(topology, node);
	const struct cw_cpuset available = cw_ledger_available(daemon->ledger);
	/* The ledger does not know the CPUs that kubelet has assigned. */
	const struct cw_cpuset unowned = cw_cpuset_minus(&available, &snapshot->exclusive);
	struct cw_numa_view view = { .id = cw_topology_node_id(topology, node) };
	struct cw_cpuset cores = { 0 }, cores_in_use = { 0 };

	if (!cw_daemon_is_static(daemon) || daemon->settings->role == CW_ROLE_REHEARSE)
		return view;
	cw_cpuset_foreach(cpu, &cpus) {
		bool is_free = cw_cpuset_has(&unowned, cpu);

		cw_cpuset_add(is_free ? &cores : &cores_in_use, topology->cpus[cpu].core);
		view.free_cpus += is_free;
		view.exclusive_cpus += cw_cpuset_has(&snapshot->exclusive, cpu);
		view.busy_ns += cw_accounting_busy_ns(daemon->accounting, cpu);
	}
	cores = cw_cpuset_minus(&cores, &cores_in_use);
	view.free_cores = cw_cpuset_count(&cores);
	return view;
}

static void view_numa_nodes(const struct cw_daemon *daemon, struct cw_snapshot *snapshot)
{
	const struct cw_topology *topology = cw_ledger_topology(daemon->ledger);
	struct cw_cpuset nodes = { 0 };

	cw_cpuset_foreach(cpu, &topology->online)
		cw_cpuset_add(&nodes, topology->cpus[cpu].node);
	cw_cpuset_foreach(node, &nodes)
		snapshot->numa_nodes[snapshot->numa_node_count++] =
			view_numa_node(daemon, snapshot, node);
}

struct cw_snapshot *cw_daemon_snapshot(struct cw_daemon *daemon)
{
	CW_AUTO_FREE struct cw_snapshot *snapshot = cw_allocator_snapshot(daemon->allocator);
	CW_AUTO_FREE struct cw_container_status *statuses =
		snapshot ? calloc(snapshot->container_count + 1, sizeof(*statuses)) : NULL;

	if (!statuses)
		return NULL;
	for (size_t i = 0; i < snapshot->container_count; i++)
		statuses[i].cgroup_id = snapshot->containers[i].status.cgroup_id;
	cw_accounting_refresh(daemon->accounting);
	cw_enforcer_read(daemon->enforcer, statuses, snapshot->container_count,
			 &snapshot->counters);
	for (size_t i = 0; i < snapshot->container_count; i++) {
		struct cw_container_view *view = &snapshot->containers[i];

		view->status = statuses[i];
		view->lost = cw_accounting_totals(daemon->accounting, view->status.cgroup_id);
		if (view->owner)
			view->memory =
				cw_memory_watch_find(daemon->memory_watch, view->status.cgroup_id);
		/* Reports list an owner's exclusive CPUs and its mixed CPUs separately. */
		if (view->owner)
			view->status.cpus =
				cw_cpuset_minus(&view->status.cpus, &view->owner->cpus.mixed);
	}

	view_numa_nodes(daemon, snapshot);
	snapshot->mode = cw_daemon_mode(daemon);
	if (*daemon->settings->mismatch.message)
		snapshot->mismatch = daemon->settings->mismatch.message;
	if (*daemon->reload.fault.message)
		snapshot->bad_settings = daemon->reload.fault.message;
	snapshot->withheld = daemon->hotplug.withheld;
	snapshot->placement_delay = daemon->placement_delay;
	snapshot->counters.cpuset_writes += daemon->fences.writes;
	snapshot->counters.write_errors += daemon->fences.errors;
	snapshot->counters.incidents_dropped = daemon->channels.dropped;
	return CW_TAKE_PTR(snapshot);
}

json_t *cw_daemon_status(struct cw_daemon *daemon)
{
	CW_AUTO_FREE struct cw_snapshot *snapshot = cw_daemon_snapshot(daemon);
	const struct cw_explainer explainer = { cw_cluster_explain, daemon->cluster };
	CW_AUTO(cw_subjects_clear) struct cw_subjects subjects = { 0 };
	const char *problem = daemon->pins ? cw_pins_workloads_problem(daemon->pins) : NULL;
	json_t *status;

	if (!snapshot || cw_daemon_read_conditions(daemon, snapshot, &subjects) < 0)
		return NULL;
	status = cw_status_json(snapshot, &daemon->hierarchy, &daemon->shields.status, &explainer);
	if (!status)
		return NULL;
	(void)json_object_set_new(status, "pins",
				  daemon->pins ? cw_pins_json(daemon->pins) : json_array());
	(void)json_object_set_new(status, "workloads_problem",
				  problem ? cw_json_from_text(problem) : json_null());
	(void)json_object_set_new(status, "displaced", cw_survey_list_displaced(&daemon->survey));
	(void)json_object_update_new(
		status, json_pack("{ss?}", "step", cw_node_settings_step(daemon->settings)));
	cw_cluster_add_to_status(daemon->cluster, status);
	cw_conditions_add_to_status(&subjects, status);
	return status;
}
