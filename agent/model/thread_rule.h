/* Where a workload's threads belong, by their names: "rx-*=own,fifo:80; *=rest". */
#pragma once

#include "base/cpuset.h"

#define CW_MAX_THREAD_RULES 16
/* Room for a workload's rules as text. The agent may add two of its own for a virtual machine. */
#define CW_THREAD_RULES_SIZE 256
#define CW_MAX_THREAD_RULES_LENGTH 220
/* One below the maximum, so that the agent's loop can always run at a higher priority. */
#define CW_MAX_THREAD_PRIORITY 98

enum cw_where {
	CW_WHERE_ANY,  /* it is left alone */
	CW_WHERE_OWN,  /* on one of the workload's CPUs, which no other `own` thread has */
	CW_WHERE_REST, /* on the workload's CPUs that no `own` thread has */
	CW_WHERE_MIXED,
	CW_WHERE_LIST,
};

struct cw_thread_rule {
	char pattern[64];
	enum cw_where where;
	struct cw_cpuset cpus; /* for CW_WHERE_LIST */
	int priority;          /* under SCHED_FIFO; 0 leaves its scheduling alone */
};

/* { 0 } has none. */
struct cw_thread_rules {
	struct cw_thread_rule each[CW_MAX_THREAD_RULES + 2];
	size_t count;
};

#define cw_thread_rules_foreach(rule, rules)                                                       \
	for (const struct cw_thread_rule *(rule) = (rules)->each;                                  \
	     (rule) < (rules)->each + (rules)->count; (rule)++)

/*
 * Checks the rules in `more`, which semicolons or newlines separate, and appends them to `text` in
 * canonical form. After -EINVAL, `text` is unchanged.
 */
int cw_thread_rules_append(char text[CW_THREAD_RULES_SIZE], const char *more,
			   struct cw_error *error);

/* For text that has already been checked. Parsing stops at the first bad rule. */
void cw_thread_rules_parse(const char *text, struct cw_thread_rules *rules);

bool cw_thread_rule_matches(const struct cw_thread_rule *rule, const char *name);

/* The first rule that matches the name. NULL if none does, or if that rule says `any`. */
const struct cw_thread_rule *cw_thread_rule_for(const struct cw_thread_rules *rules,
						const char *name);

bool cw_thread_rules_use(const struct cw_thread_rules *rules, enum cw_where where);
int cw_thread_rules_top_priority(const struct cw_thread_rules *rules);

/* The CPUs of `own` that no rule lists. The places `own` and `rest` use only these. */
struct cw_cpuset cw_thread_rules_unlisted(const struct cw_thread_rules *rules,
					  const struct cw_cpuset *own);

/* How many threads can each have an unlisted CPU. A `rest` rule keeps one CPU back. */
int cw_thread_rules_capacity(const struct cw_thread_rules *rules, const struct cw_cpuset *own);

/* The number in the name that QEMU gives a vCPU's thread, as in "CPU 3/KVM"; else -1. */
int cw_vcpu_of_thread(const char *name);
