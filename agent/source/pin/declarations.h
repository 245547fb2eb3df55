/* Turns what the workloads files declare into changes of the pins. */
#pragma once

#include "source/pin/job.h"

/* Whether `pin`, which may be NULL, already has exactly the declaration's spec. */
bool cw_declaration_is_in_force(const struct cw_pin *pin, const struct cw_declaration *one);

/* Applies a job's declarations, once the managers have answered its questions about them. */
int cw_declarations_take_up(struct cw_pin_job *job, struct cw_error *error);
/*
 * A dry run of cw_declarations_take_up(). It fills in the reply, and fails only if no declaration
 * is to blame.
 */
int cw_declarations_try(struct cw_pin_job *job, struct cw_error *error);
