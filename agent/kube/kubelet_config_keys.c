/* Finding the KubeletConfiguration in a file, and reading our keys from it. */
#include "kube/kubelet_config.h"

#include <string.h>

#include "base/document.h"
#include "base/quantity.h"
#include "base/text.h"

/* Several times the number of feature gates, the largest map. */
#define MAX_ENTRIES 1000

/* Where the tools that carry a KubeletConfiguration keep it. */
static const struct wrapper {
	const char *kind; /* NULL if it has none */
	const char *path;
} wrappers[] = {
	{ "KubeletConfiguration", "" },
	{ "KubeletConfig", "spec.kubeletConfig" }, /* OpenShift */
	{ "NodeConfig", "spec.kubelet.config" },   /* EKS */
	{ "ConfigMap", "data.kubelet" },           /* kubeadm, as YAML in a string */
	{ NULL, "kubeletconfig" },                 /* kubelet's /configz */
	{ NULL, "" },
};

static struct cw_field unwrap(struct cw_field root)
{
	struct cw_field kind = cw_field_member(root, "kind");

	for (size_t i = 0; i < CW_ARRAY_SIZE(wrappers); i++) {
		struct cw_field inside = cw_field_path(root, wrappers[i].path);
		bool matches = wrappers[i].kind ? cw_field_is(kind, wrappers[i].kind) : !kind.value;

		if (matches && inside.value)
			return inside;
	}
	return (struct cw_field){ 0 };
}

/* The first of our keys in `tree`, at any depth. */
static struct cw_field find_any_key(struct cw_field tree)
{
	struct cw_field found = { 0 };

	for (int key = 0; !found.value && key < CW_KEY_COUNT; key++)
		found = cw_field_member(tree, cw_kubelet_keys[key].key);
	cw_field_foreach_key(key, tree)
		if (!found.value)
			found = find_any_key(cw_field_member(tree, key));
	for (size_t i = 0; !found.value && i < json_array_size(tree.value); i++)
		found = find_any_key(cw_field_item(tree, i));
	return found;
}

/* Most keys are none of our business, so a slip in one of ours would pass unseen. */
static int check_keys(struct cw_field body, struct cw_error *error)
{
	cw_field_foreach_key(name, body) {
		struct cw_field member = cw_field_member(body, name);
		struct cw_field buried = find_any_key(member);

		if (buried.value)
			return cw_field_fail(buried, error,
					     "%s is not read under '%s'; move it to the top level",
					     buried.name, name);
		for (int key = 0; key < CW_KEY_COUNT; key++) {
			const struct cw_kubelet_key_info *info = &cw_kubelet_keys[key];

			if (strcmp(name, info->key) != 0 &&
			    (cw_is_near_miss(name, info->key) ||
			     cw_is_near_miss(name, info->flag) || strcmp(name, info->flag) == 0))
				return cw_field_fail(member, error,
						     "unknown key '%s'; did you mean '%s'?", name,
						     info->key);
		}
	}
	return 0;
}

/* EKS can also give settings as flags, which would win over the ones that we read. */
static int check_wrapped_flags(struct cw_field root, struct cw_error *error)
{
	struct cw_field flags = cw_field_path(root, "spec.kubelet.flags");

	for (size_t i = 0; i < json_array_size(flags.value); i++) {
		struct cw_field flag = cw_field_item(flags, i);
		const char *name = cw_text_after(cw_field_text(flag) ?: "", "--");

		for (int key = 0; name && key < CW_KEY_FLAG_COUNT; key++)
			if (cw_text_after(name, cw_kubelet_keys[key].flag))
				return cw_field_fail(flag, error,
						     "flags are not read from a file; move --%s to "
						     "spec.kubelet.config or to the command line",
						     name);
	}
	return 0;
}

static int find_body(const struct cw_document *document, struct cw_field *body,
		     struct cw_error *error)
{
	struct cw_field roots = cw_document_roots(document), first = cw_field_item(roots, 0);

