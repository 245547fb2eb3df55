/*
 * Posts Events, one at a time. What happens to a container for one reason is a series: its first
 * occurrence creates an Event, and later ones raise that Event's count.
 */
#pragma once

#include <sys/queue.h>

#include "kube/api/pods.h"
#include "kube/api/request.h"
#include "kube/api/retry.h"

struct cw_api_series;

struct cw_api_events {
	const struct cw_api_server *server;
	const struct cw_api_pods *pods;
	const char *node_name;

	uint64_t dropped;
	TAILQ_HEAD(, cw_api_series) series; /* in the order in which they get to send */
	size_t series_count;
	json_t *node; /* a stand-in for the pod, for Events about the node */
	struct cw_rate rate;
	struct event *tick;

	struct cw_api_request *request;
	struct cw_api_series *sending;
	uint64_t sending_count; /* how many of its occurrences the request reports */
	struct cw_retry retry;  /* nothing is sent while a retry is pending */
};

/* The first three members must be set, and the rest zero. Returns 0 or -ENOMEM. */
int cw_api_events_start(struct cw_api_events *events);
void cw_api_events_stop(struct cw_api_events *events);

void cw_api_events_post(struct cw_api_events *events, const struct cw_api_event *event);
