/* Presents decoded messages as the handlers' plain structures, which borrow their strings. */
#pragma once

#include "kube/nri/nri.h"
#include "nri.pb-c.h"

/* Each accepts NULL as an empty message. Those that can fail return 0 or -ENOMEM. */
int cw_nri_view_pod(const Wire__Pod *wire, struct cw_nri_pod *pod);
int cw_nri_view_container(const Wire__Container *wire, const struct cw_nri_pod *pod,
			  struct cw_nri_container *container);
struct cw_nri_resources cw_nri_view_resources(const Wire__Resources *wire);

void cw_nri_pod_clear(struct cw_nri_pod *pod);
void cw_nri_container_clear(struct cw_nri_container *container);

struct cw_nri_node {
	struct cw_nri_pod *pods;
	size_t pod_count;
	struct cw_nri_container *containers;
	size_t container_count;
};

/* Joins the pieces of a Synchronize. `node` starts as { 0 }, and needs clearing in any case. */
int cw_nri_view_node(Wire__SynchronizeRequest *const *pieces, size_t piece_count,
		     struct cw_nri_node *node);
void cw_nri_node_clear(struct cw_nri_node *node);
