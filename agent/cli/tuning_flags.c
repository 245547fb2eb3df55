#include "cli/tuning_flags.h"

const struct cw_option *cw_tuning_flags_init(struct cw_tuning_flags *flags)
{
	*flags = (struct cw_tuning_flags){ 0 };
	for (enum cw_tunable tunable = 0; tunable < CW_TUNING_OPTIONS; tunable++) {
		const struct cw_tunable_info *info = &cw_tunables[tunable];

		flags->options[tunable] =
			(struct cw_option){ info->name, info->choices ? "VALUE" : NULL, info->help,
					    .value = &flags->values[tunable] };
	}
	return flags->options;
}

int cw_tuning_flags_read(const struct cw_tuning_flags *flags, struct cw_tuning *tuning,
			 struct cw_error *error)
{
	int r = 0;

	for (enum cw_tunable tunable = 0; r == 0 && tunable < CW_TUNING_OPTIONS; tunable++)
		r = cw_tuning_set(tuning, tunable, "--", flags->values[tunable], error);
	return r;
}
