/* Kubelet's cpu_manager_state file, which we never write ourselves. */
#pragma once

#include <jansson.h>

#include "policy/ledger.h"

/* The container name for the CPUs that a pod holds beyond those of its containers. */
#define CW_POD_REMAINDER "(pod)"

struct cw_kubelet_checkpoint {
	enum cw_cpu_policy policy;
	struct cw_cpuset shared;
	struct cw_assignment *assignments; /* the file has no kinds, so all are app containers */
	size_t count;
	bool verified; /* false for a checksum of 0, and for the form with a `promised` map */
};

/* Returns -ENOENT if there is no such file. */
int cw_kubelet_checkpoint_read(const char *path, struct cw_kubelet_checkpoint *checkpoint,
			       struct cw_error *error);
/* The same for a `path` from the command line, which may be a pipe. */
int cw_kubelet_checkpoint_read_argument(const char *path, struct cw_kubelet_checkpoint *checkpoint,
					struct cw_error *error);
void cw_kubelet_checkpoint_clear(struct cw_kubelet_checkpoint *checkpoint);

/*
 * The file that a static kubelet with the ledger's settings would have for those assignments. Every
 * release reads its form, V2. Fails if kubelet would refuse the file.
 */
int cw_kubelet_checkpoint_compose(const struct cw_kubelet_checkpoint *checkpoint,
				  const struct cw_ledger *ledger, json_t **file,
				  struct cw_error *error);
