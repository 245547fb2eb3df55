/* Keeps a list of the CPUs that units' settings name, whether or not those units run. */
#pragma once

#include <jansson.h>

#include "base/file.h"
#include "base/retry.h"
#include "cgroup/unit.h"
#include "model/choice.h"

/* Set the first three and zero the rest. It asks systemd nothing until it is first refreshed. */
struct cw_unit_choices {
	struct cw_bus *bus;
	void (*caught_up)(void *context); /* called when cw_unit_choices_is_busy() turns false */
	void *context;

	struct cw_choices choices;
	json_t *waiting; /* a set of units' names */
	bool has_begun, must_list;
	struct cw_file_stamp stamp; /* of the administrator's folder of units, when it was listed */
	struct cw_unit_query query;
	struct cw_retry step;
	struct event *patience;
	uint64_t busy_since_ns;
};

/* Returns 0 or -ENOMEM. */
int cw_unit_choices_init(struct cw_unit_choices *units, struct event_base *base);
void cw_unit_choices_clear(struct cw_unit_choices *units);

/* Queues a new query of every unit that may have changed without notice. */
void cw_unit_choices_refresh(struct cw_unit_choices *units);
/* Queues a query of the unit that owns this new cgroup, if there is one. */
void cw_unit_choices_note_cgroup(struct cw_unit_choices *units, const char *path);

/* Whether a result is worth waiting for: units are queued, and systemd is answering. */
bool cw_unit_choices_is_busy(const struct cw_unit_choices *units);
