#include "kube/manifest.h"

#include <string.h>
#include <sys/param.h>

#include "base/quantity.h"
#include "base/text.h"
#include "kube/manifest_check.h"
#include "kube/manifest_pod.h"

static const struct kind {
	const char *name;
	const char *spec;     /* what holds the template; NULL for a pod */
	const char *replicas; /* the key in there that counts them; NULL for one */
} kinds[] = {
	{ "Pod", NULL, NULL },
	{ "Deployment", "spec", "replicas" },
	{ "StatefulSet", "spec", "replicas" },
	{ "ReplicaSet", "spec", "replicas" },
	{ "ReplicationController", "spec", "replicas" },
	{ "DaemonSet", "spec", NULL },
	{ "Job", "spec", "parallelism" },
	{ "CronJob", "spec.jobTemplate.spec", "parallelism" },
	{ "PodTemplate", "", NULL },
	{ "DeploymentConfig", "spec", "replicas" }, /* OpenShift */
	{ "Rollout", "spec", "replicas" },          /* Argo */
};

/* What the enclosing list or event says about an object. */
struct context {
	const char *kind;
	enum cw_manifest_event event;
};

static int add_value(struct cw_manifest *manifest, struct cw_field value, struct context context,
		     struct cw_error *error);

const char *cw_manifest_event_name(enum cw_manifest_event type)
{
	static const char *const names[] = { NULL, "ADDED", "MODIFIED", "DELETED" };

	return names[type];
}

static int skip(struct cw_manifest *manifest, const char *what, struct cw_error *error)
{
	json_int_t count = json_integer_value(json_object_get(manifest->skipped, what));

	if (json_object_set_new_nocheck(manifest->skipped, what, json_integer(count + 1)) < 0)
		return cw_fail_oom(error);
	return 0;
}

/* Leaves `count` alone if the field is absent. */
static int read_count(struct cw_field field, size_t *count, struct cw_error *error)
{
	int64_t milli;

	if (!field.value)
		return 0;
	if (cw_quantity_parse_milli(cw_field_text(field) ?: "", &milli) < 0 || milli % 1000 != 0)
		return cw_field_fail(field, error, "%s must be a whole number from 0 to %d",
				     field.name, CW_MANIFEST_MAX_PODS);
	*count = (size_t)(milli / 1000);
	return 0;
}

static int read_workload(const struct kind *kind, struct cw_manifest_entry *entry,
			 struct cw_error *error)
{
	const char *const keys[] = { "template", kind->replicas, NULL };
	struct cw_field spec = cw_field_path(entry->object, kind->spec);
	size_t completions = SIZE_MAX;
	int r = cw_field_check_spelling(spec, keys, error);

	if (r < 0)
		return r;
	entry->is_workload = true;
	entry->pod = cw_field_member(spec, "template");
	if (!entry->pod.value)
		return cw_field_fail(spec, error, "this %s has no %s%stemplate; give it one",
				     kind->name, kind->spec, *kind->spec ? "." : "");
	if (kind->replicas)
		r = read_count(cw_field_member(spec, kind->replicas), &entry->replicas, error);
	if (r == 0)
		r = read_count(cw_field_member(spec, "completions"), &completions, error);
	entry->replicas = MIN(entry->replicas, completions);
	return r;
}

