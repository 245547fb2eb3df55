/* Finds out what this machine can do for owners, and tells the allocator and the shields. */
#pragma once

#include "daemon/state.h"

/* Whether partitions are in use on this machine, so that an owner may be one. */
static inline bool cw_daemon_has_partitions(const struct cw_daemon *daemon)
{
	return !*daemon->no_partitions.message;
}

/* What is known without a probe. `hierarchy` and `choices` must outlive the result. */
struct cw_machine cw_machine_describe(const struct cw_node_settings *settings,
				      struct cw_hierarchy *hierarchy,
				      const struct cw_choices *choices);

/* Settles which shields are on. It comes before the first request. */
void cw_daemon_choose_shields(struct cw_daemon *daemon);

/*
 * Probes for partitions if `info` asks for one. The probe creates cgroups, so without the partition
 * shield it is put off until then.
 */
void cw_daemon_prepare_for(struct cw_daemon *daemon, const struct cw_container_info *info);

/* For `run` and `pin`: fails, with the reason, unless all the requested tuning can be done. */
int cw_daemon_check_tuning(struct cw_daemon *daemon, const struct cw_container_info *info,
			   struct cw_error *error);

/* Adds to `warnings` if that container has not got its partition, or its memory nodes. */
void cw_daemon_warn_of_tuning(struct cw_daemon *daemon, uint64_t cgroup_id, json_t *warnings);
