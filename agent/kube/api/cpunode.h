/*
 * Keeps this node's CPUNode, whoever deletes or changes it. It writes at a bounded rate, and needs
 * list, watch, create and update on cpunodes.
 */
#pragma once

#include "kube/api/api.h"

struct cw_api_cpunode;

struct cw_api_cpunode_config {
	const struct cw_api *api;
	/* Called once, before the first write, with the status that an earlier agent has left. */
	void (*found)(void *context, const json_t *status);
	void *context;
};

/* Writes nothing until it is given a status. Returns NULL for want of memory. */
struct cw_api_cpunode *cw_api_cpunode_new(const struct cw_api_cpunode_config *config);
void cw_api_cpunode_free(struct cw_api_cpunode **cpunode);

/* Takes a reference. */
void cw_api_cpunode_publish(struct cw_api_cpunode *cpunode, json_t *status);

/* The same whatever the rate, and runs the event loop until it is written or the time is up. */
void cw_api_cpunode_publish_last(struct cw_api_cpunode *cpunode, json_t *status,
				 uint64_t timeout_ns);
