/* The kubelet settings that OpenShift's Node Tuning Operator makes of a PerformanceProfile. */
#pragma once

#include "base/document.h"
#include "kube/kubelet_config.h"

int cw_performance_profile_read(struct cw_kubelet_config *config, struct cw_field profile,
				struct cw_error *error);
