/*
 * The containers whose creation or resize we have refused. Kubelet keeps asking for those and never
 * says that it has stopped, so a refusal counts for only a while.
 */
#pragma once

#include <stdint.h>
#include <sys/queue.h>

#include "base/error.h"
#include "model/identity.h"

struct cw_refused {
	LIST_ENTRY(cw_refused) link;
	struct cw_identity identity;
	struct cw_error reason;
	bool is_resize;
	uint64_t ends_ns;
};

/* { 0 } is empty. */
LIST_HEAD(cw_refusals, cw_refused);

/* Does nothing if memory has run out. */
void cw_refusals_note(struct cw_refusals *refusals, const struct cw_identity *identity,
		      bool is_resize, const char *reason, uint64_t now_ns);

/* A NULL `name` stands for all of the pod's containers. */
void cw_refusals_forget(struct cw_refusals *refusals, const char *pod_uid, const char *name);
void cw_refusals_expire(struct cw_refusals *refusals, uint64_t now_ns);
