/* The options of `run` and `pin` that ask for more than CPUs. */
#pragma once

#include "model/tuning.h"
#include "settings/options.h"

struct cw_tuning_flags {
	const char *values[CW_TUNING_OPTIONS];
	const char *rules[CW_MAX_THREAD_RULES];
	size_t rule_count;
	struct cw_option options[CW_TUNING_OPTIONS + 1];
};

/* Returns their table, which points into `flags`. */
const struct cw_option *cw_tuning_flags_init(struct cw_tuning_flags *flags);

int cw_tuning_flags_read(const struct cw_tuning_flags *flags, struct cw_tuning *tuning,
			 struct cw_error *error);
