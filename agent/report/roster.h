/*
 * Lists the owners in a span of the history, and resolves a name that the user typed to some of
 * them.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "model/identity.h"

struct cw_roster {
	const char *name; /* set this, and zero the rest */
	json_t *owners;   /* each one's identity, by its full name */
};

void cw_roster_clear(struct cw_roster *roster);

/*
 * Returns true if `owner` is new and `name` is its full name. From then on `name` matches no other.
 */
bool cw_roster_add(struct cw_roster *roster, const struct cw_identity *owner);

/* Whether `name` may refer to `container`, given the owners that have been added so far. */
bool cw_roster_may_mean(const struct cw_roster *roster, const struct cw_identity *container);

/*
 * Gives the full names of the owners that `name` means. They are of one workload: a pod, or a pin.
 * Returns -ENOENT if there are none, and -ENOTUNIQ if they are of several. The error then lists
 * the names to choose from.
 */
int cw_roster_resolve(const struct cw_roster *roster, json_t **names, struct cw_error *error);

/* Whether `name` refers to `container`, whose workload must also have an owner in the roster. */
bool cw_roster_means(const struct cw_roster *roster, const struct cw_identity *container);
