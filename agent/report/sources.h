/* The sources of a container's losses: who has done it, and in which function of the kernel. */
#pragma once

#include <jansson.h>

#include "model/loss.h"

struct cw_source {
	/*
	 * These identify the source. A text is empty, and `workload` is NULL, if it is not known.
	 */
	enum cw_loss loss;
	enum cw_reason reason;
	struct cw_symbol function;
	char command[4 * CW_ABI_COMMAND_SIZE]; /* a record may have it escaped */
	json_t *workload;

	double count; /* fractional when only part of a record is counted */
	uint64_t lost_ns;
	uint64_t delayed_ns;
	json_t *stack; /* names of functions, innermost first; or NULL */
};

/* { 0 } is empty. */
struct cw_source_list {
	struct cw_source *each;
	size_t count;
};

void cw_source_clear(struct cw_source *source);
void cw_source_list_clear(struct cw_source_list *list);

/* Adds `share` of a source. A list that has `room` sources already keeps the worst. */
void cw_source_list_add(struct cw_source_list *list, const struct cw_source *source, double share,
			size_t room);

/* The worst first: by the time for which a thread waited, and then by the time lost. */
void cw_source_list_sort(const struct cw_source_list *list);

/* As a record has them, in at most `size` bytes. Returns NULL if there are none. */
json_t *cw_source_list_to_json(const struct cw_source_list *list, size_t size);
void cw_source_list_from_json(const json_t *array, struct cw_source_list *list);

/* As `why` gives it. */
json_t *cw_source_describe(const struct cw_source *source);
