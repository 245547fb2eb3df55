/* Gives a container the CPUs that it asks for, or refuses. Each call changes all or nothing. */
#pragma once

#include "allocate/state.h"

/* A container's first attempt. It is counted as kubelet counts it, and its refusal is reported. */
int cw_admit(struct cw_allocator *allocator, const struct cw_container_info *info,
	     const struct cw_pod_spec *pod, struct cw_refusal *refusal);

/* A later attempt, which is not counted, and whose refusal is not reported. */
void cw_admit_again(struct cw_allocator *allocator, const struct cw_container_info *info,
		    const struct cw_pod_spec *pod);

int cw_resize(struct cw_allocator *allocator, const struct cw_container_info *info,
	      struct cw_refusal *refusal);

/* Takes back the transaction's grants. `info` is the container that asked, or NULL. */
void cw_revoke(struct cw_allocator *allocator, const struct cw_container_info *info);

/* For a first attempt or a resize that only the kernel refused. */
void cw_report_late_refusal(struct cw_allocator *allocator, const struct cw_container_info *info,
			    struct cw_refusal *refusal);

/* Adds to a refusal of named CPUs the names of the workloads that hold them. */
void cw_name_holders(const struct cw_allocator *allocator, const struct cw_container_info *info,
		     struct cw_error *error);

/*
 * For a resize that was refused but that the runtime carries out anyway. If an owner has grown,
 * notes that it is owed CPUs and returns true.
 */
bool cw_owe_growth(struct cw_allocator *allocator, const struct cw_container_info *info);
