/*
 * The DRA driver. It offers the free CPUs to the scheduler, and gives a claim its CPUs when kubelet
 * prepares it, before any container of the pod exists.
 */
#pragma once

#include "kube/dra/claim_status.h"
#include "model/request.h"
#include "source/dra/claims.h"

struct cw_dra_driver;

/* What is pointed to must outlive the source. */
struct cw_dra_driver_config {
	const struct cw_api *api; /* may be NULL unless it `serves` */
	struct cw_claims *claims;
	struct cw_sink sink;
	const char *kubelet_directory;
	const char *exclusive_namespaces; /* comma-separated; NULL for all */
	bool serves; /* if false, it only looks after the claims that an earlier agent prepared */

	/* Why no container can be placed before it starts, or NULL. */
	const char *(*why_unable)(void *context);
	bool (*is_paused)(void *context);
	bool (*has_cgroup)(void *context, const char *pod_uid);
	json_t *(*devices)(void *context);  /* what there is to offer to the scheduler */
	void (*on_prepared)(void *context); /* called before kubelet gets the answer */
	cw_claim_cpus *cpus_of;
	void *context;
};

/* Returns NULL for want of memory. It does nothing until its first check. */
struct cw_dra_driver *cw_dra_driver_new(const struct cw_dra_driver_config *config);
void cw_dra_driver_free(struct cw_dra_driver **driver);

/* Updates the record, the socket and the ResourceSlices. Call it after the allocator's sync. */
void cw_dra_driver_check(struct cw_dra_driver *driver);

bool cw_dra_driver_is_registered(const struct cw_dra_driver *driver);

/* Lists the containers that prepared claims give CPUs to. The caller frees the list. */
int cw_dra_driver_list_claimants(const struct cw_dra_driver *driver,
				 struct cw_container_info **list, size_t *count);
