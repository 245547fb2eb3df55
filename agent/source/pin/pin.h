/* One pin, and the list of them. */
#pragma once

#include "source/pin/state.h"

const char *cw_pin_origin_name(enum cw_pin_origin origin);

/* The new pin's state is CW_PIN_ABSENT. Returns NULL if out of memory. */
struct cw_pin *cw_pin_new(struct cw_pins *pins);
void cw_pin_free(struct cw_pin **pin);

/*
 * Adds a leaving pin, in order to restore a cgroup that no pin in force has. `cgroup` may be empty.
 * Returns NULL if out of memory.
 */
struct cw_pin *cw_pin_new_leaving(struct cw_pins *pins, const struct cw_pin_workload *workload,
				  const char *cgroup);

/* Each searches the pins in force, and returns NULL if none matches. */
struct cw_pin *cw_pins_find(const struct cw_pins *pins, const struct cw_pin_workload *workload);
struct cw_pin *cw_pins_find_by_cgroup(const struct cw_pins *pins, const char *cgroup);

/* Whether the agent may write the pin's cgroup. A pin that has never had CPUs leaves it alone. */
bool cw_pin_governs_cgroup(const struct cw_pin *pin);
/* Tells the shields which cgroups the pins govern. */
void cw_pins_announce_cgroups(struct cw_pins *pins);

/* Notes the manager's memory settings. Returns whether `binds_memory` has changed. */
bool cw_pin_terms_take_memory(struct cw_pin_terms *terms, const struct cw_pin_findings *found);

/* Notes what the allocator has given the pin. */
void cw_pin_terms_take(struct cw_pin_terms *terms, const struct cw_holding *outcome);
/* Logs the pin's last complete set of CPUs, if that differs from `before`. */
void cw_pin_log_cpus(const struct cw_pin *pin, const struct cw_cpuset *before);

/* Sets one of the pin's problems, and logs it if it is new. A NULL `cause` clears the problem. */
void cw_pin_set_problem(const struct cw_pin *pin, struct cw_error *problem,
			const struct cw_error *cause);
/* `terms` are the pin's own, or those that a trial would give it. */
json_t *cw_pin_json(const struct cw_pin *pin, const struct cw_pin_terms *terms);
