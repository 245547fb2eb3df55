#include "report/metrics.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "report/exposition.h"

static void render_enforcement(struct cw_exposition *writer, const struct cw_snapshot *snapshot)
{
	const struct cw_counters *counters = &snapshot->counters;

	cw_metric_family(writer, "violations_total", "counter", "Violations seen.");
	for (int kind = 0; kind < CW_VIOLATION_KINDS; kind++)
		cw_metric_sample(writer, CW_LABELS("kind", cw_kind_name(kind)),
				 counters->violations[kind]);
	cw_metric_family(writer, "repairs_total", "counter", "Violations repaired.");
	for (int kind = 0; kind < CW_VIOLATION_KINDS; kind++)
		cw_metric_sample(writer, CW_LABELS("kind", cw_kind_name(kind)),
				 counters->repairs[kind]);
	cw_metric_family(writer, "repair_latency_seconds", "histogram",
			 "From the first sign of a violation to its verified repair.");
	for (int kind = 0; kind < CW_VIOLATION_KINDS; kind++)
		cw_metric_histogram(writer, cw_kind_name(kind), &counters->repair_latency[kind]);
	cw_metric_family(writer, "placement_delay_seconds", "histogram",
			 "How long a new pod container had a task before it and its neighbours "
			 "were placed.");
	cw_metric_histogram(writer, NULL, &snapshot->placement_delay);

	cw_metric_single(writer, "cpuset_writes_total", "counter", "Cpusets written.",
			 counters->cpuset_writes);
	cw_metric_single(writer, "write_errors_total", "counter",
			 "Cpusets, quotas and returns of escaped tasks that the kernel refused.",
			 counters->write_errors);
	cw_metric_single(writer, "sweeps_total", "counter",
			 "Periodic comparisons of the targets with the kernel.", counters->sweeps);
	cw_metric_single(writer, "write_watch_enabled", "gauge",
			 "Whether cpuset writes are watched.", counters->watching_writes);
	cw_metric_family(writer, "mode", "gauge", "1 for what the agent is doing.");
	for (int mode = 0; mode < CW_MODE_COUNT; mode++)
		cw_metric_sample(writer, CW_LABELS("mode", cw_mode_name(mode)),
				 (int)snapshot->mode == mode);
}

#define NAMES_OF(view)                                                                             \
	"namespace", (view)->info->identity.namespace, "pod", (view)->info->identity.pod,          \
		"container", (view)->info->identity.name

typedef bool view_filter(const struct cw_container_view *view);

static bool is_exclusive(const struct cw_container_view *view)
{
	return view->placement == CW_PLACEMENT_EXCLUSIVE;
}

static bool is_unplaced(const struct cw_container_view *view)
{
	return view->placement == CW_PLACEMENT_UNPLACED;
}

static bool has_memory(const struct cw_container_view *view)
{
	return view->memory;
}

static bool has_conflicts(const struct cw_container_view *view)
{
	return view->status.conflicts;
}

/*
 * The next container that passes `filter`. A restarted container briefly has two cgroups, and a
 * series must not appear twice, so only the newer one counts.
 */
static const struct cw_container_view *next_view(const struct cw_snapshot *snapshot,
						 const struct cw_container_view *view,
						 view_filter *filter)
{
	const struct cw_container_view *end = snapshot->containers + snapshot->container_count;

	for (view = view ? view + 1 : snapshot->containers; view < end; view++) {
		const struct cw_container_view *newer = view + 1;

		if (!filter(view))
			continue;
		while (newer < end &&
		       !(filter(newer) &&
			 cw_identity_has_same_names(&view->info->identity, &newer->info->identity)))
			newer++;
		if (newer == end)
			return view;
	}
	return NULL;
}

#define cw_view_foreach(view, snapshot, filter)                                                    \
	for (const struct cw_container_view *(view) = NULL;                                        \
	     ((view) = next_view(snapshot, view, filter));)

