/* Completes an answer of `why` with what is true of the node now: conditions, and cures. */
#pragma once

#include "report/audit.h"

/* The exclusive CPUs that the answer's containers have had. */
struct cw_cpuset cw_diagnosis_cpus(const json_t *answer);

/*
 * `audit` is for the CPUs of cw_diagnosis_cpus(). It is NULL for another machine's history, where
 * only the losses are known.
 */
void cw_diagnose(json_t *answer, const struct cw_audit *audit);
