/* The methods that the runtime calls on a plugin, for the length of one connection. */
#pragma once

#include "kube/nri/nri.h"
#include "nri.pb-c.h"

#define CW_NRI_MAX_PIECES 1024

struct cw_nri_service {
	const struct cw_nri_handlers *handlers;
	void *context;
	char runtime[128]; /* its name and version, fit to print */
	bool synchronized;
	bool is_postponed; /* the last call has no answer, and is to be made again */

	/* A Synchronize that is not complete yet. */
	Wire__SynchronizeRequest *pieces[CW_NRI_MAX_PIECES];
	size_t piece_count;
	size_t piece_bytes;
	size_t piece_objects;
};

/* Forgets the connection, and keeps the handlers. */
void cw_nri_service_reset(struct cw_nri_service *service);

/* The outcome of a call. `code` is a gRPC status; the payload counts only if that is 0. */
struct cw_nri_answer {
	int32_t code;
	struct cw_error reason;
	ProtobufCBinaryData payload;
};

static inline void cw_nri_answer_clear(struct cw_nri_answer *answer)
{
	cw_free(&answer->payload.data);
}

/* A refusal is an answer. After a failure the connection must be dropped. */
int cw_nri_service_call(struct cw_nri_service *service, const Wire__Request *request,
			struct cw_nri_answer *answer, struct cw_error *error);
