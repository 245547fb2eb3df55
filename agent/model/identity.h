/* What people call a container. */
#pragma once

#include <jansson.h>

#include "base/text.h"

/* Of all that is no pod of kubelet's. */
#define CW_HOST_NAMESPACE "host"

struct cw_identity {
	char pod_uid[CW_NAME_SIZE];
	char namespace[CW_NAME_SIZE];
	char pod[CW_NAME_SIZE];
	char name[CW_NAME_SIZE];
};

/* "namespace/pod/name", lasting to the end of the enclosing block. */
#define CW_FULL_NAME(identity) cw_identity_format(identity, (char[CW_FULL_NAME_SIZE]){ "" })
#define CW_FULL_NAME_SIZE (3 * CW_NAME_SIZE)

const char *cw_identity_format(const struct cw_identity *identity, char *text);

/* As a person on this machine calls it: "unit/db.service" or "db" on the host, else in full. */
#define CW_SHORT_NAME(identity) cw_identity_shorten(identity, (char[CW_FULL_NAME_SIZE]){ "" })
const char *cw_identity_shorten(const struct cw_identity *identity, char *text);
/* From an object with `pod_uid`, `namespace`, `pod` and `name`. */
struct cw_identity cw_identity_from_json(const json_t *object);

/* A copy without the padding, which the caller frees. Returns NULL for want of memory. */
char *cw_identity_pack(const struct cw_identity *identity);
struct cw_identity cw_identity_unpack(const char *packed);

/*
 * Whether a person would mean it by `typed`: its pod, its name, or those with what comes before or
 * after, as in "shop/db-0". A service needs no suffix.
 */
bool cw_identity_answers_to(const struct cw_identity *identity, const char *typed);

/* Whether the two have one assignment: they are one container, or two instances of one. */
bool cw_identity_is_same_owner(const struct cw_identity *a, const struct cw_identity *b);

/* Whether people, and the labels of a metric, would take them for one. */
bool cw_identity_has_same_names(const struct cw_identity *a, const struct cw_identity *b);
