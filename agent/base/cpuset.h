/* A set of logical CPUs. It is a plain value: { 0 } is empty, and assignment copies. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define CW_MAX_CPUS 1024
#define CW_CPUSET_WORDS (CW_MAX_CPUS / 64)

struct cw_cpuset {
	uint64_t words[CW_CPUSET_WORDS];
};

/* Room for the longest list: two CPUs of every three, as in "0-1,3-4,...". */
struct cw_cpulist {
	char text[CW_MAX_CPUS * 3];
};

/* A cw_cpuset can also hold a set of NUMA nodes, which always fits in the first word. */
static inline struct cw_cpuset cw_cpuset_of_word(uint64_t word)
{
	return (struct cw_cpuset){ { word } };
}

static inline void cw_cpuset_add(struct cw_cpuset *set, int cpu)
{
	set->words[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

static inline void cw_cpuset_remove(struct cw_cpuset *set, int cpu)
{
	set->words[cpu / 64] &= ~(UINT64_C(1) << (cpu % 64));
}

static inline bool cw_cpuset_has(const struct cw_cpuset *set, int cpu)
{
	return set->words[cpu / 64] >> (cpu % 64) & 1;
}

struct cw_cpuset cw_cpuset_or(const struct cw_cpuset *a, const struct cw_cpuset *b);
struct cw_cpuset cw_cpuset_and(const struct cw_cpuset *a, const struct cw_cpuset *b);
struct cw_cpuset cw_cpuset_minus(const struct cw_cpuset *a, const struct cw_cpuset *b);

int cw_cpuset_count(const struct cw_cpuset *set);
bool cw_cpuset_is_empty(const struct cw_cpuset *set);
bool cw_cpuset_equal(const struct cw_cpuset *a, const struct cw_cpuset *b);
bool cw_cpuset_overlaps(const struct cw_cpuset *a, const struct cw_cpuset *b);
bool cw_cpuset_is_subset(const struct cw_cpuset *part, const struct cw_cpuset *whole);

/* The lowest CPU above `after`, or -1. */
int cw_cpuset_next(const struct cw_cpuset *set, int after);

#define cw_cpuset_foreach(cpu, set)                                                                \
	for (int(cpu) = cw_cpuset_next(set, -1); (cpu) >= 0; (cpu) = cw_cpuset_next(set, cpu))

/*
 * Reads a list such as "0-3,8", with any white space around its items. Returns -EINVAL if it is
 * malformed and -ERANGE for a CPU from CW_MAX_CPUS on; `set` is then untouched.
 */
int cw_cpuset_parse(const char *text, struct cw_cpuset *set);

/* Parses a list that a user typed. An empty list is an error. Messages begin with `name`. */
int cw_cpuset_read(const char *name, const char *text, struct cw_cpuset *set,
		   struct cw_error *error);

/* For the kernel's lists, which can name every possible CPU: drops CPUs from CW_MAX_CPUS on. */
int cw_cpuset_parse_possible(const char *text, struct cw_cpuset *set);

/* Formats the set as the kernel and kubelet do, and returns the text in `list`. */
const char *cw_cpuset_format(const struct cw_cpuset *set, struct cw_cpulist *list);

/* The list as a string that lasts to the end of the enclosing block. */
#define CW_CPULIST(set) cw_cpuset_format(set, &(struct cw_cpulist){ "" })
