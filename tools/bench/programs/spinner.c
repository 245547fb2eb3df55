/*
 * spinner SECONDS: from the time on its input, in nanoseconds of CLOCK_MONOTONIC, it only reads the
 * clock. Then it prints for how many seconds it was kept from that.
 */
#include "support.h"

/* Far longer than a turn of the loop. */
#define GAP_NS (2 * CW_MICROSECOND)

int main(int argc, char **argv)
{
	uint64_t length, last, lost = 0;
	char line[32];

	if (argc != 2)
		errx(2, "usage: spinner SECONDS");
	length = (uint64_t)parse_number(argv[1], 1, 60) * CW_SECOND;
	die_with_parent();
	if (!fgets(line, sizeof(line), stdin))
		errx(EXIT_FAILURE, "no time to start at was given");
	last = strtoull(line, NULL, 10);
	for (uint64_t end = last + length, now; last < end; last = now) {
		now = cw_now();
		if (now - last > GAP_NS)
			lost += now - last;
	}
	printf("%.6f\n", (double)lost / CW_SECOND);
	return EXIT_SUCCESS;
}
