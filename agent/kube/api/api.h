/*
 * A client of the Kubernetes API server. It follows this node and its pods, and posts Events.
 *
 * All calls belong to the thread that runs the event loop. Nothing waits for the network, but TLS
 * and a large list take milliseconds. It needs list and watch on pods and nodes, and create and
 * patch on events.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define CW_API_DEFAULT_ACCOUNT_DIR "/var/run/secrets/kubernetes.io/serviceaccount"

struct event_base;
struct cw_api;

/* Strings are copied. The callbacks may be NULL, and may post Events, but not free the client. */
struct cw_api_config {
	const char *host; /* an IPv4 or IPv6 address, or a name */
	uint16_t port;
	const char *account_dir; /* holds "token" and "ca.crt" */
	const char *node_name;
	uint64_t patience_ns; /* how long the server may keep us waiting; 0 for 30 s */

	/* The pod that kubelet knows by `uid` has changed. `pod` is NULL if it is gone. */
	void (*pod_changed)(void *context, const char *uid, const json_t *pod);
	/* An object, perhaps empty. Called when the node is first seen, and on each change. */
	void (*node_annotations_changed)(void *context, const json_t *annotations);
	void *context;
};

/* Fails if the settings or the account's files are unusable. The server need not be up. */
int cw_api_new(struct event_base *base, const struct cw_api_config *config, struct cw_api **created,
	       struct cw_error *error);
void cw_api_free(struct cw_api **api);

/* True while the pods have been listed and are being watched. The cache outlasts an outage. */
bool cw_api_is_connected(const struct cw_api *api);

/*
 * The pod with that UID, or the mirror of the static pod with that UID, or NULL. Any pod can call
 * itself a mirror, so one is believed only if it has the namespace and the name that the runtime
 * gives the static pod.
 *
 * It lasts until control returns to the event loop, and has only these fields, each where the
 * server gave it:
 *
 *   metadata  uid, name, namespace, labels, annotations["kubernetes.io/config.mirror"]
 *   spec      resources, runtimeClassName;
 *             containers[] and initContainers[]: name, resources, restartPolicy
 */
const json_t *cw_api_named_pod(const struct cw_api *api, const char *uid, const char *namespace,
			       const char *name);

/*
 * Queues a Warning for `kubectl describe pod`. `reason` is a word in CamelCase; `message` may hold
 * any bytes. Repeats of a pod's reason become one Event, with a count and the latest message.
 */
void cw_api_post_event(struct cw_api *api, const char *pod_uid, const char *reason,
		       const char *message);

/* Counts calls of cw_api_post_event(), so a folded Event counts as often as it happened. */
uint64_t cw_api_events_dropped(const struct cw_api *api);
