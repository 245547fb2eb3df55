/*
 * A client of the Kubernetes API server. It follows this node and its pods, posts Events, and
 * keeps our taint.
 *
 * All calls belong to the thread that runs the event loop. Nothing waits for the network, but TLS
 * and a large list take milliseconds. It needs list and watch on pods and nodes, and create and
 * patch on events. For the taint it needs patch on nodes.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define CW_DEFAULT_TAINT_KEY "cpuwarden/not-ready"
#define CW_API_DEFAULT_ACCOUNT_DIR "/var/run/secrets/kubernetes.io/serviceaccount"

struct event_base;
struct cw_api;
struct cw_api_server;

/* Strings are copied. The callbacks may be NULL, and may post Events, but not free the client. */
struct cw_api_config {
	const char *host; /* an IPv4 or IPv6 address, or a name */
	uint16_t port;
	const char *account_dir; /* holds "token" and "ca.crt" */
	const char *node_name;
	const char *taint_key; /* NULL for the usual one; it is not copied */
	uint64_t patience_ns;  /* how long the server may keep us waiting; 0 for 30 s */

	/* cw_api_is_connected() has become true. */
	void (*connected)(void *context);
	/* The pod that kubelet knows by `uid` has changed. `pod` is NULL if it is gone. */
	void (*pod_changed)(void *context, const char *uid, const json_t *pod);
	/* An object, perhaps empty. Called when the node is first seen, and on each change. */
	void (*node_annotations_changed)(void *context, const json_t *annotations);
	void *context;
};

/* Fails if the settings or the account's files are unusable. The server need not be up. */
int cw_api_new(struct event_base *base, const struct cw_api_config *config, struct cw_api **created,
	       struct cw_error *error);

/* The same, with the server's address and the account that kubelet gives a pod. */
int cw_api_new_in_pod(struct event_base *base, struct cw_api_config config, struct cw_api **created,
		      struct cw_error *error);
void cw_api_free(struct cw_api **api);

/* True while the pods have been listed and are being watched. The cache outlasts an outage. */
bool cw_api_is_connected(const struct cw_api *api);

/*
 * The pod with that UID, or the mirror of the static pod with that UID, or NULL. Any pod can claim
 * to be a mirror, so a mirror is accepted only if it has the namespace and the name that the
 * runtime gives the static pod. The result is valid until control returns to the event loop.
 *
 * The pod has only these fields, where the server sent them. In metadata: uid, name, namespace,
 * labels, and the mirror and tuning annotations. In spec: resources, runtimeClassName,
 * resourceClaims, and the name, resources and restartPolicy of each container and init container.
 * In status: resourceClaimStatuses and extendedResourceClaimStatus.
 */
const json_t *cw_api_named_pod(const struct cw_api *api, const char *uid, const char *namespace,
			       const char *name);

/* For callers that make their own requests. The UID is empty while there is no Node. */
const struct cw_api_server *cw_api_server_of(const struct cw_api *api);
const char *cw_api_node_name(const struct cw_api *api);
const char *cw_api_node_uid(const struct cw_api *api);
/* The ownerReferences of an object that is to be deleted with the Node. */
json_t *cw_api_owned_by_node(const struct cw_api *api);

/* For an agent that is stopping: runs the event loop until `is_done`. Returns 0 or -ETIMEDOUT. */
int cw_api_await(const struct cw_api *api, bool (*is_done)(const void *context),
		 const void *context, uint64_t timeout_ns);

enum cw_taint_wish {
	CW_TAINT_ANY,
	CW_TAINT_ABSENT,
	CW_TAINT_PRESENT,
};

void cw_api_want_taint(struct cw_api *api, enum cw_taint_wish wish);

/* The same, and runs the event loop until the Node matches `wish`. Returns 0 or -ETIMEDOUT. */
int cw_api_await_taint(struct cw_api *api, enum cw_taint_wish wish, uint64_t timeout_ns);

struct cw_api_event {
	const char *pod_uid;   /* NULL or empty for the node */
	const char *container; /* may be NULL */
	const char *reason;    /* a word in CamelCase */
	const char *message;   /* may hold any bytes */
	bool is_normal;        /* else it is a Warning */
};

/*
 * Queues an Event. Repeats of one reason for one container are merged into one Event, with a count
 * and the latest message.
 */
void cw_api_post_event(struct cw_api *api, const struct cw_api_event *event);

/* Counts calls of cw_api_post_event(), so a folded Event counts as often as it happened. */
uint64_t cw_api_events_dropped(const struct cw_api *api);