static int read_names(struct cw_manifest_entry *entry, struct cw_error *error)
{
	struct cw_field annotations = cw_field_path(entry->object, "metadata.annotations");
	const char *prefix, *static_uid;
	const struct {
		struct cw_field field;
		const char **text;
	} names[] = {
		{ cw_field_path(entry->object, "metadata.name"), &entry->name },
		{ cw_field_path(entry->object, "metadata.generateName"), &prefix },
		{ cw_field_path(entry->object, "metadata.namespace"), &entry->namespace },
		{ cw_field_path(entry->object, "metadata.uid"), &entry->uid },
		{ cw_field_member(annotations, CW_MIRROR_ANNOTATION), &static_uid },
		{ cw_field_path(entry->pod, "spec.nodeName"), &entry->node },
		{ cw_field_path(entry->pod, "status.phase"), &entry->phase },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(names); i++) {
		int r = cw_manifest_read_name(names[i].field, names[i].text, error);

		if (r < 0)
			return r;
	}
	if (!entry->name && !prefix)
		return cw_field_fail(names[0].field, error,
				     "this %s has no metadata.name; give it one", entry->kind);
	entry->is_from_cluster = entry->uid && cw_field_member(entry->object, "status").value;
	/* Kubelet knows a static pod by a hash, and not by the UID of its mirror. */
	if (static_uid && !entry->is_workload)
		entry->uid = static_uid;
	entry->has_generated_name = !entry->name;
	entry->name = entry->name ?: prefix;
	entry->namespace = entry->namespace ?: "default";
	return 0;
}

static int note_owners(struct cw_manifest *manifest, struct cw_field object, struct cw_error *error)
{
	struct cw_field owners = cw_field_path(object, "metadata.ownerReferences");

	for (size_t i = 0; i < json_array_size(owners.value); i++) {
		const char *uid = cw_field_text(cw_field_member(cw_field_item(owners, i), "uid"));

		if (uid && json_object_set_new(manifest->owners, uid, json_true()) < 0)
			return cw_fail_oom(error);
	}
	return 0;
}

static int append(struct cw_manifest *manifest, const struct cw_manifest_entry *entry,
		  struct cw_error *error)
{
	manifest->pod_count += MAX(entry->replicas, 1);
	if (manifest->pod_count > CW_MANIFEST_MAX_PODS)
		return cw_field_fail(entry->object, error,
				     "%s %s brings the input to more than %d pods; plan fewer",
				     entry->kind, entry->name, CW_MANIFEST_MAX_PODS);
	if (manifest->count == manifest->room) {
		size_t room = manifest->room * 2 + 16;
		void *entries = reallocarray(manifest->entries, room, sizeof(*entry));

		if (!entries)
			return cw_fail_oom(error);
		manifest->entries = entries;
		manifest->room = room;
	}
	manifest->entries[manifest->count++] = *entry;
	manifest->has_cluster_pods |= entry->is_from_cluster && !entry->is_workload;
	return note_owners(manifest, entry->object, error);
}

static int add_pods(struct cw_manifest *manifest, struct cw_field object, const struct kind *kind,
		    enum cw_manifest_event event, struct cw_error *error)
{
	static const char *const keys[] = { "metadata", "spec", "status", NULL };
	struct cw_manifest_entry entry = {
		.event = event, .kind = kind->name, .replicas = 1, .object = object, .pod = object
	};
	int r = cw_field_check_spelling(object, keys, error);

	if (r == 0 && kind->spec)
		r = read_workload(kind, &entry, error);
	if (r == 0)
		r = read_names(&entry, error);
	return r < 0 ? r : append(manifest, &entry, error);
}

#define CLAIM_KEY(kind, namespace, name) claim_key(&(struct cw_error){ "" }, kind, namespace, name)

static const char *claim_key(struct cw_error *key, const char *kind, const char *namespace,
			     const char *name)
{
	cw_error_format(key, "%s %s/%s", kind, namespace, name);
	return key->message;
}

static int add_claim(struct cw_manifest *manifest, struct cw_field object, const char *kind,
		     struct cw_error *error)
{
	const char *namespace = cw_field_text(cw_field_path(object, "metadata.namespace"));
	const char *name = cw_field_text(cw_field_path(object, "metadata.name"));
	struct cw_field *larger =
		reallocarray(manifest->claims, manifest->claim_count + 1, sizeof(*larger));

