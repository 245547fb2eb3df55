/* This node's pods, trimmed to what placement needs. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct cw_api_pods {
	json_t *by_uid;
	json_t *mirrors; /* the same objects, by the UID of their static pod */
	void (*changed)(void *context, const char *uid, const json_t *pod);
	void *context;
};

/* Those that can fail return 0 or -ENOMEM. */
int cw_api_pods_init(struct cw_api_pods *pods);
void cw_api_pods_clear(struct cw_api_pods *pods);

const json_t *cw_api_pods_find(const struct cw_api_pods *pods, const char *uid);
const json_t *cw_api_pods_find_named(const struct cw_api_pods *pods, const char *uid,
				     const char *namespace, const char *name);

/* The UID that kubelet knows a pod by: for a mirror, that of its static pod. */
const char *cw_api_kubelet_uid(const json_t *pod);

/* Returns a new object with only what placement needs, or NULL for want of memory. */
json_t *cw_api_pod_trim(const json_t *pod);

/* These take pods, trimmed or not, and call back for each real difference. */
int cw_api_pods_put(struct cw_api_pods *pods, const json_t *pod);
void cw_api_pods_remove(struct cw_api_pods *pods, const json_t *pod);
int cw_api_pods_replace(struct cw_api_pods *pods, const json_t *items);
