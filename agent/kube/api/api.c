#include "kube/api/api.h"

#include "base/clock.h"
#include "base/json.h"
#include "kube/api/events.h"
#include "kube/api/pods.h"
#include "kube/api/taint.h"
#include "kube/api/text.h"
#include "kube/api/watch.h"

#define AWAIT_STEP_NS (20 * CW_MILLISECOND)

struct cw_api {
	struct cw_api_server server;
	char node_name[CW_NAME_SIZE];

	struct cw_api_watch pod_watch;
	struct cw_api_pods pods;
	struct cw_api_events events;

	struct cw_api_watch node_watch;
	struct cw_api_taint taint;
	char node_uid[CW_NAME_SIZE];
	json_t *annotations; /* NULL until the node is seen */
	void (*annotations_changed)(void *context, const json_t *annotations);
	void (*connected)(void *context);
	void *context;
};

static int on_pods_listed(void *context, const json_t *items)
{
	struct cw_api *api = context;

	return cw_api_pods_replace(&api->pods, items);
}

static int on_pod_changed(void *context, const json_t *pod, bool deleted)
{
	struct cw_api *api = context;

	if (!deleted)
		return cw_api_pods_put(&api->pods, pod);
	cw_api_pods_remove(&api->pods, pod);
	return 0;
}

static void on_pods_watched(void *context)
{
	const struct cw_api *api = context;

	if (api->connected)
		api->connected(api->context);
}

/* If the Node is deleted, keep its last annotations, so that the deletion does not end a pause. */
static int on_node_changed(void *context, const json_t *node, bool deleted)
{
	json_auto_t *annotations =
		json_incref(cw_json_at(node, "metadata", "annotations")) ?: json_object();
	struct cw_api *api = context;

	(void)cw_text_copy(api->node_uid, sizeof(api->node_uid),
			   deleted ? "" : cw_json_text(node, "metadata", "uid"));
	cw_api_taint_note_node(&api->taint, deleted ? NULL : node);
	if (!annotations)
		return -ENOMEM;
	if (deleted || json_equal(annotations, api->annotations))
		return 0;
	json_decref(api->annotations);
	api->annotations = CW_TAKE_PTR(annotations);
	if (api->annotations_changed)
		api->annotations_changed(api->context, api->annotations);
	return 0;
}

static int on_node_listed(void *context, const json_t *items)
{
	const json_t *node = json_array_get(items, 0);

	return on_node_changed(context, node, !node);
}

static int start(struct cw_api *api)
{
	static const struct cw_api_watched pods = { "pods",
						    "spec.nodeName",
						    on_pods_listed,
						    .changed = on_pod_changed,
						    .connected = on_pods_watched,
						    .trim = cw_api_pod_trim };
	static const struct cw_api_watched node = { "nodes", "metadata.name", on_node_listed,
						    .changed = on_node_changed };

	api->pod_watch =
		(struct cw_api_watch){ &api->server, &pods, api->node_name, .context = api };
	api->node_watch =
		(struct cw_api_watch){ &api->server, &node, api->node_name, .context = api };
	api->events =
		(struct cw_api_events){ &api->server, &api->pods, .node_name = api->node_name };

	if (cw_api_pods_init(&api->pods) < 0 || cw_api_events_start(&api->events) < 0 ||
	    cw_api_taint_start(&api->taint) < 0 || cw_api_watch_start(&api->pod_watch) < 0 ||
	    cw_api_watch_start(&api->node_watch) < 0)
		return -ENOMEM;
	return 0;
}

int cw_api_new(struct event_base *base, const struct cw_api_config *config, struct cw_api **created,
	       struct cw_error *error)
{
	CW_AUTO(cw_api_free) struct cw_api *api = calloc(1, sizeof(*api));
	int r;

