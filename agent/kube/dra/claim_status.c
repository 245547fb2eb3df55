#include "kube/dra/claim_status.h"

#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "kube/api/request.h"
#include "kube/api/retry.h"
#include "kube/api/text.h"
#include "kube/dra/names.h"

struct cw_claim_statuses {
	const struct cw_api *api;
	cw_claim_cpus *cpus_of;
	void *context;

	json_t *queue; /* its keys are the paths of the claims that may be out of date */
	char *path;    /* of the claim being updated, which is no longer in the queue */
	struct cw_api_request *request;
	struct cw_retry retry;
};

/* A claim that has gone needs no status. Any other failure sends it to the back of the queue. */
static void conclude(void *context, int status, CW_UNUSED struct evbuffer *body,
		     const struct cw_error *error)
{
	struct cw_claim_statuses *statuses = context;
	CW_AUTO_FREE char *path = CW_TAKE_PTR(statuses->path);

	if (cw_api_succeeded(status) || status == HTTP_NOTFOUND) {
		(void)cw_retry_succeeded(&statuses->retry);
		cw_retry_now(&statuses->retry);
		return;
	}
	(void)json_object_set(statuses->queue, path, json_true());
	if (status == HTTP_CONFLICT)
		cw_retry_later(&statuses->retry);
	else if (cw_retry_failed(&statuses->retry))
		cw_log_warning("cannot put a claim's CPUs in its status: %s; will keep trying",
			       error->message);
}

static json_t *device_json(const json_t *result, const struct cw_claim_part *part,
			   const struct cw_cpuset *cpus)
{
	return json_pack("{ss sO sO sO* s{ss so}}", "driver", CW_DRA_DRIVER, "pool",
			 cw_json_at(result, "pool"), "device", cw_json_at(result, "device"),
			 "shareID", cw_json_at(result, "shareID"), "data", "container",
			 part->owner.name, "cpus", cw_json_from_cpuset(cpus));
}

static bool has_device(const json_t *devices, const json_t *wanted)
{
	const json_t *each;
	size_t i;

	json_array_foreach(devices, i, each)
		if (strcmp(cw_json_text(each, "driver"), CW_DRA_DRIVER) == 0 &&
		    json_equal(cw_json_at(each, "data"), cw_json_at(wanted, "data")))
			return true;
	return false;
}

/* Returns the new list with other drivers' entries in it, or NULL if nothing is to change. */
static json_t *update_devices(const struct cw_claim_statuses *statuses, const json_t *claim)
{
	const json_t *results = cw_json_at(claim, "status", "allocation", "devices", "results");
	const json_t *before = cw_json_at(claim, "status", "devices"), *pod;
	CW_AUTO_FREE struct cw_claim_part *parts = calloc(CW_DRA_MAX_PARTS, sizeof(*parts));
	json_auto_t *devices = json_array();
	struct cw_identity consumer;
	bool has_changed = false;
	struct cw_error error;
	json_t *each;
	int count;
	size_t i;

	if (!parts || cw_dra_claim_consumer(claim, &consumer, &error) < 0)
		return NULL;
	pod = cw_api_named_pod(statuses->api, consumer.pod_uid, consumer.namespace, consumer.pod);
	count = cw_dra_claim_read(claim, pod, parts, &error);
	json_array_foreach(before, i, each)
		if (strcmp(cw_json_text(each, "driver"), CW_DRA_DRIVER) != 0)
			(void)json_array_append(devices, each);
	for (int part = 0; part < count; part++) {
		const struct cw_cpuset cpus = statuses->cpus_of(statuses->context, &parts[part]);

		each = device_json(json_array_get(results, parts[part].result), &parts[part],
				   &cpus);
		has_changed |= !has_device(before, each);
		if (json_array_append_new(devices, each) < 0)
			return NULL;
	}
	return has_changed ? CW_TAKE_PTR(devices) : NULL;
}

/*
 * The write replaces the whole list of devices, so it is conditional on the resourceVersion read.
 */
