#include "kube/api/cpunode.h"

#include "base/json.h"
#include "base/log.h"
#include "kube/api/text.h"
#include "kube/api/watch.h"

#define VERSION "fleet.cpuwarden/v1"
#define CPUNODES "/apis/" VERSION "/cpunodes"

#define WRITE_BURST 5
#define WRITE_INTERVAL_NS (30 * CW_SECOND)

struct cw_api_cpunode {
	struct cw_api_cpunode_config config;
	struct cw_api_watch watch;
	bool is_listed;
	json_t *found; /* the object, or NULL if there is none */
	json_t *wanted;

	/* The last status as it was sent, and as it was stored. An older schema drops fields. */
	json_t *written, *stored;

	struct cw_rate rate;
	struct cw_retry retry;
	struct cw_api_request *request;
	json_t *sending;
};

static bool is_up_to_date(const struct cw_api_cpunode *cpunode)
{
	return cpunode->wanted == cpunode->written &&
	       json_equal(cw_json_at(cpunode->found, "status"), cpunode->stored);
}

static int on_changed(void *context, const json_t *object, bool deleted)
{
	struct cw_api_cpunode *cpunode = context;

	json_decref(CW_TAKE(cpunode->found, deleted ? NULL : json_incref((json_t *)object)));
	(void)json_object_del(cw_json_at(cpunode->found, "metadata"), "managedFields");
	cw_retry_soon(&cpunode->retry);
	return 0;
}

static int on_listed(void *context, const json_t *items)
{
	const json_t *object = json_array_get(items, 0);
	struct cw_api_cpunode *cpunode = context;

	if (!CW_TAKE(cpunode->is_listed, true) && object)
		cpunode->config.found(cpunode->config.context, cw_json_at(object, "status"));
	return on_changed(cpunode, object, !object);
}

static void on_written(void *context, int status, struct evbuffer *body,
		       const struct cw_error *error)
{
	json_auto_t *object = cw_api_parse(body, evbuffer_get_length(body));
	struct cw_api_cpunode *cpunode = context;
	json_auto_t *sent = CW_TAKE_PTR(cpunode->sending);

	if (cw_api_succeeded(status)) {
		(void)cw_retry_succeeded(&cpunode->retry);
		json_decref(CW_TAKE(cpunode->written, json_incref(sent)));
		json_decref(CW_TAKE(cpunode->stored, json_incref(cw_json_at(object, "status"))));
		(void)on_changed(cpunode, object, false);
	} else if (cw_api_watch_is_behind(status)) {
		cw_retry_later(&cpunode->retry);
	} else if (cw_retry_failed(&cpunode->retry)) {
		cw_log_warning("cannot write this node's CPUNode: %s; will keep trying",
			       error->message);
	}
}

/* Keeps others' labels and annotations. The owner reference has it deleted with the Node. */
static json_t *compose(const struct cw_api_cpunode *cpunode)
{
	const struct cw_api *api = cpunode->config.api;
	json_auto_t *metadata = json_copy(cw_json_at(cpunode->found, "metadata")) ?: json_object();

	if (json_object_update_new(metadata,
				   json_pack("{ss so}", "name", cw_api_node_name(api),
					     "ownerReferences", cw_api_owned_by_node(api))) < 0)
		return NULL;
	return json_pack("{ss ss sO sO}", "apiVersion", VERSION, "kind", "CPUNode", "metadata",
			 metadata, "status", cpunode->wanted);
}

static int write_object(struct cw_api_cpunode *cpunode)
{
	CW_AUTO_FREE char *path =
		cw_api_format(CPUNODES "/%s", cw_api_node_name(cpunode->config.api));
	json_auto_t *body = compose(cpunode);
	const struct cw_api_call call = { cpunode->found ? EVHTTP_REQ_PUT : EVHTTP_REQ_POST,
					  cpunode->found ? path : CPUNODES, body,
					  .finished = on_written, .context = cpunode };

	if (!path || !body)
		return -ENOMEM;
	json_decref(CW_TAKE(cpunode->sending, json_incref(cpunode->wanted)));
	return cw_api_request_start(cw_api_server_of(cpunode->config.api), &call,
				    &cpunode->request);
}

static CW_CALLBACK(look, context)
{
	struct cw_api_cpunode *cpunode = context;

	if (cpunode->request || !cpunode->wanted || !cpunode->is_listed || is_up_to_date(cpunode))
		return;
	/* Nothing announces the Node's arrival, nor that the rate allows another write. */
	if (!*cw_api_node_uid(cpunode->config.api) ||
	    !cw_rate_allows(&cpunode->rate, cw_now(), WRITE_INTERVAL_NS, WRITE_BURST))
		(void)evtimer_add(cpunode->retry.timer, CW_TIMEVAL(CW_SECOND));
	else if (write_object(cpunode) < 0)
		cw_retry_later(&cpunode->retry);
}

void cw_api_cpunode_publish(struct cw_api_cpunode *cpunode, json_t *status)
{
	json_decref(CW_TAKE(cpunode->wanted, json_incref(status)));
	cw_retry_soon(&cpunode->retry);
}

static bool has_settled(const void *context)
{
	const struct cw_api_cpunode *cpunode = context;

	return is_up_to_date(cpunode) || !cpunode->watch.connected || cpunode->retry.is_failing;
}

void cw_api_cpunode_publish_last(struct cw_api_cpunode *cpunode, json_t *status,
				 uint64_t timeout_ns)
{
	cpunode->rate = (struct cw_rate){ 0 };
	cw_retry_cancel(&cpunode->retry);
	cw_api_cpunode_publish(cpunode, status);
	(void)cw_api_await(cpunode->config.api, has_settled, cpunode, timeout_ns);
}

struct cw_api_cpunode *cw_api_cpunode_new(const struct cw_api_cpunode_config *config)
{
	static const struct cw_api_watched watched = { "cpunodes", "metadata.name", on_listed,
						       on_changed, .group = "/apis/" VERSION };
	CW_AUTO(cw_api_cpunode_free) struct cw_api_cpunode *cpunode = malloc(sizeof(*cpunode));
	const struct cw_api_server *server = cw_api_server_of(config->api);

	if (!cpunode)
		return NULL;
	*cpunode = (struct cw_api_cpunode){
		.config = *config,
		.watch = { server, &watched, cw_api_node_name(config->api), .context = cpunode },
	};
	if (cw_api_retry_init(&cpunode->retry, server, look, cpunode) < 0 ||
	    cw_api_watch_start(&cpunode->watch) < 0)
		return NULL;
	return CW_TAKE_PTR(cpunode);
}

void cw_api_cpunode_free(struct cw_api_cpunode **cpunode)
{
	if (!*cpunode)
		return;
	cw_api_request_cancel(&(*cpunode)->request);
	cw_api_watch_stop(&(*cpunode)->watch);
	cw_retry_clear(&(*cpunode)->retry);
	json_decref((*cpunode)->found);
	json_decref((*cpunode)->wanted);
	json_decref((*cpunode)->written);
	json_decref((*cpunode)->stored);
	json_decref((*cpunode)->sending);
	cw_free(cpunode);
}
