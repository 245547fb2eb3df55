/* How `events` and `why` get at the history, whether or not an agent runs. */
#pragma once

#include <limits.h>

#include "cli/client.h"
#include "report/segments.h"

struct cw_history_client {
	const char *socket;   /* as typed, or NULL */
	const char *data_dir; /* the same; cw_history_locate() fills it in */
	int unreachable;      /* 0, or why the agent could not be asked */
	struct cw_error why_unreachable;
	char path[PATH_MAX];
};

#define CW_OPTION_DATA_DIR(variable)                                                               \
	{                                                                                          \
		.name = "data-dir", .argument = "DIR", .value = (variable),                        \
		.help = "where the history is, if the agent is not there to say"                   \
	}

/* With `settle`, the agent first writes down what its owners have lost until now. */
void cw_history_locate(struct cw_history_client *client, bool settle);

/* Fails also if there is neither an agent nor a history. */
int cw_history_open(const struct cw_history_client *client, enum cw_stream stream,
		    struct cw_segments *segments, struct cw_error *error);

/* As cw_segments_read(), and it warns of what is damaged. */
void cw_history_read(struct cw_segments *segments, void (*take)(void *context, json_t *record),
		     void *context);
