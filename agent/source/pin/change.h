/* Changes any number of pins in one batch, so that all of it happens or none. */
#pragma once

#include "source/pin/state.h"

struct cw_pin_edit {
	struct cw_pin *pin;
	struct cw_pin_terms terms; /* the pin's new terms; after the change, its old terms */
	bool may_wait;             /* if too few CPUs are free, wait for them instead of failing */
	void *source;              /* for the caller */

	const struct cw_pin_findings *found; /* may be NULL */

	/* For change.c. */
	struct cw_choices own_choices;
	struct cw_container_info info;
	struct cw_identity former_name;
	bool has_new_record;
};

/* Set the first three fields, and zero the rest. */
struct cw_pin_change {
	struct cw_pins *pins;
	json_t *warnings; /* a list that gets warnings if the change succeeds; may be NULL */
	bool is_trial;    /* change nothing; each edit keeps the terms that the pin would get */
	struct cw_pin_edit *edits;
	size_t count;
	bool is_incomplete; /* an edit could not be allocated */

	/* After a failure. */
	const struct cw_pin_edit *culprit; /* NULL if no single edit was at fault */
	bool lacks_cpus;
};

/*
 * Each adds an edit and returns it; the pointer is valid until the next edit is added. If memory
 * runs out they return NULL, and the commit will fail. cw_pin_change_set() makes a new pin if `pin`
 * is NULL. `found` may be NULL, and must outlast the change. The pin takes the cgroup in `found`,
 * unless its current cgroup is being tracked.
 */
struct cw_pin_edit *cw_pin_change_set(struct cw_pin_change *change, struct cw_pin *pin,
				      const struct cw_pin_spec *spec, enum cw_pin_origin origin,
				      const struct cw_pin_findings *found);
struct cw_pin_edit *cw_pin_change_remove(struct cw_pin_change *change, struct cw_pin *pin);

/* Looks up the NUMA nodes of the devices in the edit's spec. */
int cw_pin_edit_locate_devices(struct cw_pin_edit *edit, struct cw_error *error);

int cw_pin_change_commit(struct cw_pin_change *change, struct cw_error *error);
/* Tells the allocator about the pins on record, without changing them. */
int cw_pins_hold_recorded(struct cw_pins *pins, struct cw_error *error);
void cw_pin_change_clear(struct cw_pin_change *change);

/* Gives a pin new terms, after its manager has reported something new about the workload. */
void cw_pin_restate(struct cw_pin *pin, const struct cw_pin_terms *terms);
