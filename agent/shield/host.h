/* The host shield. */
#pragma once

#include "shield/pass.h"

int cw_shield_host(struct cw_shield_pass *pass, struct cw_error *error);

/* Its content is NULL unless the shield is up. The caller frees that. */
struct cw_shield_record cw_shield_host_record(const struct cw_shield_site *site);
/* If the shield has written those `cpus` to the cgroup, replaces them by what it had before. */
void cw_shield_recall_cpuset(const struct cw_shield_record *record, const char *cgroup,
			     struct cw_cpuset *cpus);
