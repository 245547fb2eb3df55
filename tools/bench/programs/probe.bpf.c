/* The floors and the instruments that the benchmarks need in the kernel. Each user loads a few. */
#include "../../../bpf/kernel.bpf.h"
#include "cpuwarden/abi.h"

/* The process and the CPU that are watched. */
const volatile int watched_pid;
const volatile __u32 watched_cpu;
/* The process that the CPU is meant for. */
const volatile int owner_pid;

SEC("?raw_tp")
int empty(void *context)
{
	return 0;
}

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 64 * 1024);
} strays SEC(".maps");

static __always_inline bool on_watched_cpu(void)
{
	return bpf_get_smp_processor_id() == watched_cpu;
}

SEC("?tp_btf/sched_switch")
int BPF_PROG(report_stray, bool preempt, struct task_struct *previous, struct task_struct *next)
{
	int pid = next->tgid;

	if (pid == watched_pid && on_watched_cpu())
		bpf_ringbuf_output(&strays, &pid, sizeof(pid), 0);
	return 0;
}

/* It uses the same ring. */
SEC("?tp_btf/task_rename")
int BPF_PROG(report_naming, struct task_struct *task, const char *name)
{
	int tid = task->pid;
	__u64 start[2] = { 0 };

	bpf_probe_read_kernel_str(start, sizeof(start), name);
	if (start[0] == *(const __u64 *)"rx-bench")
		bpf_ringbuf_output(&strays, &tid, sizeof(tid), 0);
	return 0;
}

/* The ways in which the process can disturb the CPU. */
__u64 ran_there;  /* one of its threads was switched in there */
__u64 woke_there; /* it woke another task, which then ran there */
__u64 woken_from; /* that CPU had to wake it: for a timer, or for a BPF ring */

/* Interrupts that it sent there, by what the CPU was running. An idle CPU is its owner's. */
__u64 interrupted_owner;
__u64 interrupted_intruder;
static bool intruder_runs;

/* How long its threads ran there. */
__u64 ran_ns;
static __u64 running_since;

/* Tasks that the process has woken, and that have not run yet. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, int);
	__type(value, bool);
} woken SEC(".maps");

/* What a handler does is no act of the thread that it interrupts. */
enum handler {
	DEVICE,
	SOFTIRQ,
	TIMER,
	HANDLER_COUNT
};

bool in_handler[CW_ABI_CPUS][HANDLER_COUNT];

static __always_inline bool *handlers_here(void)
{
	return in_handler[bpf_get_smp_processor_id() % CW_ABI_CPUS];
}

#define FOLLOW(handler, tracepoint, state)                                                         \
	SEC("?tp_btf/" #tracepoint) int count_##tracepoint(void *context)                          \
	{                                                                                          \
		handlers_here()[handler] = (state);                                                \
		return 0;                                                                          \
	}

FOLLOW(DEVICE, irq_handler_entry, true)
FOLLOW(DEVICE, irq_handler_exit, false)
FOLLOW(SOFTIRQ, softirq_entry, true)
FOLLOW(SOFTIRQ, softirq_exit, false)
FOLLOW(TIMER, hrtimer_expire_entry, true)
FOLLOW(TIMER, hrtimer_expire_exit, false)

static __always_inline bool in_watched_process(void)
{
	const bool *handlers = handlers_here();

	return (int)(bpf_get_current_pid_tgid() >> 32) == watched_pid && !handlers[DEVICE] &&
	       !handlers[SOFTIRQ] && !handlers[TIMER];
}

SEC("?tp_btf/sched_waking")
int BPF_PROG(count_waking, struct task_struct *task)
{
	int tid = task->pid;
	bool yes = true;

	if (task->tgid == watched_pid && on_watched_cpu())
		__sync_fetch_and_add(&woken_from, 1);
	else if (task->tgid != watched_pid && in_watched_process())
		bpf_map_update_elem(&woken, &tid, &yes, BPF_ANY);
	return 0;
}

SEC("?tp_btf/sched_switch")
int BPF_PROG(count_switch, bool preempt, struct task_struct *previous, struct task_struct *next)
{
	int tid = next->pid;
	bool was_woken = bpf_map_delete_elem(&woken, &tid) == 0;

	if (!on_watched_cpu())
		return 0;
	woke_there += was_woken;
	intruder_runs = next->pid && next->tgid != owner_pid;
	if (running_since)
		ran_ns += bpf_ktime_get_ns() - running_since;
	running_since = next->tgid == watched_pid ? bpf_ktime_get_ns() : 0;
	ran_there += running_since != 0;
	return 0;
}

static __always_inline void note_interrupt(void)
{
	__sync_fetch_and_add(intruder_runs ? &interrupted_intruder : &interrupted_owner, 1);
}

SEC("?tp_btf/ipi_send_cpu")
int BPF_PROG(count_ipi, unsigned int cpu)
{
	if (cpu == watched_cpu && in_watched_process())
		note_interrupt();
	return 0;
}

SEC("?tp_btf/ipi_send_cpumask")
int BPF_PROG(count_ipis, struct cpumask *mask)
{
	__u64 word = 0;

	bpf_probe_read_kernel(&word, sizeof(word), (__u64 *)mask + watched_cpu / 64);
	if ((word >> (watched_cpu % 64) & 1) && in_watched_process())
		note_interrupt();
	return 0;
}

#define DAWDLE_NS 200000

static long is_done(__u32 turn, const __u64 *until)
{
	return bpf_ktime_get_ns() >= *until;
}

/* Run on another CPU, it is a long interrupt there. */
SEC("?raw_tp")
int dawdle(void *context)
{
	__u64 until = bpf_ktime_get_ns() + DAWDLE_NS;

	bpf_loop(1 << 20, is_done, &until, 0);
	return 0;
}

char LICENSE[] SEC("license") = "Dual BSD/GPL";