	*body = (struct cw_field){ 0 };
	for (size_t i = 0; i < json_array_size(roots.value); i++) {
		struct cw_field root = cw_field_item(roots, i), inside = unwrap(root);
		int r = check_wrapped_flags(root, error);

		if (r < 0)
			return r;
		/* With no kind to go by, it is a configuration only if it has one of our keys. */
		if (inside.value == root.value && !cw_field_member(root, "kind").value &&
		    !find_any_key(root).value) {
			r = check_keys(root, error);
			if (r < 0)
				return r;
			continue;
		}
		if (inside.value && body->value)
			return cw_field_fail(root, error,
					     "a second kubelet configuration; keep one to a file");
		if (inside.value)
			*body = inside;
	}
	if (body->value)
		return 0;
	return cw_field_fail(first, error,
			     "found %s, and no kubelet configuration; give a file with "
			     "'kind: KubeletConfiguration'",
			     cw_field_text(cw_field_member(first, "kind")) ?: "no kind");
}

/* Kubeadm writes "0s" for every duration that was left to its default. */
static bool means_default(enum cw_kubelet_key key, const char *text)
{
	int64_t microseconds;

	return cw_kubelet_keys[key].shape == CW_SHAPE_DURATION &&
	       cw_duration_parse(text, &microseconds) == 0 && microseconds == 0;
}

static int read_scalar(struct cw_kubelet_config *config, enum cw_kubelet_key key, const char *name,
		       struct cw_field field, struct cw_error *error)
{
	const char *text = *name ? json_string_value(field.value) : cw_field_text(field);
	struct cw_error origin;
	int r = cw_field_expect(field, JSON_STRING, error);

	if (r < 0)
		return r;
	if (text && means_default(key, text))
		text = NULL;
	cw_field_describe(field, &origin, "%s", cw_kubelet_keys[key].key);
	return cw_kubelet_config_set(config, key, name, text, origin.message, error);
}

static int read_map(struct cw_kubelet_config *config, enum cw_kubelet_key key, struct cw_field map,
		    struct cw_error *error)
{
	int r = cw_field_expect(map, JSON_OBJECT, error);

	if (r < 0)
		return r;
	if (json_object_size(map.value) > MAX_ENTRIES)
		return cw_field_fail(map, error, "%s has more than %d entries", map.name,
				     MAX_ENTRIES);
	cw_field_foreach_key(name, map) {
		r = read_scalar(config, key, name, cw_field_member(map, name), error);
		if (r < 0)
			return r;
	}
	return 0;
}

static int read_body(struct cw_kubelet_config *config, struct cw_field body, struct cw_error *error)
{
	int r = cw_field_expect(body, JSON_OBJECT, error);

	for (int key = 0; r == 0 && key < CW_KEY_COUNT; key++) {
		const struct cw_kubelet_key_info *info = &cw_kubelet_keys[key];
		struct cw_field field = cw_field_member(body, info->key);

		if (json_is_null(json_object_get(body.value, info->key)))
			cw_kubelet_config_unset(config, key);
		else if (field.value && info->shape == CW_SHAPE_MAP)
			r = read_map(config, key, field, error);
		else if (field.value)
			r = read_scalar(config, key, "", field, error);
	}
	return r;
}

static int read_users_document(struct cw_kubelet_config *config, const struct cw_document *document,
			       struct cw_error *error)
{
	CW_AUTO(cw_document_free) struct cw_document *embedded = NULL;
	struct cw_field body;
	struct cw_error place;
	int r = find_body(document, &body, error);

	if (r == 0 && json_is_string(body.value)) {
		cw_field_describe(body, &place, "%s", body.name);
		r = cw_document_parse(place.message, json_string_value(body.value),
				      json_string_length(body.value), &embedded, error);
		if (r == 0)
			r = find_body(embedded, &body, error);
	}
	if (r == 0)
		r = check_keys(body, error);
	return r < 0 ? r : read_body(config, body, error);
}

int cw_kubelet_config_read(struct cw_kubelet_config *config, const char *path,
			   enum cw_kubelet_file whose, struct cw_error *error)
{
	CW_AUTO(cw_document_free) struct cw_document *document = NULL;
	struct cw_field first;
	int r = cw_document_read(path, &document, error);

	if (r < 0)
		return r;
	first = cw_field_item(cw_document_roots(document), 0);
	if (whose == CW_FILE_OF_KUBELET)
		return read_body(config, first, error);
	if (!first.value)
		return cw_fail(error, -ENODATA, "%s is empty; give a KubeletConfiguration", path);
	return read_users_document(config, document, error);
}
