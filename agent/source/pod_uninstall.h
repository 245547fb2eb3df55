/* What `uninstall` must settle with kubelet before it puts the pods' cgroups back. */
#pragma once

#include "cgroup/trees.h"
#include "kube/kubelet_checkpoint.h"

/* Fails while a pod has a claim of ours, since kubelet could then never finish deleting it. */
int cw_pods_check_no_claims(const struct cw_hierarchy *hierarchy, const struct cw_trees *trees,
			    const char *data_dir, struct cw_error *error);

/*
 * For when kubelet's static policy has taken over. Kubelet's checkpoint has the containers where
 * the agent placed them, so this drops their undo notes to keep them there.
 */
void cw_pods_leave_to_kubelet(const struct cw_hierarchy *hierarchy, const struct cw_trees *trees,
			      const char *runtime_state_dir,
			      const struct cw_kubelet_checkpoint *checkpoint);
