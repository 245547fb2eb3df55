#include "model/identity.h"

#include <stdio.h>
#include <string.h>

const char *cw_identity_format(const struct cw_identity *identity, char *text)
{
	snprintf(text, CW_FULL_NAME_SIZE, "%s/%s/%s", identity->namespace, identity->pod,
		 identity->name);
	return text;
}

bool cw_identity_is_same_owner(const struct cw_identity *a, const struct cw_identity *b)
{
	return strcmp(a->pod_uid, b->pod_uid) == 0 && strcmp(a->name, b->name) == 0;
}
