/* Where a workload's memory is: as JSON, in words, and as a verdict. */
#pragma once

#include <jansson.h>

#include "model/subject.h"

/* A list of `node`, `bytes` and `huge_bytes`, for the nodes that have any. NULL gives null. */
json_t *cw_memory_json(const struct cw_memory_map *map);

/* From such a list, as "3.1 MiB on node 0, 97 MiB on node 1 (32 MiB in huge pages)". */
struct cw_error cw_memory_describe(const json_t *list);

/*
 * Returns false if a device of the workload, or much of its memory, is on another NUMA node than
 * its CPUs. `message` is set either way.
 */
bool cw_memory_is_local(const struct cw_subject *subject, const struct cw_topology *topology,
			struct cw_error *message);
