/* The kernel's command line, read as the kernel reads it. */
#pragma once

#include "base/cpuset.h"

struct cw_argument {
	char value[4096];
};

/* Finds the last parameter called `name`. Returns false, and an empty value, if there is none. */
bool cw_command_line_find(const char *line, const char *name, struct cw_argument *argument);

/*
 * Reads a list such as "1,4-N:1/2" or "all", where N is `last_cpu`. For one that the kernel would
 * refuse, it gives no CPU.
 */
struct cw_cpuset cw_command_line_cpus(const char *list, int last_cpu);
