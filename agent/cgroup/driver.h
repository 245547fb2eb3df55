/* The names that kubelet and the runtimes give cgroups, under either cgroup driver. */
#pragma once

#include "base/text.h"
#include "cgroup/hierarchy.h"
#include "policy/pod.h"

enum cw_driver {
	CW_DRIVER_CGROUPFS,
	CW_DRIVER_SYSTEMD,
};

/* 64 hexadecimal digits and a terminator. */
#define CW_CONTAINER_ID_SIZE 65

/* Each returns 0 or -ENAMETOOLONG. `base` is the directory that the pod tree is made in. */
int cw_driver_qos_path(enum cw_driver driver, const char *base, enum cw_qos qos,
		       char path[CW_CGROUP_PATH_SIZE]);
int cw_driver_pod_path(enum cw_driver driver, const char *base, enum cw_qos qos, const char *uid,
		       char path[CW_CGROUP_PATH_SIZE]);
int cw_driver_container_path(enum cw_driver driver, const char *parent, const char *id,
			     char path[CW_CGROUP_PATH_SIZE]);

/* The cgroup of a QoS class in the tree whose top is `tree`. */
int cw_driver_class_path(enum cw_driver driver, const char *tree, enum cw_qos qos,
			 char path[CW_CGROUP_PATH_SIZE]);

/* The top of kubelet's own pod tree, for its setting cgroupRoot. */
int cw_driver_kubelet_tree(enum cw_driver driver, const char *cgroup_root,
			   char path[CW_CGROUP_PATH_SIZE]);

/* What a path in a pod tree stands for. */
struct cw_pod_path {
	enum cw_qos qos;
	char pod_uid[CW_NAME_SIZE];
	char container_id[CW_CONTAINER_ID_SIZE]; /* empty for the pod's own cgroup */
	bool is_monitor; /* the cgroup of the container's conmon, a sibling of its own */
};

/* True if `path` is the cgroup of a pod, or of a container, in the tree whose top is `tree`. */
bool cw_driver_parse(enum cw_driver driver, const char *tree, const char *path,
		     struct cw_pod_path *parsed);

/* Kubelet's arithmetic, from a CPU request or limit in thousandths. */
int64_t cw_driver_shares(int64_t milli);
int64_t cw_driver_weight(int64_t shares);
int64_t cw_driver_quota(int64_t milli);
int64_t cw_driver_milli_from_shares(int64_t shares);

/* A container's request. Shares are capped at 256 CPUs; at the cap, a quota is used if set. */
int64_t cw_driver_request(int64_t shares, int64_t quota, int64_t period);
