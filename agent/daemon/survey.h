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
	const struct cw_pins *pins; /* may be NULL */
	/* Else only the workloads that ask for CPUs are surveyed. */
	bool covers_machine;
	void (*caught_up)(void *context); /* called when the survey is no longer busy */
	void (*report)(void *context, const struct cw_incident *incident);
	void *context;
};

/* { 0 } may be cleared. */
struct cw_survey {
	struct cw_survey_config config;
	struct cw_choices choices; /* as of the last look */
	struct cw_unit_choices units;

	bool is_fresh; /* `choices` was already updated for the current batch */
	struct cw_cpuset exclusive;
	json_t *reported; /* by choice: the CPUs that it was last said to have lost */
	struct event *timer;
};

/* Returns 0 or -ENOMEM. */
int cw_survey_start(struct cw_survey *survey, struct event_base *base,
		    const struct cw_survey_config *config);
void cw_survey_clear(struct cw_survey *survey);

/*
 * Starts asking systemd for the units' settings. Call it before cw_survey_look(), and wait while
 * the survey is busy.
 */
void cw_survey_prepare(struct cw_survey *survey);
bool cw_survey_is_busy(const struct cw_survey *survey);

/* Brings `choices` up to date for a batch, or if that is NULL for the pins that wait. */
int cw_survey_look(struct cw_survey *survey, const struct cw_batch *batch, struct cw_error *error);

/* Call this before the host is moved off `exclusive`. Reports each choice that loses some CPUs. */
void cw_survey_evict(struct cw_survey *survey, const struct cw_cpuset *exclusive);
/* Soon makes the same report for whatever a new cgroup of the host has chosen. */
void cw_survey_note_cgroup(struct cw_survey *survey, const char *path);

/* A sentence for each bystander that the shield has left without the CPUs that it needs. */
json_t *cw_survey_list_displaced(const struct cw_survey *survey);
