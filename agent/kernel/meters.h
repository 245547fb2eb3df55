/* The BPF meters of exclusive CPUs, as memory that both threads share with the kernel. */
#pragma once

#include <stdint.h>

#include "cpuwarden/abi.h"

struct cw_meters {
	volatile struct cw_meter *each; /* by CPU id */
	int count;
	int flush_fd;
};

/* From now on, all but that container are intruders there. 0 stops the meter. */
void cw_meters_set_owner(const struct cw_meters *meters, int cpu, uint64_t owner_id);
struct cw_losses cw_meters_read(const struct cw_meters *meters, int cpu);

/* Counts the time of the intruders that are running now, by interrupting each of them. */
void cw_meters_flush(const struct cw_meters *meters);

uint64_t cw_meters_intrusions_dropped(const struct cw_meters *meters);
