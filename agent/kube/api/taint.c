#include "kube/api/taint.h"

#include <string.h>

#include "base/events.h"
#include "base/json.h"
#include "base/log.h"
#include "kube/api/text.h"

static json_t *others_taints(const struct cw_api_taint *taint)
{
	json_t *others = json_array(), *each;
	size_t i;

	json_array_foreach(taint->taints, i, each)
		if (strcmp(cw_json_text(each, "key"), taint->key) != 0 &&
		    json_array_append(others, each) < 0) {
			json_decref(others);
			return NULL;
		}
	return others;
}

bool cw_api_taint_is_as_wished(const struct cw_api_taint *taint)
{
	bool is_present = false;
	const json_t *each;
	size_t i;

	json_array_foreach(taint->taints, i, each)
		is_present |= strcmp(cw_json_text(each, "key"), taint->key) == 0;
	return taint->wish == CW_TAINT_ANY || (taint->taints && !taint->request &&
					       is_present == (taint->wish == CW_TAINT_PRESENT));
}

static void look_soon(struct cw_api_taint *taint)
{
	if (!cw_api_taint_is_as_wished(taint))
		cw_retry_soon(&taint->retry);
}

static void on_patched(void *context, int status, struct evbuffer *body,
		       const struct cw_error *error)
{
	json_auto_t *node = cw_api_parse(body, evbuffer_get_length(body));
	struct cw_api_taint *taint = context;

	cw_retry_later(&taint->retry);
	if (!cw_api_succeeded(status)) {
		/* After a conflict the watch brings the newer Node. */
		if (status != HTTP_CONFLICT && cw_retry_failed(&taint->retry))
			cw_log_warning("cannot change the taint %s: %s; will keep trying",
				       taint->key, error->message);
		return;
	}
	cw_api_taint_note_node(taint, node);
	if (cw_api_taint_is_as_wished(taint))
		cw_log_info("%s the taint %s",
			    taint->wish == CW_TAINT_PRESENT ? "put back" : "removed", taint->key);
}

/* The patch replaces the whole list of taints, so it is conditional on the resourceVersion read. */
static int patch(struct cw_api_taint *taint)
{
	CW_AUTO_FREE char *path = cw_api_format("/api/v1/nodes/%s", taint->node_name);
	json_auto_t *taints = others_taints(taint);
	json_auto_t *body = json_pack("{s{sO} s{sO}}", "metadata", "resourceVersion",
				      taint->version, "spec", "taints", taints);
	const struct cw_api_call call = { EVHTTP_REQ_PATCH, path, body, .finished = on_patched,
					  .context = taint };

	if (taint->wish == CW_TAINT_PRESENT &&
	    json_array_append_new(
		    taints, json_pack("{ss ss}", "key", taint->key, "effect", "NoSchedule")) < 0)
		return -ENOMEM;
	return path && body ? cw_api_request_start(taint->server, &call, &taint->request) : -ENOMEM;
}

static CW_CALLBACK(look, context)
{
	struct cw_api_taint *taint = context;

	if (cw_api_taint_is_as_wished(taint))
		(void)cw_retry_succeeded(&taint->retry);
	else if (taint->taints && !taint->request && patch(taint) < 0)
		cw_retry_later(&taint->retry);
}

void cw_api_taint_note_node(struct cw_api_taint *taint, const json_t *node)
{
	json_t *version = cw_json_at(node, "metadata", "resourceVersion");
	json_t *taints =
		version ? json_incref(cw_json_at(node, "spec", "taints")) ?: json_array() : NULL;

	json_decref(CW_TAKE(taint->taints, taints));
	json_decref(CW_TAKE(taint->version, json_incref(version)));
	look_soon(taint);
}

void cw_api_taint_wish(struct cw_api_taint *taint, enum cw_taint_wish wish)
{
	if (CW_TAKE(taint->wish, wish) == wish)
		return;
	cw_retry_cancel(&taint->retry);
	(void)cw_retry_succeeded(&taint->retry);
	look_soon(taint);
}

int cw_api_taint_start(struct cw_api_taint *taint)
{
	return cw_api_retry_init(&taint->retry, taint->server, look, taint);
}

void cw_api_taint_stop(struct cw_api_taint *taint)
{
	cw_api_request_cancel(&taint->request);
	cw_retry_clear(&taint->retry);
	json_decref(CW_TAKE_PTR(taint->taints));
	json_decref(CW_TAKE_PTR(taint->version));
}
