#include "report/metrics.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"

/* Samples belong to the family that was declared last. */
struct writer {
	struct evbuffer *out;
	const char *name;
};

static void family(struct writer *writer, const char *name, const char *type, const char *help)
{
	writer->name = name;
	evbuffer_add_printf(writer->out, "# HELP cpuwarden_%s %s\n# TYPE cpuwarden_%s %s\n", name,
			    help, name, type);
}

static void single(struct writer *writer, const char *name, const char *type, const char *help,
		   uint64_t value)
{
	family(writer, name, type, help);
	evbuffer_add_printf(writer->out, "cpuwarden_%s %" PRIu64 "\n", name, value);
}

/* Whether it starts as an escape of ours would. systemd's, such as \x2d, are none of ours. */
static bool looks_escaped(const char *text)
{
	char digits[3] = "";
	long byte;

	if (!cw_text_after(text, "\\x"))
		return false;
	(void)snprintf(digits, sizeof(digits), "%.2s", text + 2);
	byte = strtol(digits, NULL, 16);
	return byte < ' ' || byte > '~' || byte == '\\';
}

/* A name's own escapes are escaped in turn, or two names could make one series. */
static void label_value(struct writer *writer, const char *value)
{
	char distinct[4 * CW_NAME_SIZE], *end = distinct;

	for (const char *c = value; *c && c < value + CW_NAME_SIZE - 1; c++) {
		*end++ = *c;
		if (looks_escaped(c))
			end = stpcpy(end, "x5c");
	}
	*end = '\0';
	/* Made printable, a value has nothing left to quote but these two. */
	for (const char *c = CW_PRINTABLE(distinct); *c; c++)
		evbuffer_add_printf(writer->out, "%s%c", *c == '"' || *c == '\\' ? "\\" : "", *c);
}

/* `labels` alternates names and values, and ends with NULL. */
static void series(struct writer *writer, const char *const *labels)
{
	evbuffer_add_printf(writer->out, "cpuwarden_%s", writer->name);
	for (size_t i = 0; labels[i]; i += 2) {
		evbuffer_add_printf(writer->out, "%c%s=\"", i ? ',' : '{', labels[i]);
		label_value(writer, labels[i + 1]);
		evbuffer_add_printf(writer->out, "\"");
	}
}

static void sample(struct writer *writer, const char *const *labels, uint64_t value)
{
	series(writer, labels);
	evbuffer_add_printf(writer->out, "} %" PRIu64 "\n", value);
}

static void sample_seconds(struct writer *writer, const char *const *labels, uint64_t ns)
{
	series(writer, labels);
	evbuffer_add_printf(writer->out, "} %.9f\n", (double)ns / CW_SECOND);
}

#define LABELS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static void histogram(struct writer *writer, const char *kind, const struct cw_histogram *data)
{
	char label[64] = "", braced[68] = "";
	uint64_t count = 0;

	if (kind) {
		snprintf(label, sizeof(label), "kind=\"%s\",", kind);
		snprintf(braced, sizeof(braced), "{kind=\"%s\"}", kind);
	}
	for (int i = 0; i < CW_HISTOGRAM_BUCKETS; i++) {
		char bound[32] = "+Inf";

		if (i < CW_HISTOGRAM_BUCKETS - 1)
			snprintf(bound, sizeof(bound), "%g",
				 (double)(CW_HISTOGRAM_FIRST_BOUND_NS << i) / CW_SECOND);
		count += data->buckets[i];
		evbuffer_add_printf(writer->out, "cpuwarden_%s_bucket{%sle=\"%s\"} %" PRIu64 "\n",
				    writer->name, label, bound, count);
	}
	evbuffer_add_printf(writer->out, "cpuwarden_%s_sum%s %.9f\n", writer->name, braced,
			    (double)data->sum_ns / CW_SECOND);
	evbuffer_add_printf(writer->out, "cpuwarden_%s_count%s %" PRIu64 "\n", writer->name, braced,
			    count);
}

