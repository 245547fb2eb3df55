/* Turns intruders' longest stints into incidents, at a limited rate. Ordinary thread. */
#pragma once

#include "kernel/bpf.h"
#include "model/incident.h"

struct cw_intrusions;

struct cw_intrusions_config {
	struct cw_bpf *bpf;
	/* Returns false for a container that is gone. */
	bool (*identify)(void *context, uint64_t cgroup_id, struct cw_identity *identity);
	void (*report)(void *context, const struct cw_incident *incident);
	void *context;
};

/* Returns NULL for want of memory. Free it with free(). */
struct cw_intrusions *cw_intrusions_new(const struct cw_intrusions_config *config);

/* To be called each second. Returns whether a host process has intruded since the last call. */
bool cw_intrusions_collect(struct cw_intrusions *intrusions);
