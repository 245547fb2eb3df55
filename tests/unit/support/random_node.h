/* A node on which random things happen, with an allocator driven as the daemon drives it. */
#pragma once

#include <stdio.h>

#include "allocate/allocator.h"

#define NODE_PODS 5
#define NODE_POD_SIZE 3
#define NODE_SLOTS (NODE_PODS * NODE_POD_SIZE)

enum node_event {
	/* The request types come first. */
	NODE_RESTART = CW_REQUEST_RETRY + 1,
	NODE_LOST_CHECKPOINT,
	NODE_NO_TOPOLOGY,
	NODE_REFUSAL,
	NODE_UNDO,
	NODE_ADOPTION,
	NODE_SHORTAGE,
	NODE_EVENT_COUNT,
};

struct node_container {
	struct cw_container_info info;
	uint64_t cgroup_id; /* 0 unless it runs */
	bool is_admitted;
	struct cw_target target; /* the enforcer's copy */
};

struct node_assignments {
	struct cw_assignment entries[NODE_SLOTS];
	size_t count;
};

/* All that a step may change. */
struct node_state {
	struct node_container containers[NODE_SLOTS];
	struct cw_pools pools; /* the enforcer's copy */
	struct node_assignments saved;
};

struct node_step {
	enum cw_request_type type;
	const struct node_container *subject;
	const char *pod_uid;
	bool is_refused, is_undone, is_checkpoint_lost;
	struct cw_cpuset claimed, adopted;
};

struct node {
	struct cw_topology machine;
	struct cw_topology topology; /* with the CPUs that are online now */
	struct cw_policy_config config;
	struct cw_ledger *ledger;
	struct cw_allocator *allocator;
	uint64_t last_id;

	struct node_state now, before;
	struct node_step step; /* the last request */
	unsigned int *events;  /* how often each node_event has occurred */
	FILE *log;
	void (*check)(const struct node *node); /* after each request, once the node is synced */
};

/* The caller seeds random_machine.h, and sets the last three fields. */
void node_boot(struct node *node);
void node_take_step(struct node *node);
void node_end_all_pods(struct node *node);
void node_clear(struct node *node);

const char *node_event_name(int event);
