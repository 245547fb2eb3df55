/*
 * Leaves COUNT children behind, prints their pids and exits. They have no parent to die with, so
 * each lasts until it is killed or standard input ends.
 */
#include "support.h"

#define MOST_CHILDREN 100000

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: orphans COUNT");
	for (int left = parse_number(argv[1], 1, MOST_CHILDREN); left > 0; left--) {
		pid_t child = fork();
		char byte;

		if (child < 0)
			err(EXIT_FAILURE, "cannot fork");
		if (child == 0) {
			(void)close(STDOUT_FILENO);
			_exit(read(STDIN_FILENO, &byte, 1) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
		}
		printf("%d\n", child);
	}
	return EXIT_SUCCESS;
}
