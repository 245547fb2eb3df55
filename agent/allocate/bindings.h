/*
 * Which owners' memory is bound to which NUMA nodes. A workload that outgrows its nodes is
 * OOM-killed, so it is bound only to nodes that have room for it, in addition to all the workloads
 * that are already bound there.
 */
#pragma once

#include "allocate/state.h"

/* Whether the container asks for a binding, or gets one by the agent's default. */
bool cw_wants_binding(const struct cw_allocator *allocator, const struct cw_container_info *info);

/* Decides the binding again if the container's nodes have changed. Call before making a target. */
void cw_binding_update(struct cw_allocator *allocator, const struct cw_container_info *info);

/*
 * Call before a container's new request, so that room is checked again. The binding is kept only if
 * it is in force and the container has its CPUs.
 */
void cw_binding_forget_refusal(struct cw_allocator *allocator,
			       const struct cw_container_info *info);

/* Returns 0 if the container is not bound. */
uint64_t cw_bound_nodes(const struct cw_allocator *allocator, const struct cw_container_info *info);

/* Why a container that wants a binding has none. NULL if it has one, or may yet get one. */
const char *cw_why_not_bound(const struct cw_allocator *allocator,
			     const struct cw_container_info *info);

bool cw_binding_lacks_room(const struct cw_allocator *allocator,
			   const struct cw_container_info *info);

/* The memory that a container needs and the room that there is, before it gets CPUs. */
struct cw_room {
	const struct cw_allocator *allocator;
	const struct cw_container_info *info;
	struct cw_memory_facts facts;
	struct cw_memory need;
};

/* Returns false if the container will not be bound, in which case room does not matter. */
bool cw_room_measure(const struct cw_allocator *allocator, const struct cw_container_info *info,
		     struct cw_room *room);

/* The CPUs of the nodes that the container names, or else of each node that could hold it alone. */
struct cw_cpuset cw_room_best_cpus(const struct cw_room *room);

/* Fails, with the numbers, unless the container's memory would fit if it had those CPUs. */
int cw_room_check(const struct cw_room *room, const struct cw_cpuset *cpus, struct cw_error *error);

void cw_bindings_clear(struct cw_allocator *allocator);
