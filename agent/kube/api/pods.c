#include "kube/api/pods.h"

#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/json.h"
#include "kube/manifest_pod.h"
#include "model/tuning.h"

/* In json_pack(), "O*" leaves out a key whose value is NULL. */
#define KEEP(object, key) key, json_object_get(object, key)

int cw_api_pods_init(struct cw_api_pods *pods)
{
	pods->by_uid = json_object();
	pods->mirrors = json_object();
	return pods->by_uid && pods->mirrors ? 0 : -ENOMEM;
}

void cw_api_pods_clear(struct cw_api_pods *pods)
{
	json_decref(CW_TAKE_PTR(pods->by_uid));
	json_decref(CW_TAKE_PTR(pods->mirrors));
}

/* Real UIDs come first: anyone can write an annotation that names another pod. */
const json_t *cw_api_pods_find(const struct cw_api_pods *pods, const char *uid)
{
	return json_object_get(pods->by_uid, uid) ?: json_object_get(pods->mirrors, uid);
}

static const char *uid_of(const json_t *pod)
{
	return cw_json_text(pod, "metadata", "uid");
}

static const char *static_uid_of(const json_t *pod)
{
	return json_string_value(cw_json_at(pod, "metadata", "annotations", CW_MIRROR_ANNOTATION));
}

const char *cw_api_kubelet_uid(const json_t *pod)
{
	return static_uid_of(pod) ?: uid_of(pod);
}

static bool is_named(const json_t *pod, const char *namespace, const char *name)
{
	return strcmp(cw_json_text(pod, "metadata", "namespace"), namespace) == 0 &&
	       strcmp(cw_json_text(pod, "metadata", "name"), name) == 0;
}

/* `mirrors` is of no use here: it has only the latest pod that claimed each UID. */
const json_t *cw_api_pods_find_named(const struct cw_api_pods *pods, const char *uid,
				     const char *namespace, const char *name)
{
	const json_t *pod = json_object_get(pods->by_uid, uid);
	const char *key;

	if (pod)
		return pod;
	json_object_foreach(pods->by_uid, key, pod)
		if (strcmp(cw_api_kubelet_uid(pod), uid) == 0 && is_named(pod, namespace, name))
			return pod;
	return NULL;
}

static int copy_containers(json_t *trimmed, const json_t *pod, const char *kind)
{
	const json_t *containers = cw_json_at(pod, "spec", kind), *container;
	json_t *copies;
	size_t i;

	if (!containers)
		return 0;
	copies = json_array();
	if (json_object_set_new(json_object_get(trimmed, "spec"), kind, copies) < 0)
		return -ENOMEM;
	json_array_foreach(containers, i, container) {
		json_t *copy =
			json_pack("{sO* sO* sO*}", KEEP(container, "name"),
				  KEEP(container, "resources"), KEEP(container, "restartPolicy"));

		if (json_array_append_new(copies, copy) < 0)
			return -ENOMEM;
	}
	return 0;
}

/* Keeps only the annotations that we read, because the others can be large and change often. */
static int copy_annotations(json_t *trimmed, const json_t *pod)
{
	json_t *annotations = cw_json_at(pod, "metadata", "annotations"), *value;
	json_auto_t *copies = json_object();
	const char *key;

	json_object_foreach(annotations, key, value)
		if ((strcmp(key, CW_MIRROR_ANNOTATION) == 0 || cw_is_tuning_annotation(key)) &&
		    json_object_set(copies, key, value) < 0)
			return -ENOMEM;
	if (!json_object_size(copies))
		return 0;
	return json_object_set(json_object_get(trimmed, "metadata"), "annotations", copies)
		       ? -ENOMEM
		       : 0;
}

json_t *cw_api_pod_trim(const json_t *pod)
{
	const json_t *metadata = json_object_get(pod, "metadata");
	const json_t *spec = json_object_get(pod, "spec");
	json_auto_t *trimmed =
		json_pack("{s{sO* sO* sO* sO*} s{sO* sO* sO*}}", "metadata", KEEP(metadata, "uid"),
			  KEEP(metadata, "name"), KEEP(metadata, "namespace"),
			  KEEP(metadata, "labels"), "spec", KEEP(spec, "resources"),
			  KEEP(spec, "runtimeClassName"), KEEP(spec, "resourceClaims"));
	const json_t *status = json_object_get(pod, "status");
	json_auto_t *generated = json_pack("{sO* sO*}", KEEP(status, "resourceClaimStatuses"),
					   KEEP(status, "extendedResourceClaimStatus"));

	if (!trimmed || copy_containers(trimmed, pod, "initContainers") < 0 ||
	    copy_containers(trimmed, pod, "containers") < 0 || copy_annotations(trimmed, pod) < 0)
		return NULL;
	if (!generated ||
	    (json_object_size(generated) && json_object_set(trimmed, "status", generated) < 0))
		return NULL;
	return CW_TAKE_PTR(trimmed);
}

static void announce(const struct cw_api_pods *pods, const json_t *pod)
{
	const char *uid = cw_api_kubelet_uid(pod);

	if (pods->changed)
		pods->changed(pods->context, uid, cw_api_pods_find(pods, uid));
}

static void forget(struct cw_api_pods *pods, const json_t *cached)
{
	const char *static_uid = static_uid_of(cached);

	/* A mirror pod's replacement can arrive before the old mirror pod's deletion. */
	if (static_uid && json_object_get(pods->mirrors, static_uid) == cached)
		(void)json_object_del(pods->mirrors, static_uid);
	(void)json_object_del(pods->by_uid, uid_of(cached));
}

int cw_api_pods_put(struct cw_api_pods *pods, const json_t *pod)
{
	json_auto_t *old = json_incref(json_object_get(pods->by_uid, uid_of(pod)));
	json_auto_t *trimmed = cw_api_pod_trim(pod);
	const char *static_uid = static_uid_of(pod);

	if (!trimmed)
		return -ENOMEM;
	if (!*uid_of(pod) || json_equal(old, trimmed))
		return 0;
	if (old)
		forget(pods, old);
	if (json_object_set(pods->by_uid, uid_of(pod), trimmed) < 0 ||
	    (static_uid && json_object_set(pods->mirrors, static_uid, trimmed) < 0)) {
		forget(pods, trimmed);
		return -ENOMEM;
	}
	announce(pods, trimmed);
	return 0;
}

void cw_api_pods_remove(struct cw_api_pods *pods, const json_t *pod)
{
	json_auto_t *cached = json_incref(json_object_get(pods->by_uid, uid_of(pod)));

	if (!cached)
		return;
	forget(pods, cached);
	announce(pods, cached);
}

int cw_api_pods_replace(struct cw_api_pods *pods, const json_t *items)
{
	json_auto_t *gone = json_copy(pods->by_uid);
	const json_t *pod;
	const char *uid;
	size_t i;

	if (!gone)
		return -ENOMEM;
	json_array_foreach(items, i, pod) {
		if (cw_api_pods_put(pods, pod) < 0)
			return -ENOMEM;
		(void)json_object_del(gone, uid_of(pod));
	}
	json_object_foreach(gone, uid, pod)
		cw_api_pods_remove(pods, pod);
	return 0;
}
