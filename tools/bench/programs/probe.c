/*
 * Holds something in the kernel from the line "ready" until its standard input ends:
 *
 *   empty TRACEPOINT           an empty program there
 *   statistics                 the timing of all BPF programs, which ends with our descriptor
 *   interrupts FROM_CPU CPU    a long interrupt of that CPU every millisecond or so
 *   ipis FROM_CPU CPU          short interrupts of that CPU, one after the other
 *   namings FROM_CPU CPU       a floor that moves each thread named rx-bench to that CPU
 *   disturbance PID CPU OWNER  counters of what that process does to that CPU, printed as JSON
 */
#include <bpf/bpf.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <string.h>

#include "probe.skel.h"
#include "support.h"

static void say_ready(void)
{
	puts("ready");
	(void)fflush(stdout);
}

static void hold(void)
{
	say_ready();
	while (getchar() != EOF)
		continue;
}

static void hold_programs(struct probe *probe)
{
	if (probe__load(probe) < 0 || probe__attach(probe) < 0)
		err(EXIT_FAILURE, "cannot start the BPF programs");
	hold();
}

static void hold_empty_program(struct probe *probe, const char *tracepoint)
{
	(void)bpf_program__set_autoload(probe->progs.empty, true);
	if (probe__load(probe) < 0)
		err(EXIT_FAILURE, "cannot load the BPF program");
	probe->links.empty = bpf_program__attach_raw_tracepoint(probe->progs.empty, tracepoint);
	if (!probe->links.empty)
		err(EXIT_FAILURE, "cannot attach to %s", tracepoint);
	hold();
}

static void count_disturbance(struct probe *probe, const char *pid, const char *cpu,
			      const char *owner)
{
	/* Since Linux 6.4. */
	bool sees_ipis = libbpf_find_vmlinux_btf_id("ipi_send_cpu", BPF_TRACE_RAW_TP) > 0;
	struct bpf_program *program = NULL;

	probe->rodata->watched_pid = parse_number(pid, 1, INT_MAX);
	probe->rodata->watched_cpu = parse_cpu(cpu);
	probe->rodata->owner_pid = parse_number(owner, 1, INT_MAX);
	while ((program = bpf_object__next_program(probe->obj, program)))
		if (strstr(bpf_program__name(program), "count_"))
			(void)bpf_program__set_autoload(program, true);
	(void)bpf_program__set_autoload(probe->progs.count_ipi, sees_ipis);
	(void)bpf_program__set_autoload(probe->progs.count_ipis, sees_ipis);
	hold_programs(probe);

	printf("{\"ran_there\":%llu,\"woke_there\":%llu,\"woken_from\":%llu", probe->bss->ran_there,
	       probe->bss->woke_there, probe->bss->woken_from);
	printf(",\"ran_ns\":%llu", probe->bss->ran_ns);
	if (sees_ipis)
		printf(",\"interrupted_owner\":%llu,\"interrupted_intruder\":%llu",
		       probe->bss->interrupted_owner, probe->bss->interrupted_intruder);
	puts("}");
}

static void interrupt(struct probe *probe, struct bpf_program *handler, int pause_ms,
		      const char *from, const char *cpu)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU,
		    .cpu = (__u32)parse_cpu(cpu));

	(void)bpf_program__set_autoload(handler, true);
	if (probe__load(probe) < 0)
		err(EXIT_FAILURE, "cannot load the BPF program");
	run_on(parse_cpu(from), 0);
	say_ready();
	while (poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, pause_ms) == 0)
		if (bpf_prog_test_run_opts(bpf_program__fd(handler), &run) < 0)
			err(EXIT_FAILURE, "cannot interrupt CPU %s", cpu);
}

static int move_thread(void *cpus, void *tid, CW_UNUSED size_t size)
{
	(void)sched_setaffinity(*(pid_t *)tid, sizeof(cpu_set_t), cpus);
	return 0;
}

static void follow_namings(struct probe *probe, const char *from, const char *cpu)
{
	struct ring_buffer *ring;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(parse_cpu(cpu), &cpus);
	(void)bpf_program__set_autoload(probe->progs.report_naming, true);
	if (probe__load(probe) < 0 || probe__attach(probe) < 0)
		err(EXIT_FAILURE, "cannot start the BPF program");
	if (fork_tied() > 0) {
		hold();
		return;
	}
	(void)close(STDOUT_FILENO);
	run_on(parse_cpu(from), AGENT_PRIORITY);
	ring = ring_buffer__new(bpf_map__fd(probe->maps.strays), move_thread, &cpus, NULL);
	while (ring && ring_buffer__poll(ring, -1) >= 0)
		continue;
	err(EXIT_FAILURE, "cannot read the BPF ring");
}

int main(int argc, char **argv)
{
	struct probe *probe = probe__open();

	if (!probe)
		err(EXIT_FAILURE, "cannot open the BPF programs");
	if (argc == 3 && strcmp(argv[1], "empty") == 0) {
		hold_empty_program(probe, argv[2]);
	} else if (argc == 2 && strcmp(argv[1], "statistics") == 0) {
		if (bpf_enable_stats(BPF_STATS_RUN_TIME) < 0)
			err(EXIT_FAILURE, "cannot enable BPF statistics");
		hold();
	} else if (argc == 4 && strcmp(argv[1], "interrupts") == 0) {
		interrupt(probe, probe->progs.dawdle, 1, argv[2], argv[3]);
	} else if (argc == 4 && strcmp(argv[1], "ipis") == 0) {
		interrupt(probe, probe->progs.empty, 0, argv[2], argv[3]);
	} else if (argc == 4 && strcmp(argv[1], "namings") == 0) {
		follow_namings(probe, argv[2], argv[3]);
	} else if (argc == 5 && strcmp(argv[1], "disturbance") == 0) {
		count_disturbance(probe, argv[2], argv[3], argv[4]);
	} else {
		errx(2, "usage: probe empty TRACEPOINT | statistics | interrupts FROM_CPU CPU | "
			"ipis FROM_CPU CPU | namings FROM_CPU CPU | disturbance PID CPU OWNER_PID");
	}
	probe__destroy(probe);
	return EXIT_SUCCESS;
}
