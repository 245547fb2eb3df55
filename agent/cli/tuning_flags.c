#include "cli/tuning_flags.h"

const struct cw_option *cw_tuning_flags_init(struct cw_tuning_flags *flags)
{
	*flags = (struct cw_tuning_flags){ 0 };
	for (enum cw_tunable tunable = 0; tunable < CW_TUNING_OPTIONS; tunable++) {
		const struct cw_tunable_info *info = &cw_tunables[tunable];

		flags->options[tunable] =
			(struct cw_option){ info->name,
					    info->argument
						    ?: info->choices ? "VALUE"
								     : NULL,
					    info->help, .value = &flags->values[tunable] };
	}
	flags->options[CW_TUNABLE_THREAD].value = flags->rules;
	flags->options[CW_TUNABLE_THREAD].count = &flags->rule_count;
	flags->options[CW_TUNABLE_THREAD].limit = CW_MAX_THREAD_RULES;
	return flags->options;
}

int cw_tuning_flags_read(const struct cw_tuning_flags *flags, struct cw_tuning *tuning,
			 struct cw_error *error)
{
	int r = 0;

	for (enum cw_tunable tunable = 0; r == 0 && tunable < CW_TUNING_OPTIONS; tunable++)
		r = cw_tuning_set(tuning, tunable, "--", flags->values[tunable], error);
	for (size_t i = 0; r == 0 && i < flags->rule_count; i++)
		r = cw_tuning_set(tuning, CW_TUNABLE_THREAD, "--", flags->rules[i], error);
	return r;
}
