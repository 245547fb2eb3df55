/* What one check of `check` or `audit` has found. */
#pragma once

#include <jansson.h>

#include "report/cures.h"

enum cw_verdict {
	CW_OK,
	CW_WARNING,
	CW_FAILED,
	CW_UNKNOWN,
	CW_VERDICTS,
};

struct cw_finding {
	enum cw_verdict verdict;
	struct cw_error message;
	struct cw_cures cures;
};

#define CW_FIND(finding, result, ...)                                                              \
	((finding)->verdict = (result), cw_error_format(&(finding)->message, __VA_ARGS__))
#define CW_CURE(finding, cure, value) cw_cures_add(&(finding)->cures, CW_CURE_##cure, value)

/* Set `list` to an empty array, which stays the caller's. */
struct cw_findings {
	json_t *list;               /* of {"name", "result", "message"} */
	const struct cw_site *site; /* if it is set, each has "cure" too, which may be null */
	bool has[CW_VERDICTS];
};

void cw_findings_add(struct cw_findings *findings, const char *name,
		     const struct cw_finding *finding);

/* Adds a finding that has no cure. The arguments after `verdict` are as for printf(). */
#define CW_FINDINGS_ADD(findings, name, verdict, ...)                                              \
	do {                                                                                       \
		struct cw_finding finding = { 0 };                                                 \
		CW_FIND(&finding, verdict, __VA_ARGS__);                                           \
		cw_findings_add(findings, name, &finding);                                         \
	} while (0)
