#include "kernel/load.h"

#include <ctype.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"

#define SIZE_LIMIT (4 << 20)

/* The guest columns come after these, but are already included in USER and NICE. */
enum column {
	USER,
	NICE,
	SYSTEM,
	IDLE,
	IOWAIT,
	IRQ,
	SOFTIRQ,
	STEAL,
	COLUMN_COUNT,
};

static void read_line(const char *line, struct cw_load *load)
{
	const char *number = cw_text_after(line, "cpu");
	unsigned long cpu;
	char *rest;

	if (!number || !isdigit((unsigned char)*number))
		return;
	cpu = strtoul(number, &rest, 10);
	if (cpu >= CW_MAX_CPUS)
		return;
	cw_cpuset_add(&load->online, (int)cpu);
	for (enum column column = 0; column < COLUMN_COUNT; column++) {
		uint64_t *total = column == IDLE || column == IOWAIT ? load->idle : load->busy;
		uint64_t ticks = strtoull(rest, &rest, 10);

		total[cpu] += ticks;
		if (column == STEAL)
			load->steal[cpu] = ticks;
	}
}

int cw_load_read(const char *path, struct cw_load *load)
{
	CW_AUTO_FREE char *text = NULL;
	int r = cw_file_read(AT_FDCWD, path, SIZE_LIMIT, &text, NULL);

	if (r < 0)
		return r;
	memset(load, 0, sizeof(*load));
	for (char *rest = text; rest;)
		read_line(strsep(&rest, "\n"), load);
	return 0;
}

/* The kernel's idle and iowait counts can step back a little. */
static double growth(uint64_t before, uint64_t after)
{
	return after > before ? (double)(after - before) : 0;
}

double cw_load_between(const struct cw_load *before, const struct cw_load *after, int cpu)
{
	double busy = growth(before->busy[cpu], after->busy[cpu]);
	double all = busy + growth(before->idle[cpu], after->idle[cpu]);

	if (!cw_cpuset_has(&before->online, cpu) || !cw_cpuset_has(&after->online, cpu) || all == 0)
		return NAN;
	return busy / all;
}