	if (!api)
		return cw_fail_oom(error);
	if (!cw_api_is_name(config->node_name))
		return cw_fail(error, -EINVAL, "\"%s\" cannot be a node's name", config->node_name);
	(void)cw_text_copy(api->node_name, sizeof(api->node_name), config->node_name);
	api->pods.changed = config->pod_changed;
	api->pods.context = config->context;
	api->annotations_changed = config->node_annotations_changed;
	api->connected = config->connected;
	api->context = config->context;
	api->taint = (struct cw_api_taint){ &api->server, api->node_name,
					    .key = config->taint_key ?: CW_DEFAULT_TAINT_KEY };

	r = cw_api_server_init(&api->server, base, config, error);
	if (r < 0)
		return r;
	if (start(api) < 0)
		return cw_fail_oom(error);
	*created = CW_TAKE_PTR(api);
	return 0;
}

int cw_api_new_in_pod(struct event_base *base, struct cw_api_config config, struct cw_api **created,
		      struct cw_error *error)
{
	config.host = getenv("KUBERNETES_SERVICE_HOST");
	config.port = (uint16_t)strtoul(getenv("KUBERNETES_SERVICE_PORT") ?: "443", NULL, 10);
	config.account_dir = CW_API_DEFAULT_ACCOUNT_DIR;
	if (!config.host)
		return cw_fail(error, -ENOENT, "KUBERNETES_SERVICE_HOST is not set");
	return cw_api_new(base, &config, created, error);
}

void cw_api_free(struct cw_api **api)
{
	if (!*api)
		return;
	cw_api_watch_stop(&(*api)->node_watch);
	cw_api_watch_stop(&(*api)->pod_watch);
	cw_api_taint_stop(&(*api)->taint);
	cw_api_events_stop(&(*api)->events);
	cw_api_pods_clear(&(*api)->pods);
	cw_api_server_clear(&(*api)->server);
	json_decref((*api)->annotations);
	cw_free(api);
}

bool cw_api_is_connected(const struct cw_api *api)
{
	return api->pod_watch.connected;
}

const json_t *cw_api_named_pod(const struct cw_api *api, const char *uid, const char *namespace,
			       const char *name)
{
	return cw_api_pods_find_named(&api->pods, uid, namespace, name);
}

const struct cw_api_server *cw_api_server_of(const struct cw_api *api)
{
	return &api->server;
}

const char *cw_api_node_name(const struct cw_api *api)
{
	return api->node_name;
}

const char *cw_api_node_uid(const struct cw_api *api)
{
	return api->node_uid;
}

json_t *cw_api_owned_by_node(const struct cw_api *api)
{
	return json_pack("[{ss ss ss ss sb}]", "apiVersion", "v1", "kind", "Node", "name",
			 api->node_name, "uid", api->node_uid, "controller", true);
}

void cw_api_want_taint(struct cw_api *api, enum cw_taint_wish wish)
{
	cw_api_taint_wish(&api->taint, wish);
}

int cw_api_await(const struct cw_api *api, bool (*is_done)(const void *context),
		 const void *context, uint64_t timeout_ns)
{
	uint64_t deadline = cw_now() + timeout_ns;

	while (!is_done(context)) {
		if (cw_now() >= deadline)
			return -ETIMEDOUT;
		(void)event_base_loopexit(api->server.base, CW_TIMEVAL(AWAIT_STEP_NS));
		(void)event_base_dispatch(api->server.base);
	}
	return 0;
}

static bool is_taint_as_wished(const void *taint)
{
	return cw_api_taint_is_as_wished(taint);
}

int cw_api_await_taint(struct cw_api *api, enum cw_taint_wish wish, uint64_t timeout_ns)
{
	cw_api_taint_wish(&api->taint, wish);
	return cw_api_await(api, is_taint_as_wished, &api->taint, timeout_ns);
}

void cw_api_post_event(struct cw_api *api, const struct cw_api_event *event)
{
	cw_api_events_post(&api->events, event);
}

uint64_t cw_api_events_dropped(const struct cw_api *api)
{
	return api->events.dropped;
}
