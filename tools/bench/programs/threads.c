/*
 * Makes threads:
 *
 *   naming COUNT FROM_CPU TO_CPU PAUSE_US  each starts on one CPU, names itself rx-bench, and spins
 *                                          until it is on the other; prints each time in µs
 *   churn COUNT                            each ends at once; prints the whole time in ms
 *   crowd COUNT                            all sleep, from the line "ready" until the input ends
 */
#include <err.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>

#include "support.h"

#define DEADLINE_NS (10 * CW_SECOND)
#define STACK_SIZE (64 * 1024)

struct trip {
	int cpu, pause_us;
};

static pthread_t start_thread(void *(*function)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	(void)pthread_attr_init(&attributes);
	(void)pthread_attr_setstacksize(&attributes, STACK_SIZE);
	if (pthread_create(&thread, &attributes, function, argument) != 0)
		errx(EXIT_FAILURE, "cannot start a thread");
	return thread;
}

static void *travel(void *context)
{
	const struct trip *trip = context;
	uint64_t start;

	/* Whoever has woken for its birth goes back to sleep. */
	(void)usleep((useconds_t)trip->pause_us);
	start = cw_now();
	(void)prctl(PR_SET_NAME, "rx-bench");
	while (sched_getcpu() != trip->cpu)
		if (cw_now() - start > DEADLINE_NS)
			errx(EXIT_FAILURE, "nothing has moved the thread to CPU %d", trip->cpu);
	printf("%.1f\n", (double)(cw_now() - start) / CW_MICROSECOND);
	return NULL;
}

static void *rest(void *for_ever)
{
	if (for_ever)
		for (;;)
			pause();
	return NULL;
}

int main(int argc, char **argv)
{
	int count = argc > 2 ? parse_number(argv[2], 1, INT_MAX) : 0;
	uint64_t start = cw_now();

	die_with_parent();
	if (argc == 6 && strcmp(argv[1], "naming") == 0) {
		struct trip trip = { parse_cpu(argv[4]), parse_number(argv[5], 0, INT_MAX) };

		while (count-- > 0) {
			run_on(parse_cpu(argv[3]), 0);
			(void)pthread_join(start_thread(travel, &trip), NULL);
		}
	} else if (argc == 3 && strcmp(argv[1], "churn") == 0) {
		while (count-- > 0)
			(void)pthread_join(start_thread(rest, NULL), NULL);
		printf("%.2f\n", (double)(cw_now() - start) / CW_MILLISECOND);
	} else if (argc == 3 && strcmp(argv[1], "crowd") == 0) {
		while (count-- > 0)
			(void)start_thread(rest, argv);
		puts("ready");
		(void)fflush(stdout);
		while (getchar() != EOF)
			continue;
	} else {
		errx(2, "usage: threads naming COUNT FROM_CPU TO_CPU PAUSE_US | churn COUNT | "
			"crowd COUNT");
	}
	return EXIT_SUCCESS;
}
