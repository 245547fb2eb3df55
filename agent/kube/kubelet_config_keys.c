#include "kube/kubelet_config_keys.h"

#include <string.h>

#include "base/quantity.h"

/* Several times the number of feature gates, the largest map. */
#define MAX_ENTRIES 1000

struct cw_field cw_kubelet_keys_find(struct cw_field tree)
{
	struct cw_field found = { 0 };

	for (int key = 0; !found.value && key < CW_KUBELET_KEY_COUNT; key++)
		found = cw_field_member(tree, cw_kubelet_keys[key].key);
	cw_field_foreach_key(key, tree)
		if (!found.value)
			found = cw_kubelet_keys_find(cw_field_member(tree, key));
	for (size_t i = 0; !found.value && i < json_array_size(tree.value); i++)
		found = cw_kubelet_keys_find(cw_field_item(tree, i));
	return found;
}

int cw_kubelet_keys_check(struct cw_field body, struct cw_error *error)
{
	cw_field_foreach_key(name, body) {
		struct cw_field member = cw_field_member(body, name);
		struct cw_field buried = cw_kubelet_keys_find(member);

		if (buried.value)
			return cw_field_fail(buried, error,
					     "%s is not read under '%s'; move it to the top level",
					     buried.name, name);
		for (int key = 0; key < CW_KUBELET_KEY_COUNT; key++) {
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

int cw_kubelet_keys_read(struct cw_kubelet_config *config, struct cw_field body,
			 struct cw_error *error)
{
	int r = cw_field_expect(body, JSON_OBJECT, error);

	for (int key = 0; r == 0 && key < CW_KUBELET_KEY_COUNT; key++) {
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

int cw_kubelet_keys_imply(struct cw_kubelet_config *config, enum cw_kubelet_key key,
			  const char *name, const char *value, struct cw_field cause,
			  struct cw_error *error)
{
	struct cw_error origin;

	cw_field_describe(cause, &origin, "%s", cause.name);
	return cw_kubelet_config_set(config, key, name, value, origin.message, error);
}
