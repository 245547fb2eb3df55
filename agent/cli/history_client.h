/* How `events` and `why` get at the history, whether or not an agent runs. */
#pragma once

#include <limits.h>

#include "cli/client.h"
#include "report/timeline.h"

struct cw_history_client {
	/* Set these as they were typed, or to NULL, and zero the rest. */
	const char *socket;
	const char *typed_dir;
	const char *name; /* the name of the sharers whose open records are wanted */

	char data_dir[PATH_MAX];
	int unreachable; /* 0, or why the agent could not be asked */
	struct cw_error why_unreachable;
	bool is_foreign; /* the agent that answers keeps another history than this one */
};

#define CW_OPTION_DATA_DIR(variable)                                                               \
	{                                                                                          \
		.name = "data-dir", .argument = "DIR", .value = (variable),                        \
		.help = "where the history is, if no agent is there to say or it is a copy"        \
	}

/*
 * Finds the data directory. If `open` is not NULL, it first lets the agent finish writing, and sets
 * `open` to the records of the periods that the agent still has open, or to NULL. Owners' records
 * are under "open", and sharers' under "open_waits".
 */
void cw_history_locate(struct cw_history_client *client, json_t **open);

/* Whether an agent answers, and what it has in memory belongs to this history. */
bool cw_history_has_agent(const struct cw_history_client *client);

/* Fails if there is no history on disk, and no agent that will write one. */
int cw_history_check(const struct cw_history_client *client, struct cw_error *error);

/* As cw_timeline_read(), and it warns of what is damaged. */
int cw_history_read(struct cw_timeline *timeline, struct cw_segments *segments,
		    cw_record_handler *take, void *context, struct cw_error *error);

/* Warns if the clock has been stepped since some of the records that were read. */
void cw_history_warn_of_step(const struct cw_timeline *timeline);
