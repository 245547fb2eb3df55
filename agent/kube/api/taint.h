/* Keeps our start-up taint on the Node, or off it. */
#pragma once

#include "kube/api/request.h"
#include "kube/api/retry.h"

struct cw_api_taint {
	const struct cw_api_server *server;
	const char *node_name;
	const char *key;

	enum cw_taint_wish wish;
	json_t *taints;  /* the Node's; NULL until it is seen */
	json_t *version; /* of the Node that has them */
	struct cw_api_request *request;
	struct cw_retry retry;
};

/* The first three members must be set, and the rest zero. Returns 0 or -ENOMEM. */
int cw_api_taint_start(struct cw_api_taint *taint);
void cw_api_taint_stop(struct cw_api_taint *taint);

void cw_api_taint_note_node(struct cw_api_taint *taint, const json_t *node);
void cw_api_taint_wish(struct cw_api_taint *taint, enum cw_taint_wish wish);
bool cw_api_taint_is_as_wished(const struct cw_api_taint *taint);
