#include "kernel/probes.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/text.h"
#include "cgroup/cgroup.h"

#define MSR_EVENTS "/sys/bus/event_source/devices/msr"

#define VECTOR(name, ends)                                                                         \
	{ name "_exit", ends },                                                                    \
	{                                                                                          \
		name "_entry", "cw_vector_begun"                                                   \
	}
#define RECLAIM(name, ends)                                                                        \
	{ name "_end", ends },                                                                     \
	{                                                                                          \
		name "_begin", "cw_reclaim_begun"                                                  \
	}

/* Each end tracepoint is attached before its begin tracepoint, so that no interval is left open. */
static const struct {
	const char *tracepoint, *program;
} hooks[] = {
	/* Elsewhere than on x86 these are plain IRQs. */
	VECTOR("local_timer", "cw_tick_done"),
	VECTOR("reschedule", "cw_ipi_done"),
	VECTOR("call_function", "cw_ipi_done"),
	VECTOR("call_function_single", "cw_ipi_done"),
	VECTOR("irq_work", "cw_ipi_done"),
	RECLAIM("mm_vmscan_direct_reclaim", "cw_reclaim_done"),
	RECLAIM("mm_vmscan_memcg_reclaim", "cw_reclaim_done"),
	RECLAIM("mm_compaction", "cw_compaction_done"),
	{ "block_bio_queue", "cw_disk_asked" },
	{ "tick_stop", "cw_tick_judged" },
	{ "ipi_send_cpu", "cw_ipi_sent" },
	{ "csd_function_entry", "cw_call_begun" },
	{ "csd_queue_cpu", "cw_call_queued" },
};

static const struct {
	enum perf_sw_ids event;
	const char *program;
} fault_events[] = {
	{ PERF_COUNT_SW_PAGE_FAULTS_MIN, "cw_fault_done" },
	{ PERF_COUNT_SW_PAGE_FAULTS_MAJ, "cw_fault_done" },
	{ PERF_COUNT_SW_PAGE_FAULTS, "cw_fault_begun" },
};

struct fault_watch {
	uint64_t owned_since_ns; /* 0 while it is off */
	bool has_failed;
	int fds[CW_ARRAY_SIZE(fault_events)];
};

struct cw_probes {
	struct bpf_object *object;
	struct bpf_link *links[CW_ARRAY_SIZE(hooks)];
	bool misses_faults;
	int smi_fd, smi_cpu;
	uint64_t smis;
	int cpu_count;
	struct fault_watch watches[];
};