static void render_owners(struct cw_exposition *writer, const struct cw_snapshot *snapshot)
{
	cw_metric_family(writer, "container_cpus", "gauge", "Exclusive CPUs that a container has.");
	cw_view_foreach(view, snapshot, is_exclusive)
		cw_metric_sample(writer, CW_LABELS(NAMES_OF(view)),
				 cw_cpuset_count(&view->status.cpus));
	cw_metric_family(writer, "container_cpuset", "gauge",
			 "1, with a container's exclusive CPUs as a label.");
	cw_view_foreach(view, snapshot, is_exclusive)
		cw_metric_cpus(writer, CW_LABELS(NAMES_OF(view)), &view->status.cpus);
	cw_metric_family(writer, "container_partition", "gauge",
			 "Whether the agent has made a container a partition.");
	cw_view_foreach(view, snapshot, is_exclusive)
		cw_metric_sample(writer, CW_LABELS(NAMES_OF(view)),
				 cw_partition_stands(view->status.partition));
	cw_metric_family(
		writer, "container_missing_cpus", "gauge",
		"Exclusive CPUs that a container lacks, because its own are offline or withheld.");
	cw_view_foreach(view, snapshot, is_exclusive)
		cw_metric_sample(writer, CW_LABELS(NAMES_OF(view)), view->missing_cpus);

	cw_metric_family(writer, "container_busy_seconds_total", "counter",
			 "Time that a container kept its exclusive CPUs busy.");
	cw_view_foreach(view, snapshot, is_exclusive)
		cw_metric_seconds(writer, CW_LABELS(NAMES_OF(view)), cw_view_losses(view)->busy_ns);

	cw_metric_family(writer, "stolen_seconds_total", "counter",
			 "Time that others ran on a container's exclusive CPUs.");
	cw_view_foreach(view, snapshot, is_exclusive)
		for (int by = 0; by < CW_INTRUDER_COUNT; by++)
			cw_metric_seconds(writer,
					  CW_LABELS(NAMES_OF(view), "by", cw_intruder_name(by)),
					  cw_view_losses(view)->counts.lost_ns[by]);
	cw_metric_family(writer, "interrupts_total", "counter",
			 "Device interrupts on a container's exclusive CPUs.");
	cw_view_foreach(view, snapshot, is_exclusive)
		cw_metric_sample(writer, CW_LABELS(NAMES_OF(view)),
				 cw_view_losses(view)->interrupts);
	cw_metric_family(writer, "interrupt_seconds_total", "counter",
			 "Time in device interrupts and softirqs on a container's exclusive CPUs.");
	cw_view_foreach(view, snapshot, is_exclusive)
		cw_metric_seconds(writer, CW_LABELS(NAMES_OF(view)),
				  cw_view_losses(view)->interrupt_ns);
}

#define NUMA_LABEL(id) "numa_node", format_id((char[16]){ "" }, id)

static const char *format_id(char text[16], int id)
{
	snprintf(text, 16, "%d", id);
	return text;
}

static void render_numa_nodes(struct cw_exposition *writer, const struct cw_snapshot *snapshot)
{
	const struct cw_numa_view *end = snapshot->numa_nodes + snapshot->numa_node_count;

	cw_metric_family(writer, "free_cores", "gauge",
			 "Whole cores that a new owner could get on each NUMA node.");
	for (const struct cw_numa_view *view = snapshot->numa_nodes; view < end; view++)
		cw_metric_sample(writer, CW_LABELS(NUMA_LABEL(view->id)), view->free_cores);
	cw_metric_family(writer, "exclusive_busy_seconds_total", "counter",
			 "Time that containers kept their exclusive CPUs busy, by NUMA node.");
	for (const struct cw_numa_view *view = snapshot->numa_nodes; view < end; view++)
		cw_metric_seconds(writer, CW_LABELS(NUMA_LABEL(view->id)), view->busy_ns);
}

