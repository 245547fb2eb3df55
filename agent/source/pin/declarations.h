/* Turns what the workloads files declare into changes of the pins. */
#pragma once

#include "source/pin/job.h"

/* Whether `pin`, which may be NULL, already asks for just that. */
bool cw_declaration_is_in_force(const struct cw_pin *pin, const struct cw_declaration *one);

/* Carries out a job that has workloads, and the managers' answers about them. */
int cw_declarations_take_up(struct cw_pin_job *job, struct cw_error *error);
/* The same as a trial. It fills in the reply, and fails only if no declaration is to blame. */
int cw_declarations_try(struct cw_pin_job *job, struct cw_error *error);
