/*
 * Times a repair from outside: from just before a wrong write until the right state is read back.
 * Rounds alternate between the running agent and a floor, a process that does the least that any
 * repair from user space must. Each line of output is one round: both times, in microseconds.
 */
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/fanotify.h>

#include "probe.skel.h"
#include "support.h"

/* Long enough for either repairer to go back to sleep, and for the agent's limit on floods. */
#define PAUSE_US 3000
#define DEADLINE_NS (5 * CW_SECOND)

/* A process, its cgroup, and another cgroup to move it to. */
struct workload {
	const char *pid, *cgroup, *outside;
};

struct cpus {
	const char *reserved;  /* where both repairers run */
	const char *exclusive; /* the workloads', and where the clock is read */
};

struct action {
	int fd;
	const char *text;
};

struct fault {
	struct action cause, cure;
	int state_fd; /* reads as it did before once the fault is repaired */
	const char *pid;
};

static struct fault overwrite(const struct cpus *cpus, const struct workload *workload)
{
	return (struct fault){
		.cause = { open_in(workload->cgroup, "cpuset.cpus", O_RDWR), cpus->reserved },
		.cure = { open_in(workload->cgroup, "cpuset.cpus", O_RDWR), cpus->exclusive },
		.state_fd = open_in(workload->cgroup, "cpuset.cpus", O_RDONLY),
		.pid = workload->pid,
	};
}

static struct fault move_out(CW_UNUSED const struct cpus *cpus, const struct workload *workload)
{
	char process[32];

	snprintf(process, sizeof(process), "/proc/%s", workload->pid);
	return (struct fault){
		.cause = { open_in(workload->outside, "cgroup.procs", O_RDWR), workload->pid },
		.cure = { open_in(workload->cgroup, "cgroup.procs", O_RDWR), workload->pid },
		.state_fd = open_in(process, "cgroup", O_RDONLY),
		.pid = workload->pid,
	};
}

static void start_write_floor(int cpu, struct fault *fault)
{
	CW_AUTO_CLOSE int fd = fanotify_init(FAN_CLASS_NOTIF | FAN_CLOEXEC, O_RDONLY);
	struct fanotify_event_metadata event;
	pid_t timer = getpid();

	if (fd < 0 || fanotify_mark(fd, FAN_MARK_ADD, FAN_MODIFY, fault->cause.fd, NULL) < 0)
		err(EXIT_FAILURE, "cannot watch for writes");
	if (fork_tied() > 0)
		return;
	run_on(cpu, AGENT_PRIORITY);
	while (read(fd, &event, sizeof(event)) == sizeof(event)) {
		if (event.pid == timer)
			write_text(fault->cure.fd, fault->cure.text);
		cw_close(&event.fd);
	}
	err(EXIT_FAILURE, "cannot read a write event");
}

static int cure(void *context, CW_UNUSED void *record, CW_UNUSED size_t size)
{
	const struct fault *fault = context;

	write_text(fault->cure.fd, fault->cure.text);
	return 0;
}

static void start_switch_floor(int cpu, struct fault *fault)
{
	struct probe *probe = probe__open();
	struct ring_buffer *ring;

	if (!probe)
		err(EXIT_FAILURE, "cannot open the BPF programs");
	probe->rodata->watched_pid = parse_number(fault->pid, 1, INT_MAX);
	probe->rodata->watched_cpu = cpu;
	(void)bpf_program__set_autoload(probe->progs.report_stray, true);
	if (probe__load(probe) < 0 || probe__attach(probe) < 0)
		err(EXIT_FAILURE, "cannot start the BPF programs");
	if (fork_tied() > 0)
		return;
	run_on(cpu, AGENT_PRIORITY);
	ring = ring_buffer__new(bpf_map__fd(probe->maps.strays), cure, fault, NULL);
	while (ring && ring_buffer__poll(ring, -1) >= 0)
		continue;
	err(EXIT_FAILURE, "cannot read the BPF ring");
}

static const struct kind {
	const char *name;
	struct fault (*open)(const struct cpus *, const struct workload *);
	void (*start_floor)(int cpu, struct fault *);
} kinds[] = {
	{ "drift", overwrite, start_write_floor },
	{ "escape", move_out, start_write_floor },
	{ "reserved_cpu", overwrite, start_switch_floor },
};

static const struct kind *find_kind(const char *name)
{
	for (size_t i = 0; i < CW_ARRAY_SIZE(kinds); i++)
		if (strcmp(kinds[i].name, name) == 0)
			return &kinds[i];
	errx(2, "'%s' is no kind of fault", name);
}

static double time_repair(const struct fault *fault)
{
	char right[TEXT_SIZE], state[TEXT_SIZE];
	uint64_t start;

	(void)usleep(PAUSE_US);
	read_text(fault->state_fd, right);
	start = cw_now();
	write_text(fault->cause.fd, fault->cause.text);
	while (strcmp(read_text(fault->state_fd, state), right) != 0)
		if (cw_now() - start > DEADLINE_NS)
			errx(EXIT_FAILURE, "no repair came after writing '%s'", fault->cause.text);
	return (double)(cw_now() - start) / CW_MICROSECOND;
}

int main(int argc, char **argv)
{
	struct fault for_agent, for_floor;
	const struct kind *kind;
	struct cpus cpus;

	if (argc != 11)
		errx(2, "usage: repair KIND ROUNDS RESERVED_CPU EXCLUSIVE_CPU, then PID CGROUP "
			"OUTSIDE for the agent and for the floor");
	die_with_parent();
	kind = find_kind(argv[1]);
	cpus = (struct cpus){ argv[3], argv[4] };
	for_agent = kind->open(&cpus, &(struct workload){ argv[5], argv[6], argv[7] });
	for_floor = kind->open(&cpus, &(struct workload){ argv[8], argv[9], argv[10] });
	kind->start_floor(parse_cpu(cpus.reserved), &for_floor);
	run_on(parse_cpu(cpus.exclusive), TIMER_PRIORITY);

	for (int left = parse_number(argv[2], 1, INT_MAX); left > 0; left--) {
		printf("%.1f", time_repair(&for_agent));
		printf(" %.1f\n", time_repair(&for_floor));
	}
	return EXIT_SUCCESS;
}
