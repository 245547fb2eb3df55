/* Turns the longest intrusions on exclusive CPUs into incidents, at a limited rate. */
#pragma once

#include "allocate/allocator.h"
#include "kernel/bpf.h"

struct cw_intrusions;

struct cw_intrusions_config {
	struct cw_bpf *bpf;
	const struct cw_allocator *allocator;
	void (*report)(void *context, const struct cw_incident *incident);
	void *context;
};

/* Returns NULL for want of memory. Free it with free(). */
struct cw_intrusions *cw_intrusions_new(const struct cw_intrusions_config *config);

void cw_intrusions_add(struct cw_intrusions *intrusions, const struct cw_sample *intrusion);

/* To be called each second, or more often. */
void cw_intrusions_report(struct cw_intrusions *intrusions);

/* Whether a host process has intruded since the last call. */
bool cw_intrusions_take_host(struct cw_intrusions *intrusions);
