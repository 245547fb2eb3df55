/*
 * Times a repair from outside: from just before a wrong write until the right state is read back.
 * Rounds alternate between the running agent and a floor, a process that does the least that any
 * repair from user space must. tools/bench/run makes the cgroups.
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/fanotify.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "cpuwarden/base/cleanup.h"
#include "cpuwarden/base/clock.h"

#define MAX_ROUNDS 1000
/* Long enough for either repairer to finish and go back to sleep. */
#define PAUSE_US 5000
#define DEADLINE_NS (5 * CW_SECOND)
#define FLOOR_PRIORITY 40 /* the agent's */
#define OWN_PRIORITY 1
#define STATE_SIZE 4096

enum repairer {
	AGENT,
	FLOOR,
	REPAIRER_COUNT
};

/* A sleeping process, its cgroup, and another cgroup to move it to. */
struct workload {
	const char *pid, *cgroup, *outside;
};

struct bench {
	int rounds;
	const char *reserved_cpu;  /* where both repairers run */
	const char *exclusive_cpu; /* the workloads', and where the clock is read */
	struct workload workloads[REPAIRER_COUNT];
};

struct action {
	int fd;
	const char *text;
};

struct fault {
	struct action cause, cure;
	int state_fd; /* reads as it did before once the fault is repaired */
};

static int number(const char *text, int least, int most)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (end == text || *end || value < least || value > most)
		errx(EXIT_FAILURE, "'%s' is not a number from %d to %d", text, least, most);
	return (int)value;
}

static int open_in(const char *directory, const char *name, int flags)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	fd = open(path, flags | O_CLOEXEC);
	if (fd < 0)
		err(EXIT_FAILURE, "cannot open %s", path);
	return fd;
}

static struct fault drift(const struct bench *bench, const struct workload *workload)
{
	return (struct fault){
		.cause = { open_in(workload->cgroup, "cpuset.cpus", O_RDWR), bench->reserved_cpu },
		.cure = { open_in(workload->cgroup, "cpuset.cpus", O_RDWR), bench->exclusive_cpu },
		.state_fd = open_in(workload->cgroup, "cpuset.cpus", O_RDONLY),
	};
}

static struct fault escape(CW_UNUSED const struct bench *bench, const struct workload *workload)
{
	char process[32];

	snprintf(process, sizeof(process), "/proc/%s", workload->pid);
	return (struct fault){
		.cause = { open_in(workload->outside, "cgroup.procs", O_RDWR), workload->pid },
		.cure = { open_in(workload->cgroup, "cgroup.procs", O_RDWR), workload->pid },
		.state_fd = open_in(process, "cgroup", O_RDONLY),
	};
}

static void fault_close(struct fault *fault)
{
	cw_close(&fault->cause.fd);
	cw_close(&fault->cure.fd);
	cw_close(&fault->state_fd);
}

static void perform(const struct action *action)
{
	if (pwrite(action->fd, action->text, strlen(action->text), 0) < 0)
		err(EXIT_FAILURE, "cannot write '%s'", action->text);
}

static const char *read_state(const struct fault *fault, char state[STATE_SIZE])
{
	ssize_t length = pread(fault->state_fd, state, STATE_SIZE - 1, 0);

	if (length < 0)
		err(EXIT_FAILURE, "cannot read the workload's state");
	state[length] = '\0';
	return state;
}

static void schedule(pid_t pid, const char *cpu, int priority)
{
	cpu_set_t mask;

	CPU_ZERO(&mask);
	CPU_SET(number(cpu, 0, CPU_SETSIZE - 1), &mask);
	if (sched_setaffinity(pid, sizeof(mask), &mask) < 0 ||
	    sched_setscheduler(pid, SCHED_FIFO, &(struct sched_param){ priority }) < 0)
		err(EXIT_FAILURE, "cannot run on CPU %s at real-time priority", cpu);
}

