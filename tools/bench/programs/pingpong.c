/* Two processes on one CPU pass a byte to and fro. Prints the nanoseconds for each pass. */
#include <fcntl.h>
#include <limits.h>

#include "support.h"

#define WARM_UP_TRIPS 1000

/* An empty `cgroup` leaves a host process. */
static void settle(const char *cgroup, int cpu)
{
	CW_AUTO_CLOSE int fd = *cgroup ? open_in(cgroup, "cgroup.procs", O_WRONLY) : -1;

	if (fd >= 0)
		write_text(fd, "0");
	run_on(cpu, 0);
}

static void play(int in, int out, int trips)
{
	char ball;

	for (int i = 0; i < trips; i++)
		if (read(in, &ball, 1) != 1 || write(out, &ball, 1) != 1)
			errx(EXIT_FAILURE, "the other process has gone");
}

int main(int argc, char **argv)
{
	int there[2], back[2], trips, cpu;
	uint64_t start;

	if (argc != 5)
		errx(2, "usage: pingpong TRIPS CPU CGROUP CGROUP");
	trips = parse_number(argv[1], 1, INT_MAX / 2);
	cpu = parse_cpu(argv[2]);
	die_with_parent();
	if (pipe(there) < 0 || pipe(back) < 0 || write(there[1], "", 1) != 1)
		err(EXIT_FAILURE, "cannot make a pipe");

	if (fork_tied() == 0) {
		settle(argv[4], cpu);
		play(there[0], back[1], WARM_UP_TRIPS + trips);
		return EXIT_SUCCESS;
	}
	cw_close(&back[1]);
	settle(argv[3], cpu);
	play(back[0], there[1], WARM_UP_TRIPS);
	start = cw_now();
	play(back[0], there[1], trips);
	printf("%.1f\n", (double)(cw_now() - start) / (2.0 * trips));
	return EXIT_SUCCESS;
}
