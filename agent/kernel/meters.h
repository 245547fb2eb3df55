/* The BPF meters of exclusive CPUs, as memory that both threads share with the kernel. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cpuwarden/abi.h"

struct cw_meters {
	volatile struct cw_meter *each; /* by CPU id */
	volatile struct cw_stall_meter *stalls;
	volatile bool *is_metered;
	volatile __u32 *generation;
	int count;
	int flush_fd;
	bool sees_waits; /* else the kernel does not say how long a thread was queued */
};

/* Invalidates BPF's per-CPU caches. Call it after any change to who may run where. */
void cw_meters_void_verdicts(const struct cw_meters *meters);

/* From now on, every other task on `cpu` is an intruder. An `owner_id` of 0 stops the meter. */
void cw_meters_set_owner(const struct cw_meters *meters, int cpu, uint64_t owner_id);
struct cw_losses cw_meters_read(const struct cw_meters *meters, int cpu);

/* The result's `lost_ns` includes the intruders' time. */
struct cw_stall_counts cw_meters_read_stalls(const struct cw_meters *meters, int cpu);
/* The longest stall since the last call. */
uint64_t cw_meters_take_longest(const struct cw_meters *meters, int cpu);

/* Counts the time of the intruders that are running now, by interrupting each of them. */
void cw_meters_flush(const struct cw_meters *meters);

uint64_t cw_meters_intrusions_dropped(const struct cw_meters *meters);
