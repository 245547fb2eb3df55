#include "base/cpuset.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct cw_cpuset cw_cpuset_or(const struct cw_cpuset *a, const struct cw_cpuset *b)
{
	struct cw_cpuset result;

	for (int i = 0; i < CW_CPUSET_WORDS; i++)
		result.words[i] = a->words[i] | b->words[i];
	return result;
}

struct cw_cpuset cw_cpuset_and(const struct cw_cpuset *a, const struct cw_cpuset *b)
{
	struct cw_cpuset result;

	for (int i = 0; i < CW_CPUSET_WORDS; i++)
		result.words[i] = a->words[i] & b->words[i];
	return result;
}

struct cw_cpuset cw_cpuset_minus(const struct cw_cpuset *a, const struct cw_cpuset *b)
{
	struct cw_cpuset result;

	for (int i = 0; i < CW_CPUSET_WORDS; i++)
		result.words[i] = a->words[i] & ~b->words[i];
	return result;
}

int cw_cpuset_count(const struct cw_cpuset *set)
{
	int count = 0;

	for (int i = 0; i < CW_CPUSET_WORDS; i++)
		if (set->words[i])
			count += __builtin_popcountll(set->words[i]);
	return count;
}

bool cw_cpuset_is_empty(const struct cw_cpuset *set)
{
	return !cw_cpuset_overlaps(set, set);
}

bool cw_cpuset_equal(const struct cw_cpuset *a, const struct cw_cpuset *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

bool cw_cpuset_overlaps(const struct cw_cpuset *a, const struct cw_cpuset *b)
{
	uint64_t common = 0;

	for (int i = 0; i < CW_CPUSET_WORDS; i++)
		common |= a->words[i] & b->words[i];
	return common != 0;
}

bool cw_cpuset_is_subset(const struct cw_cpuset *part, const struct cw_cpuset *whole)
{
	struct cw_cpuset outside = cw_cpuset_minus(part, whole);

	return cw_cpuset_is_empty(&outside);
}

int cw_cpuset_next(const struct cw_cpuset *set, int after)
{
	for (int cpu = after + 1; cpu < CW_MAX_CPUS; cpu = (cpu / 64 + 1) * 64) {
		uint64_t rest = set->words[cpu / 64] >> (cpu % 64);

		if (rest)
			return cpu + __builtin_ctzll(rest);
	}
	return -1;
}

static const char *skip_space(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

/* Returns the CPU at `*text` and steps over it, or -errno. */
static int parse_cpu(const char **text, unsigned long limit)
{
	const char *start = skip_space(*text);
	unsigned long cpu;
	char *end;

	if (!isdigit((unsigned char)*start))
		return -EINVAL;
	cpu = strtoul(start, &end, 10);
	*text = skip_space(end);
	return cpu < limit ? (int)cpu : -ERANGE;
}

static int parse_list(const char *text, unsigned long limit, struct cw_cpuset *set)
{
	struct cw_cpuset parsed = { 0 };

	for (bool more = *skip_space(text); more; more = *text++) {
		int first = parse_cpu(&text, limit);
		int last = first;

		if (first < 0)
			return first;
		if (*text == '-') {
			text++;
			last = parse_cpu(&text, limit);
			if (last < 0)
				return last;
		}
		if (last < first || (*text && *text != ','))
			return -EINVAL;
		for (int cpu = first; cpu <= last && cpu < CW_MAX_CPUS; cpu++)
			cw_cpuset_add(&parsed, cpu);
	}
	*set = parsed;
	return 0;
}

int cw_cpuset_parse(const char *text, struct cw_cpuset *set)
{
	return parse_list(text, CW_MAX_CPUS, set);
}

int cw_cpuset_read(const char *name, const char *text, struct cw_cpuset *set,
		   struct cw_error *error)
{
	int r = cw_cpuset_parse(text, set);

	if (r == -ERANGE)
		return cw_fail(error, -EINVAL, "%s cannot be '%.200s'; the highest CPU is %d", name,
			       text, CW_MAX_CPUS - 1);
	if (r < 0 || cw_cpuset_is_empty(set))
		return cw_fail(error, -EINVAL,
			       "%s cannot be '%.200s'; give a CPU list, such as 2-3,8", name, text);
	return 0;
}

int cw_cpuset_parse_possible(const char *text, struct cw_cpuset *set)
{
	return parse_list(text, INT_MAX, set);
}

const char *cw_cpuset_format(const struct cw_cpuset *set, struct cw_cpulist *list)
{
	char *end = list->text;
	int first, last = -1;

	*end = '\0';
	while ((first = cw_cpuset_next(set, last)) >= 0) {
		last = first;
		while (last + 1 < CW_MAX_CPUS && cw_cpuset_has(set, last + 1))
			last++;
		end += sprintf(end, "%s%d", end == list->text ? "" : ",", first);
		if (last > first)
			end += sprintf(end, "-%d", last);
	}
	return list->text;
}
