/*
 * Stands between the sources of kubelet's containers and the enforcer, and adds what neither a
 * bundle nor NRI can tell: the operator's rules, and the pod as the API server has it.
 */
#pragma once

#include "base/selector.h"
#include "kube/api/api.h"
#include "model/request.h"

struct cw_pod_facts {
	struct cw_sink next;
	const struct cw_api *api;         /* may be NULL */
	const char *reserved_namespaces;  /* comma-separated */
	const char *exclusive_namespaces; /* likewise; NULL for all */
	const struct cw_selector *exclusive_selector;
};

/* The handler of a sink whose context is a struct cw_pod_facts. */
int cw_pod_facts_handle(void *facts, const struct cw_request *event, struct cw_answer *answer);
