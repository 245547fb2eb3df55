/* CPUs that something on the host has chosen for itself, without us. */
#pragma once

#include <stddef.h>

#include "base/cpuset.h"

enum cw_choice_kind {
	CW_CHOICE_CPUSET,   /* a cgroup's, or a unit's AllowedCPUs= */
	CW_CHOICE_AFFINITY, /* a thread's */
	CW_CHOICE_SETTING,  /* a unit's CPUAffinity= */
	CW_CHOICE_LAUNCHER, /* the arguments of taskset or numactl */
	/* These two hold the CPUs of some NUMA nodes, and matter only to the memory's owner. */
	CW_CHOICE_MEMORY_POLICY,
	CW_CHOICE_PAGES,
};

struct cw_choice {
	enum cw_choice_kind kind;
	struct cw_cpuset cpus;
	bool is_firm;     /* root made this choice, so it can cause a request to be refused */
	bool stops_start; /* whoever chose these CPUs would fail to start with none of them */
	bool needs_all;   /* the same is true if even one CPU is missing */
	const char *cgroup;
	const char *who, *how; /* a subject and its predicate: "db.service", "has CPUAffinity=2" */
};

/* { 0 } is empty. It owns its texts. */
struct cw_choices {
	struct cw_choice *each;
	size_t count;
	bool is_partial; /* systemd has not yet reported its units' settings */
};

#define cw_choices_foreach(choice, choices)                                                        \
	for (const struct cw_choice *(choice) = (choices)->each;                                   \
	     (choice) && (choice) < (choices)->each + (choices)->count; (choice)++)

/*
 * Adds a copy of `choice`, unless it has no CPUs or repeats a choice with the same `who`. Returns 0
 * or -ENOMEM.
 */
int cw_choices_add(struct cw_choices *choices, const struct cw_choice *choice);
int cw_choices_add_all(struct cw_choices *choices, const struct cw_choices *more);
/* Drops the choices of `who`, and returns whether there were any. */
bool cw_choices_remove(struct cw_choices *choices, const char *who);
void cw_choices_clear(struct cw_choices *choices);

static inline bool cw_choice_is_of_memory(const struct cw_choice *choice)
{
	return choice->kind >= CW_CHOICE_MEMORY_POLICY;
}

/*
 * Whether the choice was made in `cgroup` or below it, and whether it was made above it. An empty
 * `cgroup` matches nothing.
 */
bool cw_choice_is_within(const struct cw_choice *choice, const char *cgroup);
bool cw_choice_is_above(const struct cw_choice *choice, const char *cgroup);

/* Whether whoever made the choice can still run if only `cpus` are left. */
bool cw_choice_is_met(const struct cw_choice *choice, const struct cw_cpuset *cpus);

/* A message that says which CPUs the choice loses, and what follows if only `rest` remain. */
struct cw_error cw_choice_describe_loss(const struct cw_choice *choice,
					const struct cw_cpuset *lost, const struct cw_cpuset *rest);