static void on_fetched(void *context, int status, struct evbuffer *body,
		       const struct cw_error *error)
{
	struct cw_claim_statuses *statuses = context;
	json_auto_t *claim = cw_api_parse(body, evbuffer_get_length(body));
	json_auto_t *devices = cw_api_succeeded(status) ? update_devices(statuses, claim) : NULL;
	CW_AUTO_FREE char *path = cw_api_format("%s/status", statuses->path);
	const struct cw_api_call call = { EVHTTP_REQ_PUT, path, claim, .finished = conclude,
					  .context = statuses };

	if (!devices)
		conclude(statuses, status, body, error);
	else if (!path || json_object_set(cw_json_at(claim, "status"), "devices", devices) < 0 ||
		 cw_api_request_start(cw_api_server_of(statuses->api), &call, &statuses->request) <
			 0)
		conclude(statuses, -ENOMEM, body, &(struct cw_error){ "out of memory" });
}

static CW_CALLBACK(fetch_next, context)
{
	struct cw_claim_statuses *statuses = context;
	const char *next = json_object_iter_key(json_object_iter(statuses->queue));
	struct cw_api_call call = { EVHTTP_REQ_GET, .finished = on_fetched, .context = statuses };

	if (statuses->path || !next)
		return;
	call.path = statuses->path = strdup(next);
	if (call.path &&
	    cw_api_request_start(cw_api_server_of(statuses->api), &call, &statuses->request) == 0) {
		(void)json_object_del(statuses->queue, call.path);
		return;
	}
	cw_free(&statuses->path);
	cw_retry_later(&statuses->retry);
}

static bool enqueue(struct cw_claim_statuses *statuses, const char *namespace,
		    const json_t *reference)
{
	const char *name = cw_json_text(reference, "resourceClaimName");
	CW_AUTO_FREE char *path =
		cw_api_format(CW_DRA_API "/namespaces/%s/resourceclaims/%s", namespace, name);

	return cw_api_is_name(namespace) && cw_api_is_name(name) && path &&
	       json_object_set(statuses->queue, path, json_true()) == 0;
}

bool cw_claim_statuses_refresh(struct cw_claim_statuses *statuses,
			       const struct cw_identity *identity)
{
	const json_t *pod = cw_api_named_pod(statuses->api, identity->pod_uid, identity->namespace,
					     identity->pod),
		     *each;
	bool has_claim = enqueue(statuses, identity->namespace,
				 cw_json_at(pod, "status", "extendedResourceClaimStatus"));
	size_t i;

	json_array_foreach(cw_json_at(pod, "spec", "resourceClaims"), i, each)
		has_claim |= enqueue(statuses, identity->namespace, each);
	json_array_foreach(cw_json_at(pod, "status", "resourceClaimStatuses"), i, each)
		has_claim |= enqueue(statuses, identity->namespace, each);
	if (has_claim)
		cw_retry_soon(&statuses->retry);
	return has_claim;
}

struct cw_claim_statuses *cw_claim_statuses_new(const struct cw_api *api, cw_claim_cpus *cpus_of,
						void *context)
{
	CW_AUTO(cw_claim_statuses_free)
	struct cw_claim_statuses *statuses = malloc(sizeof(*statuses));

	if (!statuses)
		return NULL;
	*statuses = (struct cw_claim_statuses){ api, cpus_of, context, .queue = json_object() };
	if (!statuses->queue ||
	    cw_api_retry_init(&statuses->retry, cw_api_server_of(api), fetch_next, statuses) < 0)
		return NULL;
	return CW_TAKE_PTR(statuses);
}

void cw_claim_statuses_free(struct cw_claim_statuses **statuses)
{
	if (!*statuses)
		return;
	cw_api_request_cancel(&(*statuses)->request);
	cw_retry_clear(&(*statuses)->retry);
	json_decref((*statuses)->queue);
	free((*statuses)->path);
	cw_free(statuses);
}
