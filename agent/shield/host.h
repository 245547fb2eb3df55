/* The host shield. */
#pragma once

#include "shield/pass.h"

int cw_shield_host(struct cw_shield_pass *pass, struct cw_error *error);

/* The record's `content` is NULL unless the shield is up. The caller frees `content`. */
struct cw_shield_record cw_shield_host_record(const struct cw_shield_site *site);
/* If the shield wrote `cpus` to the cgroup, replaces them with the cgroup's original cpuset. */
void cw_shield_recall_cpuset(const struct cw_shield_record *record, const char *cgroup,
			     struct cw_cpuset *cpus);
