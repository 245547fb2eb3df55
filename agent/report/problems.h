/* What is wrong on a node, for people, from its status. */
#pragma once

#include <jansson.h>

/*
 * A list, the worst first, which the caller frees. Each has a sentence as its `text`, and the
 * `type` of its condition if it is about one. Workloads that have the same problem share an entry.
 */
json_t *cw_status_problems(const json_t *status);
