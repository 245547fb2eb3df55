/* Puts names to the sources that BPF has summed: a workload, a function and a stack. */
#pragma once

#include "allocate/allocator.h"
#include "kernel/bpf.h"
#include "kernel/sources.h"
#include "report/sources.h"
#include "source/pin/pins.h"

#define CW_DEPARTED 64

/* Set the first four, and zero the rest. */
struct cw_authors {
	struct cw_bpf *bpf;
	const struct cw_allocator *allocator;
	struct cw_pins *const *pins; /* `*pins` may be set later, or stay NULL */
	struct cw_symbols *symbols;

	struct {
		uint64_t cgroup_id;
		json_t *name;
	} departed[CW_DEPARTED];
	size_t departures;
};

void cw_authors_clear(struct cw_authors *authors);

/*
 * Keeps the name of a stopping container, because the losses of its last second are not read yet.
 */
void cw_authors_note_stop(struct cw_authors *authors, uint64_t cgroup_id);

/* The caller clears `source`. Returns the id of the author's container, or 0 if it is in none. */
uint64_t cw_authors_name(const struct cw_authors *authors, const struct cw_source_key *key,
			 const struct cw_source_entry *entry, struct cw_source *source);

/* Marks the losses that this kernel does not show. */
void cw_mark_unmeasured(const struct cw_bpf *bpf, bool is_unknown[CW_LOSS_COUNT]);