static void render_memory(struct cw_exposition *writer, const struct cw_metrics_input *input)
{
	const struct cw_cpuset nodes = cw_cpuset_of_word(input->topology->nodes);

	cw_metric_family(writer, "container_memory_bytes", "gauge",
			 "An owner's own memory on each NUMA node, as of the scrape before.");
	cw_view_foreach(view, input->snapshot, has_memory)
		cw_cpuset_foreach(node, &nodes) {
			const struct cw_memory *memory = &view->memory->on[node];

			cw_metric_sample(
				writer,
				CW_LABELS(NAMES_OF(view), NUMA_LABEL(node), "pages", "ordinary"),
				memory->bytes[CW_PAGES_ORDINARY]);
			cw_metric_sample(
				writer,
				CW_LABELS(NAMES_OF(view), NUMA_LABEL(node), "pages", "huge"),
				cw_memory_huge(memory));
		}
}

/* Two pods can have the same names for a moment, and a series may not appear twice. */
static bool has_newer_namesake(const struct cw_subjects *subjects, const struct cw_subject *subject)
{
	cw_subjects_foreach(other, subjects)
		if (other > subject &&
		    cw_identity_has_same_names(&subject->identity, &other->identity))
			return true;
	return false;
}

static void render_conditions(struct cw_exposition *writer, const struct cw_subjects *subjects)
{
	const json_t *each;
	size_t i;

	cw_metric_family(writer, "container_condition", "gauge",
			 "Whether a condition holds for a workload that asks for CPUs. Absent if "
			 "not known.");
	cw_subjects_foreach(subject, subjects) {
		const struct cw_identity *identity = &subject->identity;

		if (has_newer_namesake(subjects, subject))
			continue;
		json_array_foreach(subject->conditions, i, each)
			if (json_is_boolean(cw_json_at(each, "status")))
				cw_metric_sample(writer,
						 CW_LABELS("namespace", identity->namespace, "pod",
							   identity->pod, "container",
							   identity->name, "type",
							   cw_json_text(each, "type")),
						 json_is_true(cw_json_at(each, "status")));
	}
}

static void render_stall_histogram(struct cw_exposition *writer,
				   const struct cw_container_view *view)
{
	const struct cw_stall_counts *counts = &cw_view_losses(view)->counts;
	uint64_t count = 0, bound_ns = CW_STALL_FIRST_BOUND_NS;

	writer->name = "stall_seconds_bucket";
	for (int i = 0; i < CW_STALL_BUCKETS; i++, bound_ns *= 10) {
		char bound[32] = "+Inf";

		if (i < CW_STALL_BUCKETS - 1)
			snprintf(bound, sizeof(bound), "%g", (double)bound_ns / CW_SECOND);
		count += counts->buckets[i];
		cw_metric_sample(writer, CW_LABELS(NAMES_OF(view), "le", bound), count);
	}
	writer->name = "stall_seconds_sum";
	cw_metric_seconds(writer, CW_LABELS(NAMES_OF(view)), counts->stalled_ns);
	writer->name = "stall_seconds_count";
	cw_metric_sample(writer, CW_LABELS(NAMES_OF(view)), count);
}

static void sample_causes(struct cw_exposition *writer, const struct cw_container_view *view,
			  const __u64 by_loss[CW_LOSS_COUNT])
{
	uint64_t ns;

	for (enum cw_cause cause = 0; cause < CW_CAUSE_COUNT; cause++)
		if (cw_cause_sum(cause, by_loss, cw_view_losses(view)->is_unknown, &ns))
			cw_metric_seconds(writer,
					  CW_LABELS(NAMES_OF(view), "cause", cw_cause_name(cause)),
					  ns);
}