static void render_enforcement(struct writer *writer, const struct cw_snapshot *snapshot)
{
	const struct cw_counters *counters = &snapshot->counters;

	family(writer, "violations_total", "counter", "Violations seen.");
	for (int kind = 0; kind < CW_VIOLATION_KINDS; kind++)
		sample(writer, LABELS("kind", cw_kind_name(kind)), counters->violations[kind]);
	family(writer, "repairs_total", "counter", "Violations repaired.");
	for (int kind = 0; kind < CW_VIOLATION_KINDS; kind++)
		sample(writer, LABELS("kind", cw_kind_name(kind)), counters->repairs[kind]);
	family(writer, "repair_latency_seconds", "histogram",
	       "From the first sign of a violation to its verified repair.");
	for (int kind = 0; kind < CW_VIOLATION_KINDS; kind++)
		histogram(writer, cw_kind_name(kind), &counters->repair_latency[kind]);
	family(writer, "placement_delay_seconds", "histogram",
	       "How long a new pod container had a task before it and its neighbours were placed.");
	histogram(writer, NULL, &snapshot->placement_delay);

	single(writer, "cpuset_writes_total", "counter", "Cpusets written.",
	       counters->cpuset_writes);
	single(writer, "write_errors_total", "counter",
	       "Cpusets, quotas and returns of escaped tasks that the kernel refused.",
	       counters->write_errors);
	single(writer, "sweeps_total", "counter",
	       "Periodic comparisons of the targets with the kernel.", counters->sweeps);
	single(writer, "write_watch_enabled", "gauge", "Whether cpuset writes are watched.",
	       counters->watching_writes);
	family(writer, "mode", "gauge", "1 for what the agent is doing.");
	for (int mode = 0; mode < CW_MODE_COUNT; mode++)
		sample(writer, LABELS("mode", cw_mode_name(mode)), (int)snapshot->mode == mode);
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
 * The next container that passes `filter`. For a moment a restarted one has two cgroups, and a
 * series may not appear twice, so only the newer counts.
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

static void render_owners(struct writer *writer, const struct cw_snapshot *snapshot)
{
	family(writer, "container_cpus", "gauge", "Exclusive CPUs that a container has.");
	cw_view_foreach(view, snapshot, is_exclusive)
		sample(writer, LABELS(NAMES_OF(view)), cw_cpuset_count(&view->status.cpus));
	family(writer, "container_cpuset", "gauge",
	       "1, with a container's exclusive CPUs as a label.");
	cw_view_foreach(view, snapshot, is_exclusive) {
		/* A list needs no escapes, and can be longer than a name. */
		series(writer, LABELS(NAMES_OF(view)));
		evbuffer_add_printf(writer->out, ",cpus=\"%s\"} 1\n",
				    CW_CPULIST(&view->status.cpus));
	}
	family(writer, "container_partition", "gauge",
	       "Whether the agent has made a container a partition.");
	cw_view_foreach(view, snapshot, is_exclusive)
		sample(writer, LABELS(NAMES_OF(view)), cw_partition_stands(view->status.partition));
	family(writer, "container_missing_cpus", "gauge",
	       "Exclusive CPUs that a container lacks, because its own went offline.");
	cw_view_foreach(view, snapshot, is_exclusive)
		sample(writer, LABELS(NAMES_OF(view)), view->missing_cpus);

	family(writer, "stolen_seconds_total", "counter",
	       "Time that others ran on a container's exclusive CPUs.");
	cw_view_foreach(view, snapshot, is_exclusive)
		for (int by = 0; by < CW_INTRUDER_COUNT; by++)
			sample_seconds(writer, LABELS(NAMES_OF(view), "by", cw_intruder_name(by)),
				       cw_view_losses(view)->counts.lost_ns[by]);
	family(writer, "interrupts_total", "counter",
	       "Device interrupts on a container's exclusive CPUs.");
	cw_view_foreach(view, snapshot, is_exclusive)
		sample(writer, LABELS(NAMES_OF(view)), cw_view_losses(view)->interrupts);
	family(writer, "interrupt_seconds_total", "counter",
	       "Time in device interrupts and softirqs on a container's exclusive CPUs.");
	cw_view_foreach(view, snapshot, is_exclusive)
		sample_seconds(writer, LABELS(NAMES_OF(view)), cw_view_losses(view)->interrupt_ns);
}

static void render_memory(struct writer *writer, const struct cw_metrics_input *input)
{
	const struct cw_cpuset nodes = cw_cpuset_of_word(input->topology->nodes);

	family(writer, "container_memory_bytes", "gauge",
	       "An owner's own memory on each NUMA node, as of the scrape before.");
	cw_view_foreach(view, input->snapshot, has_memory)
		cw_cpuset_foreach(node, &nodes) {
			const struct cw_memory *memory = &view->memory->on[node];
			char id[16];

			snprintf(id, sizeof(id), "%d", node);
			sample(writer, LABELS(NAMES_OF(view), "numa_node", id, "pages", "ordinary"),
			       memory->bytes[CW_PAGES_ORDINARY]);
			sample(writer, LABELS(NAMES_OF(view), "numa_node", id, "pages", "huge"),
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

static void render_conditions(struct writer *writer, const struct cw_subjects *subjects)
{
	const json_t *each;
	size_t i;

	family(writer, "container_condition", "gauge",
	       "Whether a condition holds for a workload that asks for CPUs. Absent if not known.");
	cw_subjects_foreach(subject, subjects) {
		const struct cw_identity *identity = &subject->identity;

		if (has_newer_namesake(subjects, subject))
			continue;
		json_array_foreach(subject->conditions, i, each)
			if (json_is_boolean(cw_json_at(each, "status")))
				sample(writer,
				       LABELS("namespace", identity->namespace, "pod",
					      identity->pod, "container", identity->name, "type",
					      cw_json_text(each, "type")),
				       json_is_true(cw_json_at(each, "status")));
	}
}

static void render_stall_histogram(struct writer *writer, const struct cw_container_view *view)
{
	const struct cw_stall_counts *counts = &cw_view_losses(view)->counts;
	uint64_t count = 0, bound_ns = CW_STALL_FIRST_BOUND_NS;

	writer->name = "stall_seconds_bucket";
	for (int i = 0; i < CW_STALL_BUCKETS; i++, bound_ns *= 10) {
		char bound[32] = "+Inf";

		if (i < CW_STALL_BUCKETS - 1)
			snprintf(bound, sizeof(bound), "%g", (double)bound_ns / CW_SECOND);
		count += counts->buckets[i];
		sample(writer, LABELS(NAMES_OF(view), "le", bound), count);
	}
	writer->name = "stall_seconds_sum";
	sample_seconds(writer, LABELS(NAMES_OF(view)), counts->stalled_ns);
	writer->name = "stall_seconds_count";
	sample(writer, LABELS(NAMES_OF(view)), count);
}

static void sample_causes(struct writer *writer, const struct cw_container_view *view,
			  const __u64 by_loss[CW_LOSS_COUNT])
{
	uint64_t ns;

	for (enum cw_cause cause = 0; cause < CW_CAUSE_COUNT; cause++)
		if (cw_cause_sum(cause, by_loss, cw_view_losses(view)->is_unknown, &ns))
			sample_seconds(writer,
				       LABELS(NAMES_OF(view), "cause", cw_cause_name(cause)), ns);
}

static void render_sharers(struct writer *writer, const struct cw_sharers_totals *sharers)
{
	family(writer, "sharers_delayed_seconds_total", "counter",
	       "Time that the threads of all containers that share have waited.");
	for (enum cw_cause cause = 0; cause < CW_CAUSE_COUNT; cause++)
		if (cause != CW_CAUSE_INTERRUPTS && cause != CW_CAUSE_HYPERVISOR)
			sample_seconds(writer, LABELS("cause", cw_cause_name(cause)),
				       sharers->delayed_ns[cause]);
	family(writer, "sharer_delay_ratio", "gauge",
	       "Seconds waited in each second of about the last minute, for the worst sharers.");
	for (size_t i = 0; i < sharers->count; i++) {
		const struct cw_identity *identity = sharers->worst[i].identity;

		series(writer, LABELS("namespace", identity->namespace, "pod", identity->pod,
				      "container", identity->name));
		evbuffer_add_printf(writer->out, "} %.4f\n", sharers->worst[i].ratio);
	}
}

static void render_stalls(struct writer *writer, const struct cw_snapshot *snapshot)
{
	family(writer, "lost_seconds_total", "counter",
	       "Time that a container has lost on its exclusive CPUs.");
	cw_view_foreach(view, snapshot, is_exclusive)
		sample_causes(writer, view, cw_view_losses(view)->counts.lost_ns);
	family(writer, "delayed_seconds_total", "counter",
	       "The part of its lost time for which one of a container's threads waited.");
	cw_view_foreach(view, snapshot, is_exclusive)
		sample_causes(writer, view, cw_view_losses(view)->counts.delayed_ns);
	family(writer, "longest_stall_seconds", "gauge",
	       "The longest stall on a container's exclusive CPUs in the last five minutes.");
	cw_view_foreach(view, snapshot, is_exclusive)
		sample_seconds(writer, LABELS(NAMES_OF(view)), cw_view_losses(view)->longest_ns);
	family(writer, "stall_seconds", "histogram",
	       "How long a container's threads went without their exclusive CPU, each time.");
	cw_view_foreach(view, snapshot, is_exclusive)
		render_stall_histogram(writer, view);
}

static void render_shields(struct writer *writer, const struct cw_snapshot *snapshot,
			   const struct cw_shield_status *shields)
{
	family(writer, "shield_enabled", "gauge",
	       "Whether a shield was asked for, or stands in for one.");
	for (int shield = 0; shield < CW_SHIELD_COUNT; shield++)
		sample(writer, LABELS("shield", cw_shield_name(shield)), shields->enabled[shield]);
	family(writer, "shield_unmovable", "gauge",
	       "Settings and tasks that a shield could not take off the exclusive CPUs.");
	for (int shield = 0; shield < CW_SHIELD_COUNT; shield++)
		sample(writer, LABELS("shield", cw_shield_name(shield)),
		       shield < CW_MASK_SHIELDS ? shields->unmovable[shield]
						: cw_snapshot_failed_partitions(snapshot));
	single(writer, "partition_fallback", "gauge",
	       "Whether the host shield stands in for partitions, which this node cannot have.",
	       shields->fallback != NULL);
	single(writer, "irqbalance_running", "gauge",
	       "Whether the interrupt shield has found irqbalance, which undoes it.",
	       shields->irqbalance);
}

static void render_containers(struct writer *writer, const struct cw_snapshot *snapshot)
{
	uint64_t counts[CW_PLACEMENT_COUNT] = { 0 };

	family(writer, "conflicts_total", "counter",
	       "Times that repairs of a container were slowed because something keeps undoing "
	       "them.");
	cw_view_foreach(view, snapshot, has_conflicts)
		sample(writer, LABELS(NAMES_OF(view)), view->status.conflicts);

	family(writer, "container_unplaced", "gauge",
	       "1 for a container that shares, though it asked for CPUs of its own.");
	cw_view_foreach(view, snapshot, is_unplaced)
		sample(writer, LABELS(NAMES_OF(view)), 1);

	for (size_t i = 0; i < snapshot->container_count; i++)
		counts[snapshot->containers[i].placement]++;
	family(writer, "containers", "gauge", "Running containers.");
	for (int placement = 0; placement < CW_PLACEMENT_COUNT; placement++)
		sample(writer, LABELS("placement", cw_placement_name(placement)),
		       counts[placement]);

	family(writer, "pool_cpus", "gauge",
	       "CPUs in each pool. Unless reservation is strict, shared includes reserved.");
	sample(writer, LABELS("pool", "reserved"), cw_cpuset_count(&snapshot->reserved));
	sample(writer, LABELS("pool", "shared"), cw_cpuset_count(&snapshot->shared));
	sample(writer, LABELS("pool", "exclusive"), cw_cpuset_count(&snapshot->exclusive));
	sample(writer, LABELS("pool", "isolated"), cw_cpuset_count(&snapshot->isolated));
	sample(writer, LABELS("pool", "mixed"), cw_cpuset_count(&snapshot->mixed));
	single(writer, "reserved_waiting_cpus", "gauge",
	       "CPUs that are to be reserved when their owners have gone.",
	       cw_cpuset_count(&snapshot->reserved_waiting));
	family(writer, "withheld_cpus", "gauge",
	       "Online CPUs that another manager's cgroup holds.");
	for (size_t i = 0; i < snapshot->withheld.count; i++)
		sample(writer, LABELS("cgroup", snapshot->withheld.holders[i].cgroup),
		       cw_cpuset_count(&snapshot->withheld.holders[i].cpus));
	single(writer, "shared_pool_exhausted", "gauge",
	       "Whether shared containers have only the reserved CPUs, despite strict reservation.",
	       cw_cpuset_is_empty(&snapshot->shared));
}

static void render_losses(struct writer *writer, const struct cw_metrics_input *input)
{
	const struct cw_counters *counters = &input->snapshot->counters;

	family(writer, "events_dropped_total", "counter", "Events lost, by where they came from.");
	sample(writer, LABELS("source", "sightings"), input->bpf.sightings_dropped);
	sample(writer, LABELS("source", "cgroups"), input->bpf.cgroup_events_dropped);
	sample(writer, LABELS("source", "task_records"), input->bpf.task_records_failed);
	sample(writer, LABELS("source", "intrusions"), input->intrusions_dropped);
	sample(writer, LABELS("source", "authors"), input->authors_dropped);
	sample(writer, LABELS("source", "history"), input->history_dropped);
	sample(writer, LABELS("source", "write_watch"), counters->writes_dropped);
	sample(writer, LABELS("source", "log"), counters->incidents_dropped + cw_log_lost());
	sample(writer, LABELS("source", "kubernetes_events"), input->api_events_dropped);
	single(writer, "events_deduplicated_total", "counter",
	       "Scheduler events that the kernel held back as repeats.",
	       input->bpf.sightings_deduplicated);
	single(writer, "checkpoint_errors_total", "counter", "Checkpoints that could not be saved.",
	       input->checkpoint_errors);
}

/* Kubelet's own names, so that dashboards need only a new prefix. */
static void render_cpu_manager(struct writer *writer, const struct cw_metrics_input *input)
{
	const struct cw_snapshot *snapshot = input->snapshot;
	struct cw_cpuset available = cw_cpuset_minus(&snapshot->shared, &snapshot->reserved);
	uint64_t per_node[CW_MAX_NODES] = { 0 };

	single(writer, "cpu_manager_pinning_requests_total", "counter",
	       "Attempts to give a container exclusive CPUs.", snapshot->pinning_requests);
	single(writer, "cpu_manager_pinning_errors_total", "counter", "Attempts that failed.",
	       snapshot->pinning_errors);
	single(writer, "cpu_manager_shared_pool_size_millicores", "gauge",
	       "Shared CPUs that are not reserved, in thousandths.",
	       1000 * (uint64_t)cw_cpuset_count(&available));
	/* A gauge may not end in _count. */
	single(writer, "cpu_manager_exclusive_cpu_allocation_count", "untyped", "Exclusive CPUs.",
	       cw_cpuset_count(&snapshot->exclusive));

	cw_cpuset_foreach(cpu, &snapshot->exclusive)
		per_node[input->topology->cpus[cpu].node]++;
	family(writer, "cpu_manager_allocation_per_numa", "gauge", "Exclusive CPUs on each node.");
	for (int node = 0; node < CW_MAX_NODES; node++) {
		char id[16];

		snprintf(id, sizeof(id), "%d", cw_topology_node_id(input->topology, node));
		if (input->topology->nodes >> node & 1)
			sample(writer, LABELS("numa_node", id), per_node[node]);
	}
}

void cw_metrics_render(struct evbuffer *out, const struct cw_metrics_input *input)
{
	struct writer writer = { .out = out };

	render_enforcement(&writer, input->snapshot);
	render_containers(&writer, input->snapshot);
	render_owners(&writer, input->snapshot);
	render_memory(&writer, input);
	render_conditions(&writer, input->subjects ?: &(struct cw_subjects){ 0 });
	render_stalls(&writer, input->snapshot);
	render_sharers(&writer, &input->sharers);
	render_shields(&writer, input->snapshot, &input->shields);
	render_losses(&writer, input);
	render_cpu_manager(&writer, input);
	single(&writer, "nri_connected", "gauge",
	       "Whether containers are placed before they start.", input->nri_connected);
	single(&writer, "nri_needed", "gauge",
	       "Whether owners depend on NRI to start with their CPUs.", input->nri_needed);
	single(&writer, "gate_enabled", "gauge",
	       "Whether owners are to wait while the agent is away.", input->gate_enabled);
	single(&writer, "gate_in_force", "gauge", "Whether the runtime would make them wait.",
	       input->gate_in_force);
	single(&writer, "fallback", "gauge",
	       "Whether the agent cannot take its step, because kubelet does not fit it.",
	       input->has_fallen_back);
	single(&writer, "dra_registered", "gauge", "Whether kubelet has accepted the DRA driver.",
	       input->dra_registered);
	single(&writer, "bad_settings", "gauge", "Whether it goes by the last good settings.",
	       input->snapshot->bad_settings != NULL);
	single(&writer, "api_server_connected", "gauge", "Whether this node's pods are watched.",
	       input->api_connected);
	single(&writer, "systemd_connected", "gauge", "Whether systemd is told our cpusets.",
	       input->systemd_connected);
}
