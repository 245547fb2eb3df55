/* Finds what has chosen CPUs on the host, and reports whoever loses some to a shield. */
#pragma once

#include "daemon/unit_choices.h"
#include "model/incident.h"
#include "shield/shield.h"
#include "source/pin/pins.h"

/* What is pointed to must outlive the survey. */
struct cw_survey_config {
	const struct cw_shield_site *site;
	struct cw_bus *bus;
	const struct cw_pins *pins;       /* may be NULL */
	bool covers_machine;              /* else it looks only at the workloads that ask */
	void (*caught_up)(void *context); /* it is no longer busy */
	void (*report)(void *context, const struct cw_incident *incident);
	void *context;
};

/* { 0 } may be cleared. */
struct cw_survey {
	struct cw_survey_config config;
	struct cw_choices choices; /* as of the last look */
	struct cw_unit_choices units;

	bool is_fresh; /* the batch at hand has had its look */
	struct cw_cpuset exclusive;
	json_t *reported; /* by choice: the CPUs that it was last said to have lost */
	struct event *timer;
};

/* Returns 0 or -ENOMEM. */
int cw_survey_start(struct cw_survey *survey, struct event_base *base,
		    const struct cw_survey_config *config);
void cw_survey_clear(struct cw_survey *survey);

/* Comes some time before a look, which should then wait for as long as the survey is busy. */
void cw_survey_prepare(struct cw_survey *survey);
bool cw_survey_is_busy(const struct cw_survey *survey);

/* Brings `choices` up to date for a batch, or if that is NULL for the pins that wait. */
int cw_survey_look(struct cw_survey *survey, const struct cw_batch *batch, struct cw_error *error);

/* Before the host leaves those CPUs: reports each choice that loses some of them. */
void cw_survey_evict(struct cw_survey *survey, const struct cw_cpuset *exclusive);
/* The same soon, for whatever a new cgroup of the host's has chosen. */
void cw_survey_note_cgroup(struct cw_survey *survey, const char *path);

/* A sentence for each bystander that the shield has left without the CPUs that it needs. */
json_t *cw_survey_list_displaced(const struct cw_survey *survey);
