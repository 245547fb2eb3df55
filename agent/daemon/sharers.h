/* Keeps an account of what each container without CPUs of its own waits for. */
#pragma once

#include "daemon/authors.h"
#include "report/history.h"

struct cw_sharers;

struct cw_sharers_config {
	const struct cw_authors *authors;
	struct cw_history *history;
	bool is_rehearsal; /* the allocator's owners really share, and the pool never changes */
};

/* Returns NULL for want of memory. */
struct cw_sharers *cw_sharers_new(const struct cw_sharers_config *config);
/* Hands all that has been lost until now to the history first. */
void cw_sharers_free(struct cw_sharers **sharers);

/*
 * Writes the shared pool to the history if it has changed. If rate-limited, a later call does so.
 */
void cw_sharers_follow_pool(struct cw_sharers *sharers);

/* To be called each second, or more often. */
void cw_sharers_collect(struct cw_sharers *sharers);

/* For each sharer that answers to `name`, a record of what is not yet in the history. */
json_t *cw_sharers_open_records(const struct cw_sharers *sharers, const char *name);

/* It borrows from `sharers`, until the next collection. */
struct cw_sharers_totals cw_sharers_totals(const struct cw_sharers *sharers);
