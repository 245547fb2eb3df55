/* Notes on a pin's cgroups what is changed there, and puts that back. */
#pragma once

#include "source/pin/state.h"

/*
 * Call before the first write. Marks the cgroup as the pin's, so that it can be found even if the
 * record is lost. If the cpuset controller has to be enabled, which can reset the affinities of the
 * host's threads, saves those in `affinities`.
 */
void cw_pin_prepare_cgroup(struct cw_pin *pin, struct cw_affinities *affinities);

/* Returns whether this agent has marked the cgroup, and if so for which workload. */
bool cw_pins_read_mark(const struct cw_pins *pins, int dir_fd, struct cw_pin_workload *workload);
/* The cpuset of a cgroup that this agent has marked. It is empty for any other. */
struct cw_cpuset cw_pins_marked_cpus(const struct cw_pins *pins, const char *cgroup);

/* The cpuset that the manager had given the cgroup, perhaps empty. False if it is not noted. */
bool cw_pin_recall_cpus(const struct cw_pin *pin, struct cw_cpuset *cpus);

/* The pin's cgroup must not be tracked. It gets `cpus`, or if that is NULL, its original cpuset. */
int cw_pin_restore_cgroup(const struct cw_pin *pin, const struct cw_cpuset *cpus,
			  struct cw_error *error);
