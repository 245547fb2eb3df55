/* What people call a container. */
#pragma once

#include <jansson.h>

#include "base/text.h"

/* The namespace of every workload that is not one of kubelet's pods. */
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

/* The name for messages: "unit/db.service" or "db" on the host, and otherwise the full name. */
#define CW_SHORT_NAME(identity) cw_identity_shorten(identity, (char[CW_FULL_NAME_SIZE]){ "" })
const char *cw_identity_shorten(const struct cw_identity *identity, char *text);
/* From an object with `pod_uid`, `namespace`, `pod` and `name`. */
struct cw_identity cw_identity_from_json(const json_t *object);

/* A copy without the padding, which the caller frees. Returns NULL for want of memory. */
char *cw_identity_pack(const struct cw_identity *identity);
struct cw_identity cw_identity_unpack(const char *packed);
/* A pointer that lasts to the end of the enclosing block. */
#define CW_UNPACKED(packed) ((struct cw_identity[]){ cw_identity_unpack(packed) })

/*
 * Whether `typed` names this container: its pod or its own name, alone or with the parts before or
 * after, as in "shop/db-0". The suffix ".service" may be left out.
 */
bool cw_identity_answers_to(const struct cw_identity *identity, const char *typed);

/* Whether the two share an assignment: they are one container, or two instances of it. */
bool cw_identity_is_same_owner(const struct cw_identity *a, const struct cw_identity *b);

/* Whether namespace, pod and name all match, so that the metrics' labels would be the same. */
bool cw_identity_has_same_names(const struct cw_identity *a, const struct cw_identity *b);
