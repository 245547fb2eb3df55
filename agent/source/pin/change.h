/* Changes any number of pins in one batch, so that all of it happens or none. */
#pragma once

#include "source/pin/state.h"

struct cw_pin_edit {
	struct cw_pin *pin;
	struct cw_pin_terms terms; /* what it is to be; after the change, what it was */
	bool may_wait;             /* for CPUs, if too few are free */
	void *source;              /* for the caller */

	const struct cw_pin_findings *found; /* may be NULL */

	/* For change.c. */
	struct cw_choices own_choices;
	struct cw_container_info info;
	struct cw_identity former_name;
	bool has_new_record;
};

/* Set the first three, and zero the rest. */
struct cw_pin_change {
	struct cw_pins *pins;
	json_t *warnings; /* a list that is added to if the change succeeds; may be NULL */
	bool is_trial;    /* nothing changes, and each edit keeps the terms that it would give */
	struct cw_pin_edit *edits;
	size_t count;
	bool is_incomplete; /* an edit found no memory */

	/* After a failure. */
	const struct cw_pin_edit *culprit; /* NULL if it was no one edit's fault */
	bool lacks_cpus;
};

/*
 * Each adds an edit, which lasts until the next is added, or returns NULL and has the commit fail.
 * The first makes a new pin if `pin` is NULL. `found` may be NULL, and leaves the cgroup if it has
 * none or the pin's is in use. It must outlast the change.
 */
struct cw_pin_edit *cw_pin_change_set(struct cw_pin_change *change, struct cw_pin *pin,
				      const struct cw_pin_spec *spec, enum cw_pin_origin origin,
				      const struct cw_pin_findings *found);
struct cw_pin_edit *cw_pin_change_remove(struct cw_pin_change *change, struct cw_pin *pin);

/* Looks up where the devices of its request are. */
int cw_pin_edit_locate_devices(struct cw_pin_edit *edit, struct cw_error *error);

int cw_pin_change_commit(struct cw_pin_change *change, struct cw_error *error);
/* Tells the allocator of the pins on record, as they are. */
int cw_pins_hold_recorded(struct cw_pins *pins, struct cw_error *error);
void cw_pin_change_clear(struct cw_pin_change *change);

/* Gives a pin other terms, because its manager has had news of it. */
void cw_pin_restate(struct cw_pin *pin, const struct cw_pin_terms *terms);
