#include "base/cpumask.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GROUP_BITS 32
#define GROUP_COUNT (CW_MAX_CPUS / GROUP_BITS)

int cw_cpumask_parse(const char *text, struct cw_cpuset *set)
{
	struct cw_cpuset parsed = { 0 };
	size_t groups = 1;

	for (const char *c = text; *c; c++)
		groups += *c == ',';
	while (groups-- > 0) {
		size_t digits = strspn(text, "0123456789abcdefABCDEF");
		const char *end = text + digits;
		uint64_t bits = strtoul(text, NULL, 16);

		if (digits < 1 || digits > GROUP_BITS / 4 ||
		    (groups ? *end != ',' : *end && strcmp(end, "\n") != 0))
			return -EINVAL;
		if (groups < GROUP_COUNT)
			parsed.words[groups / 2] |= bits << groups % 2 * GROUP_BITS;
		text = end + 1;
	}
	*set = parsed;
	return 0;
}

const char *cw_cpumask_format(const struct cw_cpuset *set, struct cw_cpulist *mask)
{
	char *end = mask->text;

	for (int group = GROUP_COUNT - 1; group >= 0; group--) {
		uint32_t bits = (uint32_t)(set->words[group / 2] >> group % 2 * GROUP_BITS);

		if (end != mask->text)
			end += sprintf(end, ",%08x", bits);
		else if (bits || group == 0)
			end += sprintf(end, "%x", bits);
	}
	return mask->text;
}
