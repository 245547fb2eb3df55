/* BPF is stood in for by a pipe that is always readable, and a count of what was dropped. */
#include "support/await.h"

#include "source/cgroup_events.h"

static int ring[2];
static bool is_flooded;
static uint64_t dropped;

static uint64_t scanned_ns[16];
static size_t scans;

int cw_bpf_ring_fd(CW_UNUSED struct cw_bpf *bpf, CW_UNUSED enum cw_ring which)
{
	return ring[0];
}

bool cw_bpf_ring_read(CW_UNUSED struct cw_bpf *bpf, CW_UNUSED enum cw_ring which,
		      CW_UNUSED cw_ring_handler *handler, CW_UNUSED void *context)
{
	dropped += is_flooded;
	return is_flooded;
}

int cw_bpf_read_counters(CW_UNUSED struct cw_bpf *bpf, struct cw_bpf_counters *counters)
{
	*counters = (struct cw_bpf_counters){ .cgroup_events_dropped = dropped };
	return 0;
}

static void scan(CW_UNUSED void *context)
{
	assert_true(scans < CW_ARRAY_SIZE(scanned_ns));
	scanned_ns[scans++] = cw_now();
}

static void test_a_flood_brings_ever_fewer_scans_and_one_after_it(CW_UNUSED void **state)
{
	struct event_base *base = event_base_new();
	struct cw_cgroup_listener listener = { .missed = scan };
	struct cw_cgroup_events *events;

	assert_int_equal(pipe(ring), 0);
	assert_int_equal(write(ring[1], "", 1), 1);
	events = cw_cgroup_events_new(base, NULL);
	cw_cgroup_events_listen(events, &listener);

	is_flooded = true;
	await_until(base, scans == 6);
	/* The pauses come to 620 ms. A slow machine only makes them longer. */
	assert_true(scanned_ns[5] - scanned_ns[0] > 500 * CW_MILLISECOND);

	is_flooded = false;
	dropped++;
	await_until(base, scans == 7);

	cw_cgroup_events_free(&events);
	event_base_free(base);
	cw_close(&ring[0]);
	cw_close(&ring[1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_flood_brings_ever_fewer_scans_and_one_after_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
