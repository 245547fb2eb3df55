/* Judges the conditions of each workload that asks for CPUs, from what the kernel shows. */
#pragma once

#include "report/neighbours.h"

/* Sets each subject's `conditions`: a list of `type`, `status` and `message`. */
void cw_conditions_read(const struct cw_conditions_input *input, struct cw_subjects *subjects);

/* Adds them to the containers and the pins of a status. */
void cw_conditions_add_to_status(const struct cw_subjects *subjects, json_t *status);

/* The message of that condition in the list if it is false, and else NULL. */
const char *cw_condition_fault(const json_t *conditions, const char *type);
