/* The pods in some manifests, in order: plain, from a workload's template or in watch events. */
#pragma once

#include "base/document.h"

#define CW_MANIFEST_MAX_PODS 200000 /* Kubernetes supports 150,000 in a cluster */

enum cw_manifest_event {
	CW_MANIFEST_NO_EVENT, /* not an event */
	CW_MANIFEST_ADDED,
	CW_MANIFEST_MODIFIED,
	CW_MANIFEST_DELETED,
};

/* Strings are borrowed from the manifest, and NULL where the object has none. */
struct cw_manifest_entry {
	enum cw_manifest_event event;
	const char *kind, *namespace, *name; /* never NULL */
	const char *uid, *node, *phase;
	bool is_workload;
	bool is_from_cluster;    /* has a UID and a status, so it was dumped from a cluster */
	bool has_generated_name; /* `name` is only a prefix */
	size_t replicas;
	struct cw_field object;
	struct cw_field pod; /* the object itself, or its template */
};

/* { 0 } is empty. */
struct cw_manifest {
	struct cw_manifest_entry *entries;
	size_t count;
	json_t *skipped;  /* for each kind of object that has no pods we know of, how many */
	bool has_objects; /* of any kind */
	bool has_cluster_pods;

	size_t room, pod_count;
	struct cw_field *claims; /* and their templates */
	json_t *claim_places;    /* in that list, by kind, namespace and name */
	size_t claim_count;
	json_t *owners;
	struct cw_document **documents;
	size_t document_count;
};

/* Adds a file, "-", or the *.yaml, *.yml and *.json files of a folder. */
int cw_manifest_read(struct cw_manifest *manifest, const char *path, struct cw_error *error);
void cw_manifest_clear(struct cw_manifest *manifest);

/* Whether the pods of this workload, if it has any, are listed too, as in `kubectl get all`. */
bool cw_manifest_lists_children(const struct cw_manifest *manifest,
				const struct cw_manifest_entry *entry);

/* A ResourceClaim or a ResourceClaimTemplate. Its value is NULL if the input lacks it. */
struct cw_field cw_manifest_find_claim(const struct cw_manifest *manifest, const char *kind,
				       const char *namespace, const char *name);

/* "ADDED" and so on; NULL for CW_MANIFEST_NO_EVENT. */
const char *cw_manifest_event_name(enum cw_manifest_event type);
