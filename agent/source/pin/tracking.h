/* Which cgroup belongs to which pin, from the cgroup's creation to its removal. */
#pragma once

#include "source/pin/state.h"

/* Describes the pin for the allocator. */
struct cw_container_info cw_pin_info(const struct cw_pin *pin);

/*
 * Makes `path` the pin's cgroup, and has the previous one restored. If `path` cannot be pinned, the
 * pin is left without a cgroup.
 */
void cw_pin_move(struct cw_pin *pin, const char *path);
/* Tracks the pin's cgroup if it exists. `made_ns` is 0 unless the agent saw its creation. */
void cw_pin_attach(struct cw_pin *pin, uint64_t made_ns);
void cw_pin_detach(struct cw_pin *pin);

/* For a struct cw_cgroup_listener. */
void cw_pins_take_event(const struct cw_cgroup_event *event, void *pins);
void cw_pins_scan(void *pins);
