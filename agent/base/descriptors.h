/* Keeps some descriptors back, so that a full node is still repaired, scraped and saved. */
#pragma once

#include "base/error.h"

/* Raises the limit to `wanted`, or as near as is allowed. Fails if that is too few to start. */
int cw_descriptors_raise_limit(unsigned long wanted, struct cw_error *error);

/* Fails with -EMFILE if only those that are kept back are left for one more container. */
int cw_descriptors_check_room(struct cw_error *error);
