/* What `plan` prints. */
#pragma once

#include <jansson.h>

#include "policy/ledger.h"

#define CW_PLAN_WIDTH 80
#define CW_PLAN_INDENT 2

enum cw_plan_outcome {
	CW_PLAN_ADMITTED,
	CW_PLAN_RESIZED,
	CW_PLAN_UNCHANGED,
	CW_PLAN_REFUSED,
	CW_PLAN_RESIZE_REFUSED,
	CW_PLAN_DELETED,
	CW_PLAN_FINISHED,
};

struct cw_plan_container {
	const struct cw_container_spec *spec;
	struct cw_cpuset cpus;
	struct cw_error why_shared; /* empty unless it runs on the shared CPUs */
};

/* What became of one pod or event. */
struct cw_plan_step {
	const char *namespace, *pod;
	const char *event; /* NULL unless it came in a watch event */
	enum cw_plan_outcome outcome;
	struct cw_refusal refusal;
	const struct cw_plan_container *containers;
	size_t container_count;
};

struct cw_plan_name {
	char text[3 * CW_NAME_SIZE + 32];
};

/* Such as "namespace/pod container (init)". `pod` may be empty. */
struct cw_plan_name cw_plan_name(const char *pod, const char *container,
				 enum cw_container_kind kind);

bool cw_plan_step_is_refusal(const struct cw_plan_step *step);

/* `ledger` is as the step left it. Returns 0 or -ENOMEM. */
int cw_plan_print_json(FILE *out, const struct cw_plan_step *step, const struct cw_ledger *ledger);

void cw_plan_print_heading(FILE *out, const struct cw_ledger *ledger);
void cw_plan_print_step(FILE *out, const struct cw_plan_step *step, bool colour);

/* map.c. `pods` is as in struct cw_plan. */
void cw_plan_print_map(FILE *out, const struct cw_ledger *ledger, const json_t *pods, bool colour);
