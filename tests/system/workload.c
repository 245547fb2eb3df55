/*
 * Something for tests to run in a container: workload spin|sleep|tick|fork [THREADS], or workload
 * sqpoll. It prints the CPUs that it was allowed at its first instruction, and runs until killed.
 * In `workload unmap 2` one thread spins, and the other unmaps memory, which interrupts the first.
 * `workload crowd COUNT` is that many sleeping processes, which end with the first.
 * `workload relay COUNT` forks and exits that many times, and its last process prints its pid.
 * In `workload headless THREADS` the first thread exits, and the others sleep.
 */
#include <liburing.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void fork_and_reap(void)
{
	pid_t child = fork();

	if (child == 0)
		_exit(0);
	if (child > 0)
		(void)waitpid(child, NULL, 0);
}

static int add_sleeper(void)
{
	pid_t child = fork();

	if (child != 0)
		return child < 0 ? -1 : 0;
	(void)prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;)
		pause();
}

static int relay(long count)
{
	for (long i = 0; i < count; i++) {
		pid_t child = fork();

		if (child != 0)
			return child < 0;
	}
	printf("%d\n", getpid());
	fflush(stdout);
	for (;;)
		pause();
}

static void touch_and_unmap(void)
{
	char *page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		return;
	*page = 1;
	(void)munmap(page, 1);
}

static void *work(void *mode)
{
	for (;;) {
		if (strcmp(mode, "tick") == 0)
			usleep(20000);
		else if (strcmp(mode, "fork") == 0)
			fork_and_reap();
		else if (strcmp(mode, "unmap") == 0)
			touch_and_unmap();
		else if (strcmp(mode, "spin") != 0)
			pause();
	}
	return NULL;
}

int main(int argc, char **argv)
{
	long threads = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
	struct io_uring ring;
	cpu_set_t allowed;

	if (argc < 2 || sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		return 2;
	if (strcmp(argv[1], "relay") == 0)
		return relay(threads);
	/* The kernel lets the polling thread run on every CPU, whatever the cpuset. */
	if (strcmp(argv[1], "sqpoll") == 0 &&
	    io_uring_queue_init(8, &ring, IORING_SETUP_SQPOLL) < 0)
		return 1;
	for (long i = 1; i < threads; i++)
		if (strcmp(argv[1], "crowd") == 0
			    ? add_sleeper()
			    : pthread_create(&(pthread_t){ 0 }, NULL, work, argv[1]))
			return 1;

	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			printf("%d ", cpu);
	puts("");
	fflush(stdout);
	if (strcmp(argv[1], "headless") == 0)
		pthread_exit(NULL);
	work(strcmp(argv[1], "unmap") == 0 ? "spin" : argv[1]);
}
