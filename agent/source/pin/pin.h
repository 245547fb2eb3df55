/* One pin, and the list of them. */
#pragma once

#include "source/pin/state.h"

const char *cw_pin_origin_name(enum cw_pin_origin origin);

/* It is ABSENT. Returns NULL for want of memory. */
struct cw_pin *cw_pin_new(struct cw_pins *pins);
void cw_pin_free(struct cw_pin **pin);

/*
 * Has a cgroup put back that no pin in force has. `cgroup` may be empty. NULL for want of memory.
 */
struct cw_pin *cw_pin_new_leaving(struct cw_pins *pins, const struct cw_pin_workload *workload,
				  const char *cgroup);

/* Each looks among those in force, and returns NULL if there is none. */
struct cw_pin *cw_pins_find(const struct cw_pins *pins, const struct cw_pin_workload *workload);
struct cw_pin *cw_pins_find_by_cgroup(const struct cw_pins *pins, const char *cgroup);

/* Whether its cgroup is ours to write. One that has never had CPUs is left as it is. */
bool cw_pin_governs_cgroup(const struct cw_pin *pin);
/* Tells the shields which cgroups those are. */
void cw_pins_announce_cgroups(struct cw_pins *pins);

/* Notes what its manager says of its memory. Returns whether that is news to the allocator. */
bool cw_pin_terms_take_memory(struct cw_pin_terms *terms, const struct cw_pin_findings *found);

/* Notes what the allocator has given it. */
void cw_pin_terms_take(struct cw_pin_terms *terms, const struct cw_holding *outcome);
/* Logs its CPUs, if they are all it asks for and are not `before`. */
void cw_pin_log_cpus(const struct cw_pin *pin, const struct cw_cpuset *before);

/* Sets one of its problems, and logs it if it is new. With a NULL `cause` it is over. */
void cw_pin_set_problem(const struct cw_pin *pin, struct cw_error *problem,
			const struct cw_error *cause);
/* `terms` are its own, or those that a trial would give it. */
json_t *cw_pin_json(const struct cw_pin *pin, const struct cw_pin_terms *terms);
