#include "kube/manifest_check.h"

#include <string.h>

#include "base/text.h"
#include "kube/manifest_resources.h"
#include "policy/pod.h"

int cw_manifest_read_name(struct cw_field field, const char **name, struct cw_error *error)
{
	*name = cw_field_text(field);
	if (*name && strlen(*name) >= CW_NAME_SIZE)
		return cw_field_fail(field, error, "%s is longer than %d bytes; shorten it",
				     field.name, CW_NAME_SIZE - 1);
	return cw_field_expect(field, JSON_STRING, error);
}

static int check_keys(struct cw_field item, struct cw_error *error)
{
	static const char *const keys[] = { "name", "resources", "restartPolicy", NULL };
	static const char *const misplaced[] = { "limits", "requests", "cpu", "memory" };
	int r = cw_field_expect(item, JSON_OBJECT, error);

	if (r < 0)
		return r;
	for (size_t i = 0; i < CW_ARRAY_SIZE(misplaced); i++)
		if (json_object_get(item.value, misplaced[i]))
			return cw_field_fail(cw_field_member(item, misplaced[i]), error,
					     "'%s' is not read here; indent it under resources",
					     misplaced[i]);
	return cw_field_check_spelling(item, keys, error);
}

/* `names` has the names of the `index` earlier containers. This container's name is added. */
static int check_name(struct cw_field item, const char **names, size_t index,
		      struct cw_error *error)
{
	struct cw_field name = cw_field_member(item, "name");
	int r = cw_manifest_read_name(name, &names[index], error);

	if (r < 0)
		return r;
	if (!names[index])
		return cw_field_fail(item, error, "this container has no name; give it one");
	for (size_t i = 0; i < index; i++)
		if (strcmp(names[i], names[index]) == 0)
			return cw_field_fail(name, error,
					     "a second container named '%s'; rename one of them",
					     names[index]);
	return 0;
}

static int check_container(struct cw_field item, const char **names, size_t index,
			   struct cw_error *error)
{
	struct cw_field restart = cw_field_member(item, "restartPolicy");

	if (check_keys(item, error) < 0 || check_name(item, names, index, error) < 0)
		return -EINVAL;
	if (restart.value && !cw_field_is(restart, "Always") && !cw_field_is(restart, "Never") &&
	    !cw_field_is(restart, "OnFailure"))
		return cw_field_fail(restart, error,
				     "restartPolicy must be Always, OnFailure or Never");
	return cw_resources_check(cw_field_member(item, "resources"), false, error);
}

static int check_containers(struct cw_field spec, struct cw_error *error)
{
	struct cw_field apps = cw_field_member(spec, "containers");
	struct cw_field inits = cw_field_member(spec, "initContainers");
	size_t init_count = json_array_size(inits.value);
	size_t count = init_count + json_array_size(apps.value);
	const char *names[CW_MANIFEST_MAX_CONTAINERS];

	if (cw_field_expect(apps, JSON_ARRAY, error) < 0 ||
	    cw_field_expect(inits, JSON_ARRAY, error) < 0)
		return -EINVAL;
	if (count == init_count)
		return cw_field_fail(apps, error, "this pod has no spec.containers; give it one");
	if (count > CW_MANIFEST_MAX_CONTAINERS)
		return cw_field_fail(apps, error, "more than %d containers in one pod",
				     CW_MANIFEST_MAX_CONTAINERS);
	for (size_t i = 0; i < count; i++) {
		struct cw_field item = i < init_count ? cw_field_item(inits, i)
						      : cw_field_item(apps, i - init_count);

		if (check_container(item, names, i, error) < 0)
			return -EINVAL;
	}
	return 0;
}

static int check_qos(struct cw_field stated, struct cw_error *error)
{
	if (!cw_field_text(stated))
		return cw_field_expect(stated, JSON_STRING, error);
	for (enum cw_qos qos = CW_QOS_BEST_EFFORT; qos <= CW_QOS_GUARANTEED; qos++)
		if (cw_field_is(stated, cw_qos_name(qos)))
			return 0;
	return cw_field_fail(stated, error, "qosClass must be Guaranteed, Burstable or BestEffort");
}

int cw_manifest_check_pod(struct cw_field object, struct cw_error *error)
{
	static const char *const keys[] = { "containers", "initContainers", "resources", "nodeName",
					    NULL };
	struct cw_field spec = cw_field_member(object, "spec");
	const char *uid;

	if (cw_manifest_read_name(cw_field_path(object, "metadata.uid"), &uid, error) < 0 ||
	    cw_field_expect(spec, JSON_OBJECT, error) < 0 ||
	    cw_field_check_spelling(spec, keys, error) < 0 || check_containers(spec, error) < 0 ||
	    cw_resources_check(cw_field_member(spec, "resources"), true, error) < 0)
		return -EINVAL;
	return check_qos(cw_field_path(object, "status.qosClass"), error);
}
