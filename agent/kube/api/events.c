#include "kube/api/events.h"

#include <inttypes.h>
#include <string.h>

#include "base/index.h"
#include "base/json.h"
#include "base/log.h"
#include "kube/api/text.h"

#define COMPONENT "cpuwarden"

#define MAX_SERIES 256
#define SERIES_BURST 3
#define SERIES_INTERVAL (30 * CW_SECOND)
#define OVERALL_BURST 25
#define OVERALL_INTERVAL CW_SECOND

/* How long a series outlives its last occurrence, sent or not. */
#define MEMORY (600 * CW_SECOND)
#define TICK (250 * CW_MILLISECOND)

#define HTTP_UNAUTHORIZED 401
#define HTTP_TOO_MANY_REQUESTS 429

struct cw_api_series {
	TAILQ_ENTRY(cw_api_series) link;
	char pod_uid[CW_NAME_SIZE];
	char container[CW_NAME_SIZE];
	char reason[128];
	bool is_normal;
	char message[1024];
	uint64_t unsent;
	uint64_t last_seen; /* by cw_now() */
	time_t first_time;
	time_t last_time;
	struct cw_rate rate;

	/* The Event object that represents this series. */
	char name[CW_NAME_SIZE];
	bool exists;
	uint64_t count;
};

static void series_free(struct cw_api_events *events, struct cw_api_series *series)
{
	events->dropped += series->unsent;
	events->series_count--;
	TAILQ_REMOVE(&events->series, series, link);
	free(series);
}

static bool make_room(struct cw_api_events *events)
{
	struct cw_api_series *series;

	if (events->series_count < MAX_SERIES)
		return true;
	TAILQ_FOREACH(series, &events->series, link) {
		if (series->unsent == 0) {
			series_free(events, series);
			return true;
		}
	}
	return false;
}

static struct cw_api_series *series_for(struct cw_api_events *events,
					const struct cw_api_event *event)
{
	struct cw_api_series key = { .first_time = time(NULL), .is_normal = event->is_normal };
	struct cw_api_series *series;

	(void)cw_text_copy(key.pod_uid, sizeof(key.pod_uid), event->pod_uid ?: "");
	(void)cw_text_copy(key.container, sizeof(key.container), event->container ?: "");
	(void)cw_text_escape(key.reason, sizeof(key.reason), event->reason);
	TAILQ_FOREACH(series, &events->series, link)
		if (strcmp(series->pod_uid, key.pod_uid) == 0 &&
		    strcmp(series->container, key.container) == 0 &&
		    strcmp(series->reason, key.reason) == 0)
			return series;

	series = make_room(events) ? malloc(sizeof(*series)) : NULL;
	if (!series)
		return NULL;
	*series = key;
	TAILQ_INSERT_TAIL(&events->series, series, link);
	events->series_count++;
	return series;
}

void cw_api_events_post(struct cw_api_events *events, const struct cw_api_event *event)
{
	struct cw_api_series *series = series_for(events, event);

	if (!series) {
		events->dropped++;
		return;
	}
	(void)cw_text_escape(series->message, sizeof(series->message), event->message);
	series->last_seen = cw_now();
	series->last_time = time(NULL);
	if (series->unsent++ == 0)
		event_active(events->tick, EV_TIMEOUT, 0);
}

static bool is_passing(int status)
{
	return status < 0 || status >= HTTP_INTERNAL || status == HTTP_TOO_MANY_REQUESTS ||
	       status == HTTP_UNAUTHORIZED;
}

static void note_failure(struct cw_api_events *events, const char *reason)
{
	if (cw_retry_failed(&events->retry))
		cw_log_warning("cannot post Events: %s", reason);
}

static void note_success(struct cw_api_events *events)
{
	if (cw_retry_succeeded(&events->retry))
		cw_log_info("posting Events again");
}

static void on_sent(void *context, int status, CW_UNUSED struct evbuffer *body,
		    const struct cw_error *error)
{
	struct cw_api_events *events = context;
	struct cw_api_series *series = CW_TAKE_PTR(events->sending);

	if (cw_api_succeeded(status)) {
		note_success(events);
		series->exists = true;
		series->count += events->sending_count;
		series->unsent -= events->sending_count;
	} else if (status == (series->exists ? HTTP_NOTFOUND : HTTP_CONFLICT)) {
		/* The Event has expired, or was created by a request whose answer we missed. */
		series->exists = !series->exists;
	} else if (is_passing(status)) {
		note_failure(events, error->message);
	} else {
		note_failure(events, error->message);
		series->unsent -= events->sending_count;
		events->dropped += events->sending_count;
	}
	event_active(events->tick, EV_TIMEOUT, 0);
}

static json_t *timestamp(time_t when)
{
	char text[32];
	struct tm utc;

	if (!gmtime_r(&when, &utc) || !strftime(text, sizeof(text), "%FT%TZ", &utc))
		return NULL;
	return json_string(text);
}

static json_t *describe_progress(const struct cw_api_series *series)
{
	return json_pack("{ss ss sI so}", "message", series->message, "type",
			 series->is_normal ? "Normal" : "Warning", "count",
			 (json_int_t)MIN(series->count + series->unsent, INT32_MAX),
			 "lastTimestamp", timestamp(series->last_time));
}

