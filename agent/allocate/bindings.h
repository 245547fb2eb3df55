/*
 * Which owners' memory is bound to which NUMA nodes. A workload that outgrows its nodes is killed,
 * so it is bound only where there is room for it, beside all that are bound there already.
 */
#pragma once

#include "allocate/state.h"

/* Whether it asks for that, or gets it by the agent's default. */
bool cw_wants_binding(const struct cw_allocator *allocator, const struct cw_container_info *info);

/* Decides anew if its nodes have changed. It comes before its target is made. */
void cw_binding_update(struct cw_allocator *allocator, const struct cw_container_info *info);

/* Before a new request of its: room is looked for again, unless it is bound and has its CPUs. */
void cw_binding_forget_refusal(struct cw_allocator *allocator,
			       const struct cw_container_info *info);

/* 0 if it is not bound. */
uint64_t cw_bound_nodes(const struct cw_allocator *allocator, const struct cw_container_info *info);

/* For one that wants a binding. NULL if it has one, or may yet get one. */
const char *cw_why_not_bound(const struct cw_allocator *allocator,
			     const struct cw_container_info *info);

bool cw_binding_lacks_room(const struct cw_allocator *allocator,
			   const struct cw_container_info *info);

/* For one that is about to get CPUs. */
struct cw_room {
	const struct cw_allocator *allocator;
	const struct cw_container_info *info;
	struct cw_memory_facts facts;
	struct cw_memory need;
};

/* Returns false if it is not to be bound, so that room does not matter. */
bool cw_room_measure(const struct cw_allocator *allocator, const struct cw_container_info *info,
		     struct cw_room *room);

/* The CPUs of the nodes that it names, or else of each node that could hold it alone. */
struct cw_cpuset cw_room_best_cpus(const struct cw_room *room);

/* Fails, with the numbers, unless it would fit if it had those CPUs. */
int cw_room_check(const struct cw_room *room, const struct cw_cpuset *cpus, struct cw_error *error);

void cw_bindings_clear(struct cw_allocator *allocator);
