/* A workload that asks for CPUs, and what the agent believes of it. */
#pragma once

#include <jansson.h>

#include "model/demand.h"
#include "model/identity.h"
#include "model/memory.h"

#define CW_PLACED_UNKNOWN (-1)

/* It borrows its texts. */
struct cw_subject {
	struct cw_identity identity;
	const char *cgroup; /* may be empty */
	struct cw_cpuset own, mixed;
	const struct cw_demand *demand;     /* NULL unless it runs on CPUs of its own */
	const struct cw_memory_map *memory; /* NULL if that is not known */
	bool may_be_bound; /* its memory is not bound, and nothing is known to prevent binding */
	const char *thread_rules; /* those in force, or NULL */
	int vcpus_per_core;
	const char *shortage;      /* why it has fewer CPUs than it asks for, or NULL */
	const char *why_elsewhere; /* why its real processes are not in its cgroup, or NULL */
	/* When it was placed, in clock ticks since boot. Older processes have run on other CPUs. */
	int64_t placed_ticks;

	json_t *conditions;
};

/* { 0 } is empty. */
struct cw_subjects {
	struct cw_subject *each;
	size_t count;
};

#define cw_subjects_foreach(subject, subjects)                                                     \
	for (struct cw_subject * (subject) = (subjects)->each;                                     \
	     (subject) && (subject) < (subjects)->each + (subjects)->count; (subject)++)

/* Finds the subject with that identity, or adds it. Returns NULL if out of memory. */
struct cw_subject *cw_subjects_get(struct cw_subjects *subjects,
				   const struct cw_identity *identity);
/* A NULL `name` fits any. Returns NULL if there is none. */
struct cw_subject *cw_subjects_find(const struct cw_subjects *subjects, const char *pod_uid,
				    const char *name);
void cw_subjects_clear(struct cw_subjects *subjects);