	if (!larger)
		return cw_fail_oom(error);
	manifest->claims = larger;
	larger[manifest->claim_count] = object;
	if (json_object_set_new_nocheck(manifest->claim_places,
					CLAIM_KEY(kind, namespace ?: "default", name ?: ""),
					json_integer((json_int_t)manifest->claim_count++)) < 0)
		return cw_fail_oom(error);
	return 0;
}

struct cw_field cw_manifest_find_claim(const struct cw_manifest *manifest, const char *kind,
				       const char *namespace, const char *name)
{
	const json_t *place =
		json_object_get(manifest->claim_places, CLAIM_KEY(kind, namespace, name));

	return place ? manifest->claims[json_integer_value(place)] : (struct cw_field){ 0 };
}

/* Kubernetes' own groups for pods and workloads have no dot: v1, apps/v1, batch/v1. */
static bool is_custom_resource(struct cw_field object)
{
	return strchr(cw_field_text(cw_field_member(object, "apiVersion")) ?: "", '.');
}

static bool has_template(struct cw_field object, const struct kind *kind)
{
	return kind->spec && cw_field_member(cw_field_path(object, kind->spec), "template").value;
}

static int add_object(struct cw_manifest *manifest, struct cw_field object, struct context context,
		      struct cw_error *error)
{
	bool is_custom = is_custom_resource(object);
	char label[CW_NAME_SIZE];

	if (strcmp(context.kind, "ResourceClaim") == 0 ||
	    strcmp(context.kind, "ResourceClaimTemplate") == 0)
		return add_claim(manifest, object, context.kind, error);
	for (const struct kind *kind = kinds; kind < kinds + CW_ARRAY_SIZE(kinds); kind++) {
		if (!is_custom && cw_is_near_miss(context.kind, kind->name))
			return cw_field_fail(cw_field_member(object, "kind"), error,
					     "unknown kind '%s'; did you mean '%s'?", context.kind,
					     kind->name);
		/* Other projects use the same names for other things, such as Volcano's Job. */
		if (strcmp(context.kind, kind->name) != 0 ||
		    (is_custom && !has_template(object, kind)))
			continue;
		/* A change to a workload is a rollout, whose order only the cluster knows. */
		if (!kind->spec || context.event == CW_MANIFEST_NO_EVENT ||
		    context.event == CW_MANIFEST_ADDED)
			return add_pods(manifest, object, kind, context.event, error);
		snprintf(label, sizeof(label), "%s %s", cw_manifest_event_name(context.event),
			 kind->name);
		return skip(manifest, label, error);
	}
	return skip(manifest, context.kind, error);
}

static int add_items(struct cw_manifest *manifest, struct cw_field items, struct context context,
		     struct cw_error *error)
{
	int r = cw_field_expect(items, JSON_ARRAY, error);

	for (size_t i = 0; r == 0 && i < json_array_size(items.value); i++)
		r = add_value(manifest, cw_field_item(items, i), context, error);
	return r;
}

static int add_event(struct cw_manifest *manifest, struct cw_field event, struct cw_error *error)
{
	struct cw_field type = cw_field_member(event, "type");

	if (cw_field_is(type, "BOOKMARK"))
		return skip(manifest, "BOOKMARK", error);
	for (enum cw_manifest_event known = CW_MANIFEST_ADDED; known <= CW_MANIFEST_DELETED;
	     known++)
		if (cw_field_is(type, cw_manifest_event_name(known)))
			return add_value(manifest, cw_field_member(event, "object"),
					 (struct context){ "Pod", known }, error);
	return cw_field_fail(
		type, error,
		"an event of type '%s'; only ADDED, MODIFIED and DELETED can be planned",
		cw_field_text(type) ?: "");
}

/* The document's limit on depth bounds the recursion. */
static int add_value(struct cw_manifest *manifest, struct cw_field value, struct context context,
		     struct cw_error *error)
{
	struct cw_field kind = cw_field_member(value, "kind"),
			items = cw_field_member(value, "items");
	char item_kind[CW_NAME_SIZE];
	size_t length;

