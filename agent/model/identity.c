#include "model/identity.h"

#include <stdio.h>

const char *cw_identity_format(const struct cw_identity *identity, char *text)
{
	snprintf(text, CW_FULL_NAME_SIZE, "%s/%s/%s", identity->namespace, identity->pod,
		 identity->name);
	return text;
}
