/*
 * Makes the containers' processes: one for each line of input, answered by its pid. It sleeps,
 * spins, or naps for 100 µs at a time, as the line says. A fork costs far less than a new program.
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

int main(void)
{
	char mode[16];

	die_with_parent();
	(void)signal(SIGCHLD, SIG_IGN);
	while (scanf("%15s", mode) == 1) {
		pid_t child = fork_tied();

		if (child == 0)
			work(mode);
		printf("%d\n", child);
		(void)fflush(stdout);
	}
	return EXIT_SUCCESS;
}