static _Noreturn void serve_as_floor(int watch_fd, const struct action *cure)
{
	struct fanotify_event_metadata event;
	pid_t self = getpid();

	(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (read(watch_fd, &event, sizeof(event)) == sizeof(event)) {
		if (event.pid != self)
			perform(cure);
		cw_close(&event.fd);
	}
	err(EXIT_FAILURE, "cannot read a write event");
}

static pid_t start_floor(const struct bench *bench, const struct fault *fault)
{
	CW_AUTO_CLOSE int fd = fanotify_init(FAN_CLASS_NOTIF | FAN_CLOEXEC, O_RDONLY);
	pid_t pid;

	if (fd < 0 || fanotify_mark(fd, FAN_MARK_ADD, FAN_MODIFY, fault->cause.fd, NULL) < 0)
		err(EXIT_FAILURE, "cannot watch for writes");
	pid = fork();
	if (pid < 0)
		err(EXIT_FAILURE, "cannot fork");
	if (pid == 0)
		serve_as_floor(fd, &fault->cure);
	schedule(pid, bench->reserved_cpu, FLOOR_PRIORITY);
	return pid;
}

static double time_repair(const struct fault *fault)
{
	char right[STATE_SIZE], state[STATE_SIZE];
	uint64_t start;

	(void)usleep(PAUSE_US);
	read_state(fault, right);
	start = cw_now();
	perform(&fault->cause);
	while (strcmp(read_state(fault, state), right) != 0)
		if (cw_now() - start > DEADLINE_NS)
			errx(EXIT_FAILURE, "no repair came after writing '%s'", fault->cause.text);
	return (double)(cw_now() - start) / CW_MICROSECOND;
}

static int compare_times(const void *a, const void *b)
{
	double left = *(const double *)a, right = *(const double *)b;

	return (left > right) - (left < right);
}

static void measure(const struct bench *bench, const char *name,
		    struct fault (*open_fault)(const struct bench *, const struct workload *))
{
	struct fault faults[] = {
		[AGENT] = open_fault(bench, &bench->workloads[AGENT]),
		[FLOOR] = open_fault(bench, &bench->workloads[FLOOR]),
	};
	int median = (bench->rounds - 1) / 2, p99 = (bench->rounds * 99 - 1) / 100;
	pid_t floor_pid = start_floor(bench, &faults[FLOOR]);
	double times[REPAIRER_COUNT][MAX_ROUNDS];

	for (int round = 0; round < bench->rounds; round++)
		for (int who = 0; who < REPAIRER_COUNT; who++)
			times[who][round] = time_repair(&faults[who]);
	(void)kill(floor_pid, SIGKILL);
	(void)waitpid(floor_pid, NULL, 0);

	printf("%-22s", name);
	for (int who = 0; who < REPAIRER_COUNT; who++) {
		qsort(times[who], bench->rounds, sizeof(double), compare_times);
		printf("%12.0f /%7.0f", times[who][median], times[who][p99]);
		fault_close(&faults[who]);
	}
	printf("%12.2f /%7.2f\n", times[AGENT][median] / times[FLOOR][median],
	       times[AGENT][p99] / times[FLOOR][p99]);
}

int main(int argc, char **argv)
{
	struct bench bench;

	if (argc != 10)
		errx(2, "usage: repair ROUNDS RESERVED_CPU EXCLUSIVE_CPU, then PID CGROUP OUTSIDE "
			"for the agent and for the floor");
	bench = (struct bench){
		.rounds = number(argv[1], 1, MAX_ROUNDS),
		.reserved_cpu = argv[2],
		.exclusive_cpu = argv[3],
		.workloads = { { argv[4], argv[5], argv[6] }, { argv[7], argv[8], argv[9] } },
	};
	/* Or other work could come between a repair and the look at the clock. */
	schedule(0, bench.exclusive_cpu, OWN_PRIORITY);
	/* So that the floor inherits no buffered output. */
	(void)setvbuf(stdout, NULL, _IOLBF, 0);

	printf("One repair: median / 99th percentile of %d, in microseconds\n\n%43s%21s%21s\n",
	       bench.rounds, "agent", "floor", "ratio");
	measure(&bench, "drift", drift);
	measure(&bench, "escape", escape);
	return EXIT_SUCCESS;
}
