/* Reads the sums that BPF keeps of each source of lost time, and puts names to their numbers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/text.h"
#include "cpuwarden/abi.h"

struct bpf_object;

typedef void cw_source_handler(const struct cw_source_key *key, const struct cw_source_entry *entry,
			       void *context);

/* Passes each sum of the owners or of the sharers to `take`, and deletes it from the map. */
void cw_sources_drain(struct bpf_object *object, bool of_sharers, cw_source_handler *take,
		      void *context);

#define CW_SYMBOL_BITS 9

/*
 * A cache, since the same few stacks recur each second and a lookup takes two system calls. { 0 }
 * is empty.
 */
struct cw_symbols {
	uint64_t emptied_ns;
	struct {
		uint64_t address;
		struct cw_symbol symbol;
	} slots[1 << CW_SYMBOL_BITS];
};

/* The name of a kernel function or of a softirq. It is empty for 0, and for what has none. */
struct cw_symbol cw_symbol_of(struct bpf_object *object, struct cw_symbols *known,
			      uint64_t function);

/*
 * Returns false if BPF has evicted the entry. `path` is empty if the cgroup was nested too deeply.
 */
bool cw_ancestry_of(struct bpf_object *object, uint64_t cgroup_key, struct cw_ancestry *ancestry,
		    char path[CW_CGROUP_PATH_SIZE]);
