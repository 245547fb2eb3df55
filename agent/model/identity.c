#include "model/identity.h"

#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/json.h"

const char *cw_identity_format(const struct cw_identity *identity, char *text)
{
	snprintf(text, CW_FULL_NAME_SIZE, "%s/%s/%s", identity->namespace, identity->pod,
		 identity->name);
	return text;
}

const char *cw_identity_shorten(const struct cw_identity *identity, char *text)
{
	if (strcmp(identity->namespace, CW_HOST_NAMESPACE) != 0)
		return cw_identity_format(identity, text);
	if (strcmp(identity->pod, identity->name) == 0)
		snprintf(text, CW_FULL_NAME_SIZE, "%s", identity->name);
	else
		snprintf(text, CW_FULL_NAME_SIZE, "%s/%s", identity->pod, identity->name);
	return text;
}

struct cw_identity cw_identity_from_json(const json_t *object)
{
	struct cw_identity identity;

	(void)cw_text_copy(identity.pod_uid, CW_NAME_SIZE, cw_json_text(object, "pod_uid"));
	(void)cw_text_copy(identity.namespace, CW_NAME_SIZE, cw_json_text(object, "namespace"));
	(void)cw_text_copy(identity.pod, CW_NAME_SIZE, cw_json_text(object, "pod"));
	(void)cw_text_copy(identity.name, CW_NAME_SIZE, cw_json_text(object, "name"));
	return identity;
}

char *cw_identity_pack(const struct cw_identity *identity)
{
	char *packed;

	return asprintf(&packed, "%s%c%s%c%s%c%s", identity->pod_uid, 0, identity->namespace, 0,
			identity->pod, 0, identity->name) < 0
		       ? NULL
		       : packed;
}

struct cw_identity cw_identity_unpack(const char *packed)
{
	struct cw_identity identity = { 0 };
	char *const parts[] = { identity.pod_uid, identity.namespace, identity.pod, identity.name };

	for (size_t i = 0; i < CW_ARRAY_SIZE(parts); i++, packed += strlen(packed) + 1)
		(void)cw_text_copy(parts[i], CW_NAME_SIZE, packed);
	return identity;
}

/* Whether `typed` is these parts from the first on, as far as it goes. */
static bool spells(const char *typed, const char *const *parts)
{
	for (; *parts; parts++) {
		const char *rest = cw_text_after(typed, *parts);
		const char *missing = cw_text_after(*parts, typed);

		if (missing && (!*missing || strcmp(missing, ".service") == 0))
			return true;
		if (!rest || *rest != '/')
			return false;
		typed = rest + 1;
	}
	return false;
}

bool cw_identity_answers_to(const struct cw_identity *identity, const char *typed)
{
	const char *const parts[] = { identity->namespace, identity->pod, identity->name, NULL };

	if (!*typed)
		return false;
	return (strchr(typed, '/') && spells(typed, parts)) || spells(typed, parts + 1) ||
	       spells(typed, parts + 2);
}

bool cw_identity_is_same_owner(const struct cw_identity *a, const struct cw_identity *b)
{
	return strcmp(a->pod_uid, b->pod_uid) == 0 && strcmp(a->name, b->name) == 0;
}

bool cw_identity_has_same_names(const struct cw_identity *a, const struct cw_identity *b)
{
	return strcmp(a->pod, b->pod) == 0 && strcmp(a->name, b->name) == 0 &&
	       strcmp(a->namespace, b->namespace) == 0;
}
