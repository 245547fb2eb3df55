/* Kubernetes label selectors, as kubectl takes them: "a=b,c!=d,e,!f,g in (x,y),h notin (z)". */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct cw_selector;

/* The value of a label, or NULL if `object` has none by that key. */
typedef const char *cw_label_lookup(const void *object, const char *key);

/* Returns 0, -EINVAL or -ENOMEM. */
int cw_selector_parse(const char *text, struct cw_selector **parsed, struct cw_error *error);
void cw_selector_free(struct cw_selector **selector);

/* An empty selector matches everything, and so does NULL. */
bool cw_selector_matches(const struct cw_selector *selector, cw_label_lookup *lookup,
			 const void *object);
