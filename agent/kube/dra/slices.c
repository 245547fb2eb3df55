/*
 * Each device has a slice of its own, because the scheduler of Kubernetes 1.34 misreads the
 * capacity of a slice's second device. One request is made at a time, and then all is compared
 * again.
 */
#include "kube/dra/slices.h"

#include <string.h>
#include <sys/param.h>

#include "base/events.h"
#include "base/json.h"
#include "base/log.h"
#include "kube/api/retry.h"
#include "kube/api/text.h"
#include "kube/api/watch.h"
#include "kube/dra/names.h"

#define SLICES CW_DRA_API "/resourceslices"
/* How long to publish nothing after the API server has dropped fields that the scheduler needs. */
#define ABSTINENCE_NS (300 * CW_SECOND)
/* A longer node name does not fit in a slice's name, so the node's UID is used instead. */
#define MAX_NODE_NAME 200

struct cw_dra_slices {
	const struct cw_api *api;
	struct cw_api_watch watch;
	json_t *found; /* by name; NULL until they are listed */
	json_t *devices;
	json_int_t generation;
	uint64_t abstains_until_ns;

	struct cw_retry retry;
	struct cw_api_request *request;
	char name[CW_NAME_SIZE]; /* of the slice that the request is about */
	json_t *sent;            /* its spec, or NULL for a deletion */
};

static int on_changed(void *context, const json_t *slice, bool deleted)
{
	const char *name = cw_json_text(slice, "metadata", "name");
	struct cw_dra_slices *slices = context;

	cw_retry_soon(&slices->retry);
	if (deleted || !cw_api_is_name(name)) {
		(void)json_object_del(slices->found, name);
		return 0;
	}
	return json_object_set_new(slices->found, name,
				   json_pack("{sO* sO*}", "version",
					     cw_json_at(slice, "metadata", "resourceVersion"),
					     "spec", cw_json_at(slice, "spec"))) < 0
		       ? -ENOMEM
		       : 0;
}

static int on_listed(void *context, const json_t *items)
{
	struct cw_dra_slices *slices = context;
	const json_t *slice;
	size_t i;

	json_decref(CW_TAKE(slices->found, json_object()));
	cw_retry_soon(&slices->retry);
	json_array_foreach(items, i, slice)
		if (on_changed(slices, slice, false) < 0)
			return -ENOMEM;
	return slices->found ? 0 : -ENOMEM;
}

/*
 * Whether `whole` contains `part`. The API server may add defaults, but keeps the order of lists.
 */
static bool includes(const json_t *whole, json_t *part)
{
	const char *key;
	json_t *value;
	size_t i;

	if (!json_is_object(part) && !json_is_array(part))
		return json_equal(whole, part);
	json_object_foreach(part, key, value)
		if (!includes(json_object_get(whole, key), value))
			return false;
	json_array_foreach(part, i, value)
		if (!includes(json_array_get(whole, i), value))
			return false;
	return json_array_size(whole) == json_array_size(part);
}

static void note_stored(struct cw_dra_slices *slices, const json_t *slice)
{
	(void)on_changed(slices, slice, false);
	if (includes(cw_json_at(slice, "spec"), slices->sent))
		return;
	cw_log_warning(
		"the API server drops fields from our ResourceSlices, so no CPUs are offered; "
		"enable the feature gate DRAConsumableCapacity");
	slices->abstains_until_ns = cw_now() + ABSTINENCE_NS;
}

static void on_written(void *context, int status, struct evbuffer *body,
		       const struct cw_error *error)
{
	json_auto_t *slice = cw_api_parse(body, evbuffer_get_length(body));
	struct cw_dra_slices *slices = context;

	if (status == HTTP_NOTFOUND || (cw_api_succeeded(status) && !slices->sent))
		(void)json_object_del(slices->found, slices->name);
	else if (cw_api_succeeded(status))
		note_stored(slices, slice);

	if (cw_api_succeeded(status)) {
		cw_retry_soon(&slices->retry);
		return;
	}
	if (cw_api_watch_is_behind(status))
		cw_retry_later(&slices->retry);
	else if (cw_retry_failed(&slices->retry))
		cw_log_warning("cannot publish ResourceSlice %s: %s; will keep trying",
			       slices->name, error->message);
}

/* With no `spec` it is deleted. */
static int write_slice(struct cw_dra_slices *slices, const char *name, json_t *spec)
{
	json_t *version = cw_json_at(slices->found, name, "version");
	bool is_new = spec && !version;
	CW_AUTO_FREE char *path =
		cw_api_format(SLICES "%s%s", is_new ? "" : "/", is_new ? "" : name);
	json_auto_t *body =
		json_pack("{ss ss s{ss sO* so} sO}", "apiVersion", "resource.k8s.io/v1", "kind",
			  "ResourceSlice", "metadata", "name", name, "resourceVersion", version,
			  "ownerReferences", cw_api_owned_by_node(slices->api), "spec", spec);
	const struct cw_api_call call = {
		.method = is_new ? EVHTTP_REQ_POST
			  : spec ? EVHTTP_REQ_PUT
				 : EVHTTP_REQ_DELETE,
		.path = path,
		.body = body,
		.finished = on_written,
		.context = slices,
	};

	if (!path || (spec && !body))
		return -ENOMEM;
	(void)cw_text_copy(slices->name, sizeof(slices->name), name);
	json_decref(CW_TAKE(slices->sent, json_incref(spec)));
	return cw_api_request_start(cw_api_server_of(slices->api), &call, &slices->request);
}