static void render_sharers(struct cw_exposition *writer, const struct cw_sharers_totals *sharers)
{
	cw_metric_family(writer, "sharers_delayed_seconds_total", "counter",
			 "Time that the threads of all containers that share have waited.");
	for (enum cw_cause cause = 0; cause < CW_CAUSE_COUNT; cause++)
		if (cause != CW_CAUSE_INTERRUPTS && cause != CW_CAUSE_HYPERVISOR)
			cw_metric_seconds(writer, CW_LABELS("cause", cw_cause_name(cause)),
					  sharers->delayed_ns[cause]);
	cw_metric_family(
		writer, "sharer_delay_ratio", "gauge",
		"Seconds waited in each second of about the last minute, for the worst sharers.");
	for (size_t i = 0; i < sharers->count; i++) {
		const struct cw_identity *identity = &sharers->worst[i].identity;

		cw_metric_ratio(writer,
				CW_LABELS("namespace", identity->namespace, "pod", identity->pod,
					  "container", identity->name),
				sharers->worst[i].ratio);
	}
}

static void render_stalls(struct cw_exposition *writer, const struct cw_snapshot *snapshot)
{
	cw_metric_family(writer, "lost_seconds_total", "counter",
			 "Time that a container has lost on its exclusive CPUs.");
	cw_view_foreach(view, snapshot, is_exclusive)
		sample_causes(writer, view, cw_view_losses(view)->counts.lost_ns);
	cw_metric_family(
		writer, "delayed_seconds_total", "counter",
		"The part of its lost time for which one of a container's threads waited.");
	cw_view_foreach(view, snapshot, is_exclusive)
		sample_causes(writer, view, cw_view_losses(view)->counts.delayed_ns);
	cw_metric_family(
		writer, "longest_stall_seconds", "gauge",
		"The longest stall on a container's exclusive CPUs in the last five minutes.");
	cw_view_foreach(view, snapshot, is_exclusive)
		cw_metric_seconds(writer, CW_LABELS(NAMES_OF(view)),
				  cw_view_losses(view)->longest_ns);
	cw_metric_family(
		writer, "stall_seconds", "histogram",
		"How long a container's threads went without their exclusive CPU, each time.");
	cw_view_foreach(view, snapshot, is_exclusive)
		render_stall_histogram(writer, view);
}

static void render_shields(struct cw_exposition *writer, const struct cw_snapshot *snapshot,
			   const struct cw_shield_status *shields)
{
	cw_metric_family(writer, "shield_enabled", "gauge",
			 "Whether a shield was asked for, or stands in for one.");
	for (int shield = 0; shield < CW_SHIELD_COUNT; shield++)
		cw_metric_sample(writer, CW_LABELS("shield", cw_shield_name(shield)),
				 shields->enabled[shield]);
	cw_metric_family(writer, "shield_unmovable", "gauge",
			 "Settings and tasks that a shield could not take off the exclusive CPUs.");
	for (int shield = 0; shield < CW_SHIELD_COUNT; shield++)
		cw_metric_sample(writer, CW_LABELS("shield", cw_shield_name(shield)),
				 shield < CW_MASK_SHIELDS
					 ? shields->unmovable[shield]
					 : cw_snapshot_failed_partitions(snapshot));
	cw_metric_single(
		writer, "partition_fallback", "gauge",
		"Whether the host shield stands in for partitions, which this node cannot have.",
		shields->fallback != NULL);
	cw_metric_single(writer, "irqbalance_running", "gauge",
			 "Whether the interrupt shield has found irqbalance, which undoes it.",
			 shields->irqbalance);
}

