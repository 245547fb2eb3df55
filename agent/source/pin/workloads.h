/* The pins that --workloads declares. */
#pragma once

#include "base/document.h"
#include "model/pin.h"

struct cw_declaration {
	struct cw_pin_spec spec;
	struct cw_field field; /* for messages */

	/* For the caller to fill in. */
	struct cw_error problem; /* why it is not in force; else empty */
};

/* { 0 } is empty. */
struct cw_workloads {
	struct cw_declaration *each; /* in the order of the files' names, and of their lines */
	size_t count;
	struct cw_document **documents;
	size_t document_count;
	json_t *remarks; /* a list with a sentence for each file that was not read, or NULL */
};

#define cw_workloads_foreach(one, workloads)                                                       \
	for (struct cw_declaration * (one) = (workloads)->each;                                    \
	     (one) && (one) < (workloads)->each + (workloads)->count; (one)++)

/*
 * Reads a file, or a folder's YAML and JSON files. It goes on after an error, and keeps the valid
 * declarations. The message names the file and line of the first error.
 */
int cw_workloads_read(struct cw_workloads *workloads, const char *path, bool may_be_missing,
		      struct cw_error *error);
void cw_workloads_clear(struct cw_workloads *workloads);

/* Fails if an earlier declaration names the same workload. */
int cw_workloads_check_unique(const struct cw_workloads *workloads,
			      const struct cw_declaration *declaration, struct cw_error *error);
