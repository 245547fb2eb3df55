/*
 * Makes the containers' processes: one for each line of input, answered by its pid. It sleeps,
 * spins, or naps for 100 µs at a time, as the line says.
 */
#include <signal.h>
#include <string.h>

#include "support.h"

#define NAP_US 100

static _Noreturn void work(const char *mode)
{
	if (strcmp(mode, "sleep") == 0)
		for (;;)
			(void)pause();
	if (strcmp(mode, "nap") == 0)
		for (;;)
			(void)usleep(NAP_US);
	if (strcmp(mode, "spin") == 0)
		for (;;)
			continue;
	errx(2, "'%s' is not sleep, nap or spin", mode);
}

int main(int argc, char **argv)
{
	char mode[16];

	if (argc == 2)
		work(argv[1]);
	die_with_parent();
	(void)signal(SIGCHLD, SIG_IGN);
	while (scanf("%15s", mode) == 1) {
		pid_t child = fork_tied();

		/* The agent takes a mere fork for a runtime's start, but thousands of execs are
		 * slow. */
		if (child == 0 && strcmp(mode, "sleep") != 0)
			(void)execl(argv[0], argv[0], mode, NULL);
		if (child == 0)
			work(mode);
		printf("%d\n", child);
		(void)fflush(stdout);
	}
	return EXIT_SUCCESS;
}
