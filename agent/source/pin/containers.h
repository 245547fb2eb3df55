/*
 * What is known of one engine's containers. A cgroup gives only a container's id, and the engine
 * knows its name and labels. The engine is asked only when there is reason to.
 */
#pragma once

#include "source/pin/engine.h"
#include "source/pin/kind.h"

#define CW_LABEL_PREFIX "cpuwarden."

struct cw_containers {
	struct cw_pins *pins;
	enum cw_pin_kind kind;
	const struct cw_engine_info *info;
	void (*listed)(struct cw_containers *containers); /* `by_name` and `by_id` are up to date */
	json_t *cgroups; /* by container id: its cgroup's path, and when that was made */
	json_t *images;  /* by image id: its labels, or null if it is gone */
	json_t *known;   /* by container id: what pins need of it, from the last listing */
	struct cw_pin_calls questions;
	struct cw_retry poll;
	bool must_ask_again; /* some of `cgroups` have not been looked up */

	/* The listing that is under way. */
	struct cw_engine *engine;
	struct cw_unit_query query;
	uint64_t asked_ns; /* 0 if there is none */
	bool is_outdated;  /* so another is to follow */
	bool lists_pods;   /* those are being asked for */
	const char *image; /* the one that is being asked about, or NULL */
	json_t *by_name, *by_id;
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

/* Returns whether the cgroup is named as a container's of this engine. */
bool cw_containers_note_made(struct cw_containers *containers, const char *path, uint64_t made_ns);
void cw_containers_note_removed(struct cw_containers *containers, const char *path);
/* For when events have been lost. */
void cw_containers_forget_removed(struct cw_containers *containers);

/* Has the containers that run looked up again, as for a pin that is new. */
void cw_containers_review(struct cw_containers *containers);
/* Has the engine asked from time to time, for as long as there is reason to. */
void cw_containers_poll(struct cw_containers *containers);

/* Finds the cgroup of a container that exists, or an empty path if it is stopped. */
void cw_containers_find(struct cw_containers *containers, struct cw_pin_call *call);

/* Whether a container in a listing has a label for us, be it its own or its image's. */
bool cw_container_asks_for_cpus(const json_t *container);
/* From the engine's description of an image. The caller frees them. */
json_t *cw_image_labels(const json_t *image);
/* Returns false if it has no name that a pin could have. */
bool cw_container_name(enum cw_pin_kind kind, const json_t *container,
		       struct cw_pin_workload *workload);

/* Whether it is the name of a pod's infra container, to which Podman copies the pod's labels. */
bool cw_is_infra_name(const char *name);
