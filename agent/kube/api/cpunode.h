/*
 * Keeps this node's CPUNode, whoever deletes or changes it. It writes at a bounded rate, and needs
 * list, watch, create and update on cpunodes.
 */
#pragma once

#include "kube/api/api.h"

struct cw_api_cpunode;

struct cw_api_cpunode_config {
	const struct cw_api *api;
	/* If an earlier agent has left an object, this gets its status before the first write. */
	void (*found)(void *context, const json_t *status);
	void *context;
};

/* Writes nothing until it is given a status. Returns NULL for want of memory. */
struct cw_api_cpunode *cw_api_cpunode_new(const struct cw_api_cpunode_config *config);
void cw_api_cpunode_free(struct cw_api_cpunode **cpunode);

/* Takes a reference. */
void cw_api_cpunode_publish(struct cw_api_cpunode *cpunode, json_t *status);

/* Writes the status at once, and runs the event loop until that is done or the time is up. */
void cw_api_cpunode_publish_last(struct cw_api_cpunode *cpunode, json_t *status,
				 uint64_t timeout_ns);
