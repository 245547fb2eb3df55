/*
 * Lists an engine's containers, its pods and its images' labels. That takes several requests, and
 * only one listing is under way at a time.
 */
#pragma once

#include "source/pin/engine.h"
#include "source/pin/kind.h"

#define CW_LABEL_PREFIX "cpuwarden."

struct cw_listing {
	/* Set these before cw_listing_init(). */
	const struct cw_engine_info *info;
	const struct cw_pins_config *config;
	bool (*wants_pods)(void *context); /* called once the containers are in `by_name` */
	void (*ended)(void *context, int code, const struct cw_error *cause);
	void *context;

	json_t *by_name, *by_id; /* the containers and pods; freed when `ended` returns */
	json_t *images;          /* by image id: its labels, or null if it is gone */
	uint64_t asked_ns;       /* 0 if no listing is under way */
	bool is_outdated;        /* another listing must follow this one */

	struct cw_engine *engine;
	struct cw_unit_query query;
	bool has_new_container; /* since the last listing began */
	bool lists_pods;        /* the pods are being listed */
	const char *image;      /* the image that is being inspected, or NULL */
};

int cw_listing_init(struct cw_listing *listing, struct event_base *base);
void cw_listing_clear(struct cw_listing *listing);

/* Ends with -ESHUTDOWN if the operator has stopped the engine, or is stopping it. */
void cw_listing_begin(struct cw_listing *listing);
/* A container that is starting shows that the engine runs, so this need not wait for systemd. */
void cw_listing_begin_for_new_container(struct cw_listing *listing);

/* Whether a listed container has a label that asks for CPUs, its own or from its image. */
bool cw_container_asks_for_cpus(const json_t *container);
/* The labels in the engine's description of an image. The caller frees them. */
json_t *cw_image_labels(const json_t *image);