static void render_containers(struct cw_exposition *writer, const struct cw_snapshot *snapshot)
{
	uint64_t counts[CW_PLACEMENT_COUNT] = { 0 };

	cw_metric_family(
		writer, "conflicts_total", "counter",
		"Times that repairs of a container were slowed because something keeps undoing "
		"them.");
	cw_view_foreach(view, snapshot, has_conflicts)
		cw_metric_sample(writer, CW_LABELS(NAMES_OF(view)), view->status.conflicts);

	cw_metric_family(writer, "container_unplaced", "gauge",
			 "1 for a container that shares, though it asked for CPUs of its own.");
	cw_view_foreach(view, snapshot, is_unplaced)
		cw_metric_sample(writer, CW_LABELS(NAMES_OF(view)), 1);

	for (size_t i = 0; i < snapshot->container_count; i++)
		counts[snapshot->containers[i].placement]++;
	cw_metric_family(writer, "containers", "gauge", "Running containers.");
	for (int placement = 0; placement < CW_PLACEMENT_COUNT; placement++)
		cw_metric_sample(writer, CW_LABELS("placement", cw_placement_name(placement)),
				 counts[placement]);

	cw_metric_family(
		writer, "pool_cpus", "gauge",
		"CPUs in each pool. Unless reservation is strict, shared includes reserved.");
	cw_metric_sample(writer, CW_LABELS("pool", "reserved"),
			 cw_cpuset_count(&snapshot->reserved));
	cw_metric_sample(writer, CW_LABELS("pool", "shared"), cw_cpuset_count(&snapshot->shared));
	cw_metric_sample(writer, CW_LABELS("pool", "exclusive"),
			 cw_cpuset_count(&snapshot->exclusive));
	cw_metric_sample(writer, CW_LABELS("pool", "isolated"),
			 cw_cpuset_count(&snapshot->isolated));
	cw_metric_sample(writer, CW_LABELS("pool", "mixed"), cw_cpuset_count(&snapshot->mixed));
	cw_metric_single(writer, "reserved_waiting_cpus", "gauge",
			 "CPUs that are to be reserved when their owners have gone.",
			 cw_cpuset_count(&snapshot->reserved_waiting));
	cw_metric_family(writer, "withheld_cpus", "gauge",
			 "Online CPUs that another manager's cgroup holds.");
	for (size_t i = 0; i < snapshot->withheld.count; i++)
		cw_metric_sample(writer, CW_LABELS("cgroup", snapshot->withheld.holders[i].cgroup),
				 cw_cpuset_count(&snapshot->withheld.holders[i].cpus));
	cw_metric_single(writer, "shared_pool_exhausted", "gauge",
			 "Whether shared containers have only the reserved CPUs, despite strict "
			 "reservation.",
			 cw_cpuset_is_empty(&snapshot->shared));
}

static void render_losses(struct cw_exposition *writer, const struct cw_metrics_input *input)
{
	const struct cw_counters *counters = &input->snapshot->counters;

	cw_metric_family(writer, "events_dropped_total", "counter",
			 "Events lost, by where they came from.");
	cw_metric_sample(writer, CW_LABELS("source", "sightings"), input->bpf.sightings_dropped);
	cw_metric_sample(writer, CW_LABELS("source", "cgroups"), input->bpf.cgroup_events_dropped);
	cw_metric_sample(writer, CW_LABELS("source", "task_records"),
			 input->bpf.task_records_failed);
	cw_metric_sample(writer, CW_LABELS("source", "intrusions"), input->intrusions_dropped);
	cw_metric_sample(writer, CW_LABELS("source", "authors"), input->authors_dropped);
	cw_metric_sample(writer, CW_LABELS("source", "history"), input->history_dropped);
	cw_metric_sample(writer, CW_LABELS("source", "write_watch"), counters->writes_dropped);
	cw_metric_sample(writer, CW_LABELS("source", "log"),
			 counters->incidents_dropped + cw_log_lost());
	cw_metric_sample(writer, CW_LABELS("source", "kubernetes_events"),
			 input->api_events_dropped);
	cw_metric_single(writer, "events_deduplicated_total", "counter",
			 "Scheduler events that the kernel held back as repeats.",
			 input->bpf.sightings_deduplicated);
	cw_metric_single(writer, "checkpoint_errors_total", "counter",
			 "Checkpoints that could not be saved.", input->checkpoint_errors);
}

