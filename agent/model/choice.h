/* CPUs that something on the host has chosen for itself, without us. */
#pragma once

#include <stddef.h>

#include "base/cpuset.h"

enum cw_choice_kind {
	CW_CHOICE_CPUSET,   /* a cgroup's, or a unit's AllowedCPUs= */
	CW_CHOICE_AFFINITY, /* a thread's */
	CW_CHOICE_SETTING,  /* a unit's CPUAffinity= */
	CW_CHOICE_LAUNCHER, /* the arguments of taskset or numactl */
	/* These two name the CPUs of NUMA nodes, and matter only to the one who has the memory. */
	CW_CHOICE_MEMORY_POLICY,
	CW_CHOICE_PAGES,
};

struct cw_choice {
	enum cw_choice_kind kind;
	struct cw_cpuset cpus;
	bool is_firm;     /* root stands behind it, so it can have a request refused */
	bool stops_start; /* with none of these CPUs, its owner would fail to start */
	bool needs_all;   /* or even with one missing */
	const char *cgroup;
	const char *who, *how; /* a subject and its predicate: "db.service", "has CPUAffinity=2" */
};

/* { 0 } is empty. It owns its texts. */
struct cw_choices {
	struct cw_choice *each;
	size_t count;
	bool is_partial; /* systemd has yet to tell of its units */
};

#define cw_choices_foreach(choice, choices)                                                        \
	for (const struct cw_choice *(choice) = (choices)->each;                                   \
	     (choice) && (choice) < (choices)->each + (choices)->count; (choice)++)

/* Copies it, unless it has no CPUs or repeats one of the same owner's. Returns 0 or -ENOMEM. */
int cw_choices_add(struct cw_choices *choices, const struct cw_choice *choice);
int cw_choices_add_all(struct cw_choices *choices, const struct cw_choices *more);
/* Drops those of one owner, and returns whether it had any. */
bool cw_choices_remove(struct cw_choices *choices, const char *who);
void cw_choices_clear(struct cw_choices *choices);

static inline bool cw_choice_is_of_memory(const struct cw_choice *choice)
{
	return choice->kind >= CW_CHOICE_MEMORY_POLICY;
}

/* Whether it was made in that cgroup or below, and whether above. An empty path is nowhere. */
bool cw_choice_is_within(const struct cw_choice *choice, const char *cgroup);
bool cw_choice_is_above(const struct cw_choice *choice, const char *cgroup);

/* Whether its owner can do with only these CPUs. */
bool cw_choice_is_met(const struct cw_choice *choice, const struct cw_cpuset *cpus);

/* Says what it loses if only `rest` is left to it. */
struct cw_error cw_choice_describe_loss(const struct cw_choice *choice,
					const struct cw_cpuset *lost, const struct cw_cpuset *rest);