/* The specs by their slices' names, or NULL for want of memory. */
static json_t *wanted_specs(const struct cw_dra_slices *slices)
{
	const json_t *devices = cw_now() < slices->abstains_until_ns ? NULL : slices->devices;
	const char *node = cw_api_node_name(slices->api);
	json_auto_t *specs = json_object();
	json_t *device;
	size_t i;

	json_array_foreach(devices, i, device) {
		char name[CW_NAME_SIZE];

		snprintf(name, sizeof(name), "%.*s-" CW_DRA_DRIVER "-%.32s", MAX_NODE_NAME,
			 strlen(node) > MAX_NODE_NAME ? cw_api_node_uid(slices->api) : node,
			 cw_json_text(device, "name"));
		if (json_object_set_new(
			    specs, name,
			    json_pack("{ss ss s{ss sI si} s[O]}", "driver", CW_DRA_DRIVER,
				      "nodeName", node, "pool", "name", node, "generation",
				      slices->generation, "resourceSliceCount",
				      (int)json_array_size(devices), "devices", device)) < 0)
			return NULL;
	}
	return CW_TAKE_PTR(specs);
}

static json_int_t generation_of(const json_t *found)
{
	return json_integer_value(cw_json_at(found, "spec", "pool", "generation"));
}

/*
 * The scheduler uses only a pool's newest generation, so each change of the pool needs a new one.
 */
static void choose_generation(struct cw_dra_slices *slices)
{
	json_auto_t *specs = NULL;
	const json_t *found;
	bool differs = false;
	const char *name;

	json_object_foreach(slices->found, name, found)
		slices->generation = MAX(slices->generation, generation_of(found));
	specs = wanted_specs(slices);
	json_object_foreach(slices->found, name, found)
		differs |= generation_of(found) == slices->generation &&
			   !includes(cw_json_at(found, "spec"), json_object_get(specs, name));
	slices->generation += differs;
}

static int take_step(struct cw_dra_slices *slices)
{
	json_auto_t *specs = NULL;
	const char *name;
	json_t *each;

	choose_generation(slices);
	specs = wanted_specs(slices);
	if (!specs)
		return -ENOMEM;
	json_object_foreach(specs, name, each)
		if (!includes(cw_json_at(slices->found, name, "spec"), each))
			return write_slice(slices, name, each);
	json_object_foreach(slices->found, name, each)
		if (!json_object_get(specs, name))
			return write_slice(slices, name, NULL);
	(void)cw_retry_succeeded(&slices->retry);
	return 0;
}

static CW_CALLBACK(look, context)
{
	struct cw_dra_slices *slices = context;

	if (!slices->request && slices->devices && slices->found && *cw_api_node_uid(slices->api) &&
	    take_step(slices) < 0)
		cw_retry_later(&slices->retry);
}

void cw_dra_slices_publish(struct cw_dra_slices *slices, json_t *devices)
{
	json_decref(CW_TAKE(slices->devices, json_incref(devices)));
	cw_retry_soon(&slices->retry);
}

struct cw_dra_slices *cw_dra_slices_new(const struct cw_api *api)
{
	static const struct cw_api_watched watched = {
		.resource = "resourceslices",
		.field = "spec.nodeName",
		.listed = on_listed,
		.changed = on_changed,
		.group = CW_DRA_API,
		.selector = "spec.driver%3D" CW_DRA_DRIVER,
	};
	CW_AUTO(cw_dra_slices_free) struct cw_dra_slices *slices = malloc(sizeof(*slices));
	const struct cw_api_server *server = cw_api_server_of(api);

	if (!slices)
		return NULL;
	*slices = (struct cw_dra_slices){
		.api = api,
		.watch = { server, &watched, cw_api_node_name(api), .context = slices },
		.generation = 1,
	};
	if (cw_api_retry_init(&slices->retry, server, look, slices) < 0 ||
	    cw_api_watch_start(&slices->watch) < 0)
		return NULL;
	return CW_TAKE_PTR(slices);
}

void cw_dra_slices_free(struct cw_dra_slices **slices)
{
	if (!*slices)
		return;
	cw_api_request_cancel(&(*slices)->request);
	cw_api_watch_stop(&(*slices)->watch);
	cw_retry_clear(&(*slices)->retry);
	json_decref((*slices)->found);
	json_decref((*slices)->devices);
	json_decref((*slices)->sent);
	cw_free(slices);
}
