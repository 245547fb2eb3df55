/* Which cgroups can be pinned, and to which CPUs. Nothing here changes anything. */
#pragma once

#include "source/pin/state.h"

/* Whether a cgroup, or any below it, could be a pin's. */
bool cw_pins_may_contain(const struct cw_pins *pins, const char *path);

/* Whether that pin could have the cgroup, beside the others that are in force. */
int cw_pin_check_cgroup(const struct cw_pin *pin, const char *path, struct cw_error *error);

/* Fails if an ancestor's cpuset lacks some of the pin's CPUs, unless the agent caused that. */
int cw_pin_check_ancestors(const struct cw_pin *pin, struct cw_error *error);

/* Whether a leaving pin's cgroup, in or above this pin's, must be restored first. */
bool cw_pin_must_wait(const struct cw_pin *pin);
