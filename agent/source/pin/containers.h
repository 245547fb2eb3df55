/*
 * What is known about one engine's containers. A cgroup's name gives only the container's id; the
 * engine knows its name and labels, and is asked only when a pin could depend on the answer.
 */
#pragma once

#include "source/pin/listing.h"

struct cw_containers {
	struct cw_pins *pins;
	enum cw_pin_kind kind;
	struct cw_listing listing;
	void (*listed)(struct cw_containers *containers); /* `listing` has its results */
	json_t *cgroups; /* by container id: its cgroup's path, and when that was made */
	json_t *known;   /* by container id: what pins need of it, from the last listing */
	struct cw_pin_calls questions;
	struct cw_retry poll;
	bool must_ask_again; /* some of `cgroups` have not been looked up */
};

#define cw_containers_foreach(each, pins)                                                          \
	for (struct cw_containers *const *slot = (pins)->containers, *(each);                      \
	     slot < (pins)->containers + CW_PIN_KIND_COUNT; slot++)                                \
		if (((each) = *slot))

/* Returns NULL for want of memory. */
struct cw_containers *cw_containers_new(struct cw_pins *pins, enum cw_pin_kind kind,
					const struct cw_engine_info *info,
					void (*listed)(struct cw_containers *containers));
void cw_containers_free(struct cw_containers **containers);

/* Returns whether the cgroup is named like a container of this engine. */
bool cw_containers_note_made(struct cw_containers *containers, const char *path, uint64_t made_ns);
void cw_containers_note_removed(struct cw_containers *containers, const char *path);
/* For when events have been lost. */
void cw_containers_forget_removed(struct cw_containers *containers);

/* Schedules a new look-up of the running containers, for example after a pin is added. */
void cw_containers_review(struct cw_containers *containers);
/* Schedules the next poll of the engine, if polling is needed. */
void cw_containers_poll(struct cw_containers *containers);

/* Finds the cgroup of a container that exists, or an empty path if it is stopped. */
void cw_containers_find(struct cw_containers *containers, struct cw_pin_call *call);

/* Returns false if none of the container's names is valid for a pin. */
bool cw_container_name(enum cw_pin_kind kind, const json_t *container,
		       struct cw_pin_workload *workload);

/* Whether it is the name of a pod's infra container, to which Podman copies the pod's labels. */
bool cw_is_infra_name(const char *name);
