/*
 * Samples the agent and the machine once each interval. A separate thread asks the agent, so the
 * keys and the load display keep working if the agent hangs.
 */
#pragma once

#include <poll.h>
#include <sched.h>

#include "base/error.h"
#include "cli/top/view.h"

struct cw_top_question;

/* Set the first three, and zero the rest. */
struct cw_top_feed {
	const char *socket;      /* NULL for the usual one */
	const char *description; /* an hwloc description of another machine, or NULL */
	uint64_t interval_ns;

	struct cw_top_frame *frame; /* NULL until the first sample */

	struct cw_topology *topology;
	struct cw_top_sample before, after;
	struct cw_error problem;
	struct cw_top_question *question; /* the request that is in flight, if any */
	uint64_t due_ns;
	cpu_set_t affinity;
};

int cw_top_feed_start(struct cw_top_feed *feed, struct cw_error *error);
void cw_top_feed_stop(struct cw_top_feed *feed);

#define CW_TOP_FEED_OTHERS 2

/*
 * Waits for a new frame, or for one of `others`, which may be NULL. Returns 1 if there is a new
 * frame, 0 if not, or -errno. An agent that is away is an error only if it never answered.
 */
int cw_top_feed_wait(struct cw_top_feed *feed, struct pollfd others[CW_TOP_FEED_OTHERS],
		     struct cw_error *error);
