/*
 * Stands between the sources of kubelet's containers and the allocator, and adds what neither a
 * bundle nor NRI can tell: the operator's rules, the pod as the API server has it, its claims, and
 * where kubelet has put its devices.
 */
#pragma once

#include "base/selector.h"
#include "kube/api/api.h"
#include "model/request.h"
#include "model/role.h"
#include "source/dra/claims.h"
#include "source/pod_devices.h"

/* Nothing was done, because kubelet is being asked. Emit the request again once it has answered. */
#define CW_EPOSTPONED EINPROGRESS

struct cw_pod_facts {
	struct cw_sink next;
	enum cw_role role;
	const struct cw_cpuset *reserved; /* the CPUs that are reserved now */
	const struct cw_api *api;         /* may be NULL */
	const char *reserved_namespaces;  /* comma-separated */
	const char *exclusive_namespaces; /* likewise; NULL for all */
	const char *tuning_namespaces;    /* likewise; NULL for none */
	const struct cw_selector *exclusive_selector;
	const struct cw_claims *claims; /* both NULL unless we allocate */
	struct cw_pod_devices *devices;
};

/* The handler of a sink whose context is a struct cw_pod_facts. It may return -CW_EPOSTPONED. */
int cw_pod_facts_handle(void *facts, const struct cw_request *event, struct cw_answer *answer);

/* Why a container gets no CPUs of its own. Returns false if there is nothing to add to `info`. */
bool cw_pod_facts_explain(const struct cw_pod_facts *facts, const struct cw_container_info *info,
			  struct cw_error *why);
