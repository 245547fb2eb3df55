/* Kubelet's flags, as the files of kubeadm, EKS and Talos carry them. */
#pragma once

#include "base/document.h"
#include "kube/kubelet_config.h"

/*
 * `args` is a map from names to values or lists of them, a list of { name, value }, or a list of
 * words of a command line.
 */
int cw_kubelet_args_read(struct cw_kubelet_config *config, struct cw_field args,
			 struct cw_error *error);
