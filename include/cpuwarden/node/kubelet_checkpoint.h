/* Kubelet's cpu_manager_state file, which we read and never write. */
#pragma once

#include "cpuwarden/policy/ledger.h"

struct cw_kubelet_checkpoint {
	enum cw_cpu_policy policy;
	struct cw_cpuset shared;
	struct cw_assignment *assignments;
	size_t count;
};

/* Returns -ENOENT if there is no such file. */
int cw_kubelet_checkpoint_read(const char *path, struct cw_kubelet_checkpoint *checkpoint,
			       struct cw_error *error);
void cw_kubelet_checkpoint_clear(struct cw_kubelet_checkpoint *checkpoint);
