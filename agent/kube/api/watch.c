#include "kube/api/watch.h"

#include <inttypes.h>
#include <malloc.h>
#include <string.h>

#include "base/json.h"
#include "base/log.h"

/* For a list, "0" accepts any version in the server's cache, which spares etcd. */
#define ANY_VERSION "0"
#define LATEST_VERSION ""

#define HTTP_GONE 410
#define HTTP_GATEWAY_TIMEOUT 504

/* Well above the JSON of the largest object that etcd takes. */
#define MAX_LINE (8 << 20)

/* The server is asked to end a watch after at most this multiple of `patience`. */
#define WATCH_LENGTH 10

/* A watch that ends sooner than this does not reset the back-off, whatever ended it. */
#define STEADY (10 * CW_SECOND)

static void fail(struct cw_api_watch *watch, const char *reason)
{
	if (cw_retry_failed(&watch->next))
		cw_log_warning("cannot watch %s at the API server %s: %s; will keep trying",
			       watch->watched->resource, watch->server->host, reason);
	watch->connected = false;
}

static void on_watching(void *context)
{
	struct cw_api_watch *watch = context;

	/* Log the next failure, but keep the back-off until the watch has lasted for STEADY. */
	watch->next.is_failing = false;
	if (CW_TAKE(watch->connected, true))
		return;
	cw_log_info("watching %s at the API server %s", watch->watched->resource,
		    watch->server->host);
	if (watch->watched->connected)
		watch->watched->connected(watch->context);
}

static int note_version(struct cw_api_watch *watch, const json_t *object, struct cw_error *error)
{
	const char *version = cw_json_text(object, "metadata", "resourceVersion");

	if (!*version || strlen(version) >= sizeof(watch->version))
		return cw_fail(error, -EBADMSG, "the response is not a Kubernetes object");
	(void)cw_text_copy(watch->version, sizeof(watch->version), version);
	return 0;
}

/* The server has forgotten our version, or has not reached it: etcd may have been restored. */
static bool rejects_version(int status)
{
	return status == HTTP_GONE || status == HTTP_GATEWAY_TIMEOUT;
}

static int take_list(struct cw_api_watch *watch, struct evbuffer *body, struct cw_error *error)
{
	json_auto_t *list = cw_api_parse_list(body, watch->watched->trim);
	const json_t *items = json_object_get(list, "items");
	int r;

	if (!json_is_array(items) && !json_is_null(items))
		return cw_fail(error, -EBADMSG, "the response is not a list");
	r = note_version(watch, list, error);
	if (r < 0)
		return r;
	return watch->watched->listed(watch->context, items) < 0 ? cw_fail_oom(error) : 0;
}

static void on_listed(void *context, int status, struct evbuffer *body,
		      const struct cw_error *failure)
{
	struct cw_api_watch *watch = context;
	struct cw_error error = *failure;

	if (rejects_version(status))
		(void)cw_text_copy(watch->version, sizeof(watch->version), LATEST_VERSION);
	watch->listed = cw_api_succeeded(status) && take_list(watch, body, &error) == 0;

	/* The list's text took far more memory than we keep of it. */
	(void)malloc_trim(0);
	if (watch->listed)
		cw_retry_now(&watch->next);
	else
		fail(watch, error.message);
}

static int take_event(struct cw_api_watch *watch, const json_t *event, struct cw_error *error)
{
	const char *type = cw_json_text(event, "type");
	const json_t *object = json_object_get(event, "object");
	int r;

	if (strcmp(type, "ERROR") == 0) {
		int status = json_integer_value(json_object_get(object, "code"));

		return cw_fail(error, rejects_version(status) ? -ESTALE : -EREMOTEIO,
			       "error %d: %s", status, cw_json_text(object, "message"));
	}
	r = note_version(watch, object, error);
	if (r < 0 || strcmp(type, "BOOKMARK") == 0)
		return r;
	r = watch->watched->changed(watch->context, object, strcmp(type, "DELETED") == 0);
	return r < 0 ? cw_fail_oom(error) : 0;
}

