/* Picks out single stalls with their authors, and keeps the worst of the last day. */
#pragma once

#include "report/period.h"

struct cw_stall {
	enum cw_loss loss; /* CW_LOSS_COUNT if the cause is not known */
	uint64_t length_ns;
	const struct cw_source *source; /* one of the period's, or NULL if no author is known */
};

/* The longest time in a period of about a second that a thread was held up. Its length may be 0. */
struct cw_stall cw_stall_of(const struct cw_period *period);

/* Who has caused it, such as "cron.service (gzip)". */
struct cw_error cw_stall_author(const struct cw_stall *stall);

/* Makes enough of an answer of `why` for cw_diagnose() to add a cure. The cause must be known. */
json_t *cw_stall_as_answer(const struct cw_stall *stall, const struct cw_identity *victim,
			   const struct cw_cpuset *cpus);

/* An entry of a CPUNode's `stalls`. `time_ns` is CLOCK_REALTIME. */
json_t *cw_stall_json(const struct cw_stall *stall, const struct cw_identity *victim,
		      uint64_t time_ns);

/*
 * `day` is an array of such entries. It keeps each container's worst of each hour, so that a lesser
 * stall is still known when the worst has become a day old. Returns whether the entry was kept.
 */
bool cw_stalls_add(json_t *day, json_t *entry);

/* Drops the entries that are a day old. Returns the longest stall of each of up to 16 victims. */
json_t *cw_stalls_worst(json_t *day, uint64_t now_ns);
