/* Keeps the kernel in step with the ledger. Everything here runs on the real-time loop. */
#pragma once

#include <event2/event.h>

#include "kernel/bpf.h"
#include "model/counters.h"

#define CW_MAX_FENCES 4

struct cw_enforcer;

enum cw_on_escape {
	CW_ON_ESCAPE_AUTO,
	CW_ON_ESCAPE_RETURN,
	CW_ON_ESCAPE_REPORT,
};

/* What is pointed to must outlive the enforcer. */
struct cw_enforcer_config {
	const struct cw_hierarchy *hierarchy;
	struct cw_bpf *bpf;
	struct cw_ledger *ledger;
	uint64_t period_ns;
	enum cw_on_escape on_escape;
	bool watch_writes;
	bool observe;
	/* The Burstable and BestEffort parents to keep off exclusive CPUs, where they exist. */
	char fences[CW_MAX_FENCES][CW_CGROUP_PATH_SIZE];
	size_t fence_count;
	int incident_fd; /* a non-blocking pipe for struct cw_incident */
	int scan_fd;     /* an eventfd that asks for cw_bpf_scan_tasks() */
	int revision_fd; /* an eventfd that says a container has a new revision; or -1 */
};

int cw_enforcer_new(struct event_base *base, const struct cw_enforcer_config *config,
		    struct cw_enforcer **enforcer, struct cw_error *error);
void cw_enforcer_free(struct cw_enforcer **enforcer);

/* The ledger changes only inside this call. */
int cw_enforcer_handle(struct cw_enforcer *enforcer, const struct cw_event *event,
		       struct cw_answer *answer);

struct cw_cpuset cw_enforcer_exclusive(const struct cw_enforcer *enforcer);

/* Returns false if no container has that cgroup. */
bool cw_enforcer_identify(const struct cw_enforcer *enforcer, uint64_t cgroup_id,
			  struct cw_identity *identity);

/* The caller frees the result, which is NULL for want of memory. */
struct cw_snapshot *cw_enforcer_snapshot(const struct cw_enforcer *enforcer);
