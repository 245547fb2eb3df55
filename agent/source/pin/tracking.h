/* Which cgroup is which pin's, from its making to its removal. */
#pragma once

#include "source/pin/state.h"

/* What the allocator is told of it. */
struct cw_container_info cw_pin_info(const struct cw_pin *pin);

/* Makes that its cgroup, and has the one before put back. If it cannot be, it has none. */
void cw_pin_move(struct cw_pin *pin, const char *path);
/* Tracks its cgroup if that exists. `made_ns` is 0 unless it was seen being made. */
void cw_pin_attach(struct cw_pin *pin, uint64_t made_ns);
void cw_pin_detach(struct cw_pin *pin);

/* For a struct cw_cgroup_listener. */
void cw_pins_take_event(const struct cw_cgroup_event *event, void *pins);
void cw_pins_scan(void *pins);