	if (json_is_array(value.value))
		return add_items(manifest, value, context, error);
	if (!json_is_object(value.value))
		return cw_field_fail(value, error,
				     "not a Kubernetes object; give manifests, or the output of "
				     "'kubectl get -o yaml'");
	if (!kind.value && cw_field_member(value, "object").value)
		return add_event(manifest, value, error);

	context.kind = cw_field_text(kind) ?: context.kind;
	if (!context.kind)
		return cw_field_fail(value, error,
				     "this object has no kind; add one, such as 'kind: Pod'");
	length = strlen(context.kind);
	if (!items.value || length < strlen("List") ||
	    strcmp(context.kind + length - strlen("List"), "List") != 0)
		return add_object(manifest, value, context, error);

	/* The API server leaves the kind off the items of a PodList. */
	snprintf(item_kind, sizeof(item_kind), "%.*s", (int)(length - strlen("List")),
		 context.kind);
	context.kind = *item_kind ? item_kind : NULL;
	return add_items(manifest, items, context, error);
}

static int read_file(struct cw_manifest *manifest, const char *path, bool is_argument,
		     struct cw_error *error)
{
	size_t slot = manifest->document_count;
	void *documents = reallocarray(manifest->documents, slot + 1, sizeof(struct cw_document *));
	struct cw_field roots;
	int r;

	if (!documents)
		return cw_fail_oom(error);
	manifest->documents = documents;
	r = (is_argument ? cw_document_read_argument
			 : cw_document_read)(path, &manifest->documents[slot], error);
	if (r < 0)
		return r;
	manifest->document_count++;
	roots = cw_document_roots(manifest->documents[slot]);
	if (json_array_size(roots.value) == 0)
		return skip(manifest, "empty file", error);
	manifest->has_objects = true;
	return add_items(manifest, roots, (struct context){ 0 }, error);
}

static int is_manifest(const struct dirent *entry)
{
	const char *suffix = strrchr(entry->d_name, '.') ?: "";

	return strcmp(suffix, ".yaml") == 0 || strcmp(suffix, ".yml") == 0 ||
	       strcmp(suffix, ".json") == 0;
}

int cw_manifest_read(struct cw_manifest *manifest, const char *path, struct cw_error *error)
{
	CW_AUTO_FREE struct dirent **files = NULL;
	int count, r = 0;

	manifest->skipped = manifest->skipped ?: json_object();
	manifest->owners = manifest->owners ?: json_object();
	manifest->claim_places = manifest->claim_places ?: json_object();
	count = strcmp(path, "-") == 0 ? -1 : scandir(path, &files, is_manifest, alphasort);
	if (count < 0)
		return read_file(manifest, path, true, error);
	if (count == 0)
		return cw_fail(error, -ENOENT, "%s has no *.yaml, *.yml or *.json files", path);
	for (int i = 0; i < count; i++) {
		char file[PATH_MAX + NAME_MAX + 1];

		snprintf(file, sizeof(file), "%s/%s", path, files[i]->d_name);
		free(files[i]);
		if (r == 0)
			r = read_file(manifest, file, false, error);
	}
	return r;
}

void cw_manifest_clear(struct cw_manifest *manifest)
{
	for (size_t i = 0; i < manifest->document_count; i++)
		cw_document_free(&manifest->documents[i]);
	free(manifest->documents);
	free(manifest->entries);
	json_decref(manifest->skipped);
	json_decref(manifest->owners);
	json_decref(manifest->claim_places);
	free(manifest->claims);
	*manifest = (struct cw_manifest){ 0 };
}

bool cw_manifest_lists_children(const struct cw_manifest *manifest,
				const struct cw_manifest_entry *entry)
{
	if (!entry->is_workload || !entry->uid)
		return false;
	/* A dump may lack the ReplicaSets and Jobs that lead from a workload to its pods. */
	return json_object_get(manifest->owners, entry->uid) ||
	       (entry->is_from_cluster && manifest->has_cluster_pods);
}
