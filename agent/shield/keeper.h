/* Keeps the shields in step with the exclusive CPUs. One that is off is taken down if it stands. */
#pragma once

#include "shield/shield.h"

/* Set `site` and `status.enabled`, and zero the rest. */
struct cw_shields {
	struct cw_shield_site site;
	struct cw_shield_status status;
	bool is_failing[CW_SHIELD_COUNT];
	bool has_run;
};

/* Logs what fails. Returns whether a cpuset of the host's was written. */
bool cw_shields_update(struct cw_shields *shields, const struct cw_cpuset *exclusive,
		       const char *const *pinned);