/* For a mirror pod, kubectl looks for Events under kubelet's UID and not under the mirror's. */
static json_t *refer_to(const struct cw_api_events *events, const json_t *pod)
{
	/* Kubelet too gives a node's name as its UID, and kubectl looks for that. */
	if (pod == events->node)
		return json_pack("{ss ss ss ss}", "apiVersion", "v1", "kind", "Node", "name",
				 events->node_name, "uid", events->node_name);
	return json_pack("{ss ss sO sO ss}", "apiVersion", "v1", "kind", "Pod", "namespace",
			 cw_json_at(pod, "metadata", "namespace"), "name",
			 cw_json_at(pod, "metadata", "name"), "uid", cw_api_kubelet_uid(pod));
}

static json_t *describe_whole(const struct cw_api_events *events,
			      const struct cw_api_series *series, const json_t *pod)
{
	json_auto_t *progress = describe_progress(series);
	json_auto_t *event =
		json_pack("{s{ss} so s{ss ss} ss ss ss so}", "metadata", "name", series->name,
			  "involvedObject", refer_to(events, pod), "source", "component", COMPONENT,
			  "host", events->node_name, "reportingComponent", COMPONENT,
			  "reportingInstance", events->node_name, "reason", series->reason,
			  "firstTimestamp", timestamp(series->first_time));

	return json_object_update(event, progress) == 0 ? CW_TAKE_PTR(event) : NULL;
}

/* As kubelet names its own: the pod's name, cut if need be, and the time. */
static void choose_name(struct cw_api_series *series, const char *pod_name)
{
	size_t length = MIN(strlen(pod_name), sizeof(series->name) - sizeof(".0123456789abcdef"));

	while (length > 0 && strchr(".-", pod_name[length - 1]))
		length--;
	(void)snprintf(series->name, sizeof(series->name), "%.*s.%" PRIx64, (int)length, pod_name,
		       cw_clock_read(CLOCK_REALTIME));
}

static int send_series(struct cw_api_events *events, struct cw_api_series *series,
		       const json_t *pod)
{
	struct cw_api_call call = { .finished = on_sent, .context = events };
	const char *namespace = cw_json_text(pod, "metadata", "namespace");
	CW_AUTO_FREE char *path = NULL;
	json_auto_t *body = NULL;

	if (!series->name[0])
		choose_name(series, cw_json_text(pod, "metadata", "name"));
	if (series->exists) {
		call.method = EVHTTP_REQ_PATCH;
		path = cw_api_format("/api/v1/namespaces/%s/events/%s", namespace, series->name);
		body = describe_progress(series);
	} else {
		call.method = EVHTTP_REQ_POST;
		path = cw_api_format("/api/v1/namespaces/%s/events", namespace);
		body = describe_whole(events, series, pod);
	}
	call.path = path;
	call.body = body;
	if (!path || !body || cw_api_request_start(events->server, &call, &events->request) < 0)
		return -ENOMEM;

	events->sending = series;
	events->sending_count = series->unsent;
	return 0;
}

/* The pod, if it is known and its names are safe in a URL. An empty UID means the node. */
static const json_t *find_pod(const struct cw_api_events *events, const char *uid)
{
	const json_t *pod = *uid ? cw_api_pods_find(events->pods, uid) : events->node;

	if (!cw_api_is_name(cw_json_text(pod, "metadata", "namespace")) ||
	    !cw_api_is_name(cw_json_text(pod, "metadata", "name")))
		return NULL;
	return pod;
}

static void expire(struct cw_api_events *events, uint64_t now)
{
	cw_tailq_foreach_safe(series, &events->series, link) {
		bool known = find_pod(events, series->pod_uid);

		if (now - series->last_seen > (known ? MEMORY : events->server->patience))
			series_free(events, series);
	}
}

/* Takes a token from both rate limits, or from neither. */
static bool may_send(struct cw_api_events *events, struct cw_api_series *series, uint64_t now)
{
	struct cw_rate own = series->rate;

	if (!cw_rate_allows(&own, now, SERIES_INTERVAL, SERIES_BURST) ||
	    !cw_rate_allows(&events->rate, now, OVERALL_INTERVAL, OVERALL_BURST))
		return false;
	series->rate = own;
	return true;
}

static CW_CALLBACK(on_tick, context)
{
	struct cw_api_events *events = context;
	struct cw_api_series *series;
	uint64_t now = cw_now();

	if (events->request)
		return;
	expire(events, now);
	TAILQ_FOREACH(series, &events->series, link) {
		const json_t *pod;

		if (series->unsent == 0)
			continue;
		(void)evtimer_add(events->tick, CW_TIMEVAL(TICK));
		pod = find_pod(events, series->pod_uid);
		if (!pod || cw_retry_is_due(&events->retry) || !may_send(events, series, now))
			continue;

		if (send_series(events, series, pod) < 0)
			note_failure(events, "out of memory");
		TAILQ_REMOVE(&events->series, series, link);
		TAILQ_INSERT_TAIL(&events->series, series, link);
		return;
	}
}

int cw_api_events_start(struct cw_api_events *events)
{
	TAILQ_INIT(&events->series);
	events->tick = evtimer_new(events->server->base, on_tick, events);
	events->node = json_pack("{s{ss ss}}", "metadata", "namespace", "default", "name",
				 events->node_name);
	if (!events->tick || !events->node)
		return -ENOMEM;
	return cw_api_retry_init(&events->retry, events->server, on_tick, events);
}

void cw_api_events_stop(struct cw_api_events *events)
{
	cw_api_request_cancel(&events->request);
	cw_event_free(&events->tick);
	cw_retry_clear(&events->retry);
	json_decref(CW_TAKE_PTR(events->node));
	cw_tailq_foreach_safe(series, &events->series, link)
		series_free(events, series);
}