static int open_event(struct perf_event_attr attributes, int cpu)
{
	attributes.size = sizeof(attributes);
	return (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

/* An SMI stops every CPU, so count SMIs on the agent's CPU, where reading interrupts no owner. */
static void open_smi_counter(struct cw_probes *probes)
{
	char type[16], event[32];

	probes->smi_fd = -1;
	probes->smi_cpu = sched_getcpu();
	probes->smis = 0;
	if (cw_cgroup_read_text_at(AT_FDCWD, MSR_EVENTS "/type", type, sizeof(type)) < 0 ||
	    cw_cgroup_read_text_at(AT_FDCWD, MSR_EVENTS "/events/smi", event, sizeof(event)) < 0)
		return;
	probes->smi_fd = open_event(
		(struct perf_event_attr){
			.type = (__u32)strtoul(type, NULL, 10),
			.config = strtoull(cw_text_after(event, "event=") ?: "", NULL, 0) },
		probes->smi_cpu);
}

int cw_probes_attach(struct bpf_object *object, int cpu_count, struct cw_probes **result)
{
	CW_AUTO(cw_probes_free)
	struct cw_probes *probes =
		calloc(1, sizeof(*probes) + (size_t)cpu_count * sizeof(*probes->watches));

	if (!probes)
		return -ENOMEM;
	probes->object = object;
	probes->cpu_count = cpu_count;
	open_smi_counter(probes);
	for (size_t i = 0; i < CW_ARRAY_SIZE(hooks); i++) {
		probes->links[i] = bpf_program__attach_raw_tracepoint(
			bpf_object__find_program_by_name(object, hooks[i].program),
			hooks[i].tracepoint);
		if (!probes->links[i] && errno != ENOENT)
			return cw_errno();
	}
	*result = CW_TAKE_PTR(probes);
	return 0;
}

static void stop_watch(struct fault_watch *watch)
{
	if (CW_TAKE(watch->owned_since_ns, 0))
		for (size_t i = CW_ARRAY_SIZE(fault_events); i--;)
			cw_close(&watch->fds[i]);
}

void cw_probes_free(struct cw_probes **probes)
{
	if (!*probes)
		return;
	for (int cpu = 0; cpu < (*probes)->cpu_count; cpu++)
		stop_watch(&(*probes)->watches[cpu]);
	for (size_t i = CW_ARRAY_SIZE(hooks); i--;)
		(void)bpf_link__destroy((*probes)->links[i]);
	cw_close(&(*probes)->smi_fd);
	cw_free(probes);
}

/*
 * The events that end a fault are opened first. If one fails, the event that begins a fault is not.
 */
static bool start_watch(const struct cw_probes *probes, struct fault_watch *watch, int cpu)
{
	bool is_whole = true;

	for (size_t i = 0; i < CW_ARRAY_SIZE(fault_events); i++) {
		const struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
							    .config = fault_events[i].event,
							    .sample_period = 1 };
		const struct bpf_program *program =
			bpf_object__find_program_by_name(probes->object, fault_events[i].program);

		watch->fds[i] = is_whole ? open_event(attributes, cpu) : -1;
		is_whole = watch->fds[i] >= 0 && ioctl(watch->fds[i], PERF_EVENT_IOC_SET_BPF,
						       bpf_program__fd(program)) == 0;
	}
	return is_whole;
}

/*
 * A perf event dies when its CPU goes offline. The CPU's next owner has a new `owned_since_ns`, so
 * the events are opened again then.
 */
void cw_probes_follow_owners(struct cw_probes *probes, const struct cw_meters *meters)
{
	probes->misses_faults = false;
	for (int cpu = 0; cpu < probes->cpu_count; cpu++) {
		uint64_t since = meters->each[cpu].owner_id ? meters->each[cpu].owned_since_ns : 0;
		struct fault_watch *watch = &probes->watches[cpu];

		if (watch->owned_since_ns != since) {
			stop_watch(watch);
			watch->owned_since_ns = since;
			watch->has_failed = since && !start_watch(probes, watch, cpu);
		}
		probes->misses_faults |= watch->has_failed;
	}
}

static bool is_attached(const struct cw_probes *probes, const char *program)
{
	for (size_t i = 0; i < CW_ARRAY_SIZE(hooks); i++)
		if (probes->links[i] && strcmp(hooks[i].program, program) == 0)
			return true;
	return false;
}

bool cw_probes_see(const struct cw_probes *probes, enum cw_loss loss)
{
	switch (loss) {
	case CW_LOSS_FAULTS:
		return !probes->misses_faults;
	case CW_LOSS_RECLAIM:
		return is_attached(probes, "cw_reclaim_done");
	case CW_LOSS_COMPACTION:
		return is_attached(probes, "cw_compaction_done");
	default:
		return true;
	}
}

bool cw_probes_see_senders(const struct cw_probes *probes)
{
	return is_attached(probes, "cw_call_queued");
}

int64_t cw_probes_take_smis(struct cw_probes *probes)
{
	uint64_t total;

	if (probes->smi_fd >= 0 && probes->smi_cpu < probes->cpu_count &&
	    probes->watches[probes->smi_cpu].owned_since_ns) {
		cw_close(&probes->smi_fd);
		open_smi_counter(probes);
	}
	if (probes->smi_fd < 0 || read(probes->smi_fd, &total, sizeof(total)) != sizeof(total))
		return -1;
	return (int64_t)(total - CW_TAKE(probes->smis, total));
}
