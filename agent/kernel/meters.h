/* The BPF meters of exclusive CPUs, as memory that both threads share with the kernel. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cpuwarden/abi.h"

struct cw_meters {
	volatile struct cw_meter *each; /* by CPU id */
	volatile struct cw_stall_meter *stalls;
	volatile __u32 *generation;
	int count;
	int flush_fd;
	bool sees_waits; /* else the kernel does not say how long a thread was queued */
};

/* After any change to who may run where: each CPU remembers what it has found out. */
void cw_meters_void_verdicts(const struct cw_meters *meters);

/* From now on, all but that container are intruders there. 0 stops the meter. */
void cw_meters_set_owner(const struct cw_meters *meters, int cpu, uint64_t owner_id);
struct cw_losses cw_meters_read(const struct cw_meters *meters, int cpu);

/* With the intruders' time among the losses. */
struct cw_stall_counts cw_meters_read_stalls(const struct cw_meters *meters, int cpu);
/* The longest stall since the last call. */
uint64_t cw_meters_take_longest(const struct cw_meters *meters, int cpu);

/* Counts the time of the intruders that are running now, by interrupting each of them. */
void cw_meters_flush(const struct cw_meters *meters);

uint64_t cw_meters_intrusions_dropped(const struct cw_meters *meters);