/* Kubelet's own names, so that dashboards need only a new prefix. */
static void render_cpu_manager(struct cw_exposition *writer, const struct cw_metrics_input *input)
{
	const struct cw_snapshot *snapshot = input->snapshot;
	struct cw_cpuset available = cw_cpuset_minus(&snapshot->shared, &snapshot->reserved);
	uint64_t per_node[CW_MAX_NODES] = { 0 };

	cw_metric_single(writer, "cpu_manager_pinning_requests_total", "counter",
			 "Attempts to give a container exclusive CPUs.",
			 snapshot->pinning_requests);
	cw_metric_single(writer, "cpu_manager_pinning_errors_total", "counter",
			 "Attempts to give a container exclusive CPUs that failed.",
			 snapshot->pinning_errors);
	cw_metric_single(writer, "cpu_manager_shared_pool_size_millicores", "gauge",
			 "Shared CPUs that are not reserved, in thousandths.",
			 1000 * (uint64_t)cw_cpuset_count(&available));
	/* A gauge may not end in _count. */
	cw_metric_single(writer, "cpu_manager_exclusive_cpu_allocation_count", "untyped",
			 "Exclusive CPUs.", cw_cpuset_count(&snapshot->exclusive));

	cw_cpuset_foreach(cpu, &snapshot->exclusive)
		per_node[input->topology->cpus[cpu].node]++;
	cw_metric_family(writer, "cpu_manager_allocation_per_numa", "gauge",
			 "Exclusive CPUs on each node.");
	for (int node = 0; node < CW_MAX_NODES; node++) {
		int id = cw_topology_node_id(input->topology, node);

		if (input->topology->nodes >> node & 1)
			cw_metric_sample(writer, CW_LABELS(NUMA_LABEL(id)), per_node[node]);
	}
}

void cw_metrics_render(struct evbuffer *out, const struct cw_metrics_input *input)
{
	struct cw_exposition writer = { .out = out };

	render_enforcement(&writer, input->snapshot);
	render_containers(&writer, input->snapshot);
	render_owners(&writer, input->snapshot);
	render_numa_nodes(&writer, input->snapshot);
	render_memory(&writer, input);
	render_conditions(&writer, input->subjects ?: &(struct cw_subjects){ 0 });
	render_stalls(&writer, input->snapshot);
	render_sharers(&writer, &input->sharers);
	render_shields(&writer, input->snapshot, &input->shields);
	render_losses(&writer, input);
	render_cpu_manager(&writer, input);
	cw_metric_single(&writer, "nri_connected", "gauge",
			 "Whether containers are placed before they start.", input->nri_connected);
	cw_metric_single(&writer, "nri_needed", "gauge",
			 "Whether owners depend on NRI to start with their CPUs.",
			 input->nri_needed);
	cw_metric_single(&writer, "gate_enabled", "gauge",
			 "Whether owners are to wait while the agent is away.",
			 input->gate_enabled);
	cw_metric_single(&writer, "gate_in_force", "gauge",
			 "Whether the runtime would make owners wait while the agent is away.",
			 input->gate_in_force);
	cw_metric_single(&writer, "fallback", "gauge",
			 "Whether the agent cannot take its step, because kubelet does not fit it.",
			 input->has_fallen_back);
	cw_metric_single(&writer, "dra_registered", "gauge",
			 "Whether kubelet has accepted the DRA driver.", input->dra_registered);
	cw_metric_single(
		&writer, "bad_settings", "gauge",
		"Whether the agent uses its last good settings, because the new ones are bad.",
		input->snapshot->bad_settings != NULL);
	cw_metric_single(&writer, "api_server_connected", "gauge",
			 "Whether this node's pods are watched.", input->api_connected);
	cw_metric_single(&writer, "systemd_connected", "gauge",
			 "Whether systemd is told our cpusets.", input->systemd_connected);
}
