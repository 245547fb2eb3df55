#include "kernel/meters.h"

#include <bpf/bpf.h>
#include <stdatomic.h>

#include "base/clock.h"

void cw_meters_void_verdicts(const struct cw_meters *meters)
{
	__atomic_add_fetch(meters->generation, 1, __ATOMIC_SEQ_CST);
}

void cw_meters_set_owner(const struct cw_meters *meters, int cpu, uint64_t owner_id)
{
	if (cpu >= meters->count)
		return;
	/*
	 * Set the time first, so that BPF never pairs the new owner with the old owner's start
	 * time.
	 */
	meters->each[cpu].owned_since_ns = cw_now();
	atomic_thread_fence(memory_order_release);
	meters->each[cpu].owner_id = owner_id;
	meters->is_metered[cpu] = owner_id != 0;
	cw_meters_void_verdicts(meters);
}

struct cw_losses cw_meters_read(const struct cw_meters *meters, int cpu)
{
	return meters->each[cpu].losses;
}

struct cw_stall_counts cw_meters_read_stalls(const struct cw_meters *meters, int cpu)
{
	struct cw_stall_counts counts = meters->stalls[cpu].counts;

	for (int intruder = 0; intruder < CW_INTRUDER_COUNT; intruder++)
		counts.lost_ns[intruder] = meters->each[cpu].losses.stolen_ns[intruder];
	return counts;
}

uint64_t cw_meters_take_longest(const struct cw_meters *meters, int cpu)
{
	volatile __u64 *longest = &meters->stalls[cpu].longest_ns;

	return *longest ? __atomic_exchange_n(longest, 0, __ATOMIC_RELAXED) : 0;
}

void cw_meters_flush(const struct cw_meters *meters)
{
	for (int cpu = 0; cpu < meters->count; cpu++) {
		LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU,
			    .cpu = (__u32)cpu);

		/* If it fails, the time is counted at the next switch all the same. */
		if (meters->each[cpu].owner_id && cw_meter_is_unflushed(&meters->each[cpu]))
			(void)bpf_prog_test_run_opts(meters->flush_fd, &run);
	}
}

uint64_t cw_meters_intrusions_dropped(const struct cw_meters *meters)
{
	uint64_t total = 0;

	for (int cpu = 0; cpu < meters->count; cpu++)
		total += meters->each[cpu].stints_dropped;
	return total;
}