/* The length of the first line with its end, or 0 if that has not arrived. */
static size_t find_line(struct cw_api_watch *watch, struct evbuffer *body)
{
	struct evbuffer_ptr from, end;

	if (evbuffer_ptr_set(body, &from, watch->scanned, EVBUFFER_PTR_SET) < 0)
		return 0;
	end = evbuffer_search(body, "\n", 1, &from);
	watch->scanned = end.pos < 0 ? evbuffer_get_length(body) : 0;
	return end.pos + 1;
}

static int on_events(void *context, struct evbuffer *body, struct cw_error *error)
{
	struct cw_api_watch *watch = context;
	size_t length;
	int r = 0;

	while (r == 0 && (length = find_line(watch, body)) > 0) {
		json_auto_t *event = cw_api_parse(body, length);

		r = take_event(watch, event, error);
	}
	if (r == 0 && evbuffer_get_length(body) > MAX_LINE)
		r = cw_fail(error, -EMSGSIZE, "an object is too large");

	/*
	 * List again, since resuming the watch would either repeat the bad line or miss its event.
	 */
	if (r < 0)
		watch->listed = false;
	return r;
}

static void on_watch_ended(void *context, int status, CW_UNUSED struct evbuffer *body,
			   const struct cw_error *error)
{
	struct cw_api_watch *watch = context;
	bool expired = status == -ESTALE || status == HTTP_GONE;

	if (watch->connected && cw_now() - watch->started >= STEADY)
		(void)cw_retry_succeeded(&watch->next);
	if (rejects_version(status))
		watch->listed = false;
	if (expired || cw_api_succeeded(status))
		cw_retry_later(&watch->next);
	else
		fail(watch, error->message);
}

/*
 * A random time from half the maximum to the maximum, so that a cluster's watches do not end
 * together.
 */
static uint64_t choose_seconds(const struct cw_api_watch *watch)
{
	uint64_t longest = WATCH_LENGTH * watch->server->patience, chance;

	evutil_secure_rng_get_bytes(&chance, sizeof(chance));
	return (longest - chance % (longest / 2 + 1)) / CW_SECOND ?: 1;
}

/* Each later list asks for at least the last version seen, so the cache never goes back in time. */
static int send_request(struct cw_api_watch *watch)
{
	uint64_t seconds = choose_seconds(watch);
	struct cw_api_call call = { EVHTTP_REQ_GET, .finished = on_listed, .context = watch };
	CW_AUTO_FREE char *version = evhttp_uriencode(watch->version, -1, false);
	CW_AUTO_FREE char *path = NULL;
	const struct cw_api_watched *watched = watch->watched;
	char watching[80] = "";

	if (!version)
		return -ENOMEM;
	if (watch->listed) {
		(void)snprintf(watching, sizeof(watching),
			       "&watch=true&allowWatchBookmarks=true&timeoutSeconds=%" PRIu64,
			       seconds);
		call.duration = seconds * CW_SECOND;
		call.accepted = on_watching;
		call.received = on_events;
		call.finished = on_watch_ended;
	}
	call.path = path = cw_api_format(
		"%s/%s?fieldSelector=%s%%3D%s%s%s&resourceVersion=%s%s",
		watched->group ?: "/api/v1", watched->resource, watched->field, watch->node_name,
		watched->selector ? "%2C" : "", watched->selector ?: "", version, watching);
	watch->started = cw_now();
	watch->scanned = 0;
	return path ? cw_api_request_start(watch->server, &call, &watch->request) : -ENOMEM;
}

static CW_CALLBACK(on_next, context)
{
	if (send_request(context) < 0)
		fail(context, "out of memory");
}

int cw_api_watch_start(struct cw_api_watch *watch)
{
	(void)cw_text_copy(watch->version, sizeof(watch->version), ANY_VERSION);
	if (cw_api_retry_init(&watch->next, watch->server, on_next, watch) < 0)
		return -ENOMEM;
	cw_retry_now(&watch->next);
	return 0;
}

void cw_api_watch_stop(struct cw_api_watch *watch)
{
	cw_api_request_cancel(&watch->request);
	cw_retry_clear(&watch->next);
}
