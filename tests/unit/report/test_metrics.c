#include "support/scratch.h"

#include "report/metrics.h"

static struct cw_snapshot *snapshot;

static int make_snapshot(CW_UNUSED void **state)
{
	snapshot = calloc(1, sizeof(*snapshot) + 2 * sizeof(snapshot->containers[0]));
	return snapshot ? 0 : -1;
}

static int free_snapshot(CW_UNUSED void **state)
{
	cw_free(&snapshot);
	return 0;
}

#define snapshot_test(test) cmocka_unit_test_setup_teardown(test, make_snapshot, free_snapshot)

/* On a machine whose CPUs 0-3 are in NUMA node 0, and 4-7 in node 2. */
static char *render(struct cw_metrics_input input)
{
	static struct cw_topology topology = { .nodes = CW_NODE_BIT(0) | CW_NODE_BIT(2) };
	struct evbuffer *out = evbuffer_new();
	char *text;

	for (int cpu = 4; cpu < 8; cpu++)
		topology.cpus[cpu].node = 2;
	input.snapshot = snapshot;
	input.topology = &topology;
	cw_metrics_render(out, &input);
	text = strndup((const char *)evbuffer_pullup(out, -1), evbuffer_get_length(out));
	evbuffer_free(out);
	return text;
}

static void assert_sample(const char *text, const char *sample)
{
	char line[2048];

	snprintf(line, sizeof(line), "\ncpuwarden_%s\n", sample);
	assert_mentions(text, line);
}

static void test_each_figure_has_its_name(CW_UNUSED void **state)
{
	static const char *const samples[] = {
		"violations_total{kind=\"drift\"} 11",
		"violations_total{kind=\"reserved_cpu\"} 12",
		"violations_total{kind=\"foreign_cpu\"} 13",
		"violations_total{kind=\"escape\"} 0",
		"repairs_total{kind=\"drift\"} 10",
		"mode{mode=\"enforcing\"} 0",
		"mode{mode=\"paused\"} 1",
		"containers{placement=\"shared\"} 0",
		"containers{placement=\"unplaced\"} 2",
		"container_unplaced{namespace=\"n\",pod=\"p\",container=\"c\"} 1",
		"reserved_waiting_cpus 2",
		"bad_settings 1",
		"dra_registered 0",
		"pool_cpus{pool=\"reserved\"} 1",
		"pool_cpus{pool=\"shared\"} 3",
		"pool_cpus{pool=\"exclusive\"} 5",
		"shared_pool_exhausted 0",
		"events_dropped_total{source=\"sightings\"} 18446744073709551615",
		"events_dropped_total{source=\"write_watch\"} 7",
		"cpu_manager_shared_pool_size_millicores 2000",
		"cpu_manager_exclusive_cpu_allocation_count 5",
		"cpu_manager_allocation_per_numa{numa_node=\"0\"} 1",
		"cpu_manager_allocation_per_numa{numa_node=\"2\"} 4",
		"nri_connected 1",
		"api_server_connected 0",
	};
	const struct cw_container_info info = {
		.identity = { .namespace = "n", .pod = "p", .name = "c" }
	};
	CW_AUTO_FREE char *text = NULL;

	*snapshot = (struct cw_snapshot){
		.mode = CW_MODE_PAUSED,
		.reserved = { { 0x01 } },
		.reserved_waiting = { { 0x18 } },
		.bad_settings = "typo",
		.shared = { { 0x07 } },
		.exclusive = { { 0xf8 } },
		.counters = { .violations = { 11, 12, 13 },
			      .repairs = { 10 },
			      .writes_dropped = 7 },
		.container_count = 2,
	};
	snapshot->containers[0] = snapshot->containers[1] =
		(struct cw_container_view){ &info, .placement = CW_PLACEMENT_UNPLACED };
	text = render((struct cw_metrics_input){ .bpf.sightings_dropped = UINT64_MAX,
						 .nri_connected = true });

	for (size_t i = 0; i < CW_ARRAY_SIZE(samples); i++)
		assert_sample(text, samples[i]);
	assert_null(strstr(text, "numa_node=\"1\""));
	assert_null(strstr(text, "conflicts_total{"));
}

static void test_buckets_add_up(CW_UNUSED void **state)
{
	static const char *const samples[] = {
		"repair_latency_seconds_bucket{kind=\"escape\",le=\"1e-05\"} 1",
		"repair_latency_seconds_bucket{kind=\"escape\",le=\"2e-05\"} 1",
		"repair_latency_seconds_bucket{kind=\"escape\",le=\"4e-05\"} 3",
		"repair_latency_seconds_bucket{kind=\"escape\",le=\"2.62144\"} 3",
		"repair_latency_seconds_bucket{kind=\"escape\",le=\"+Inf\"} 4",
		"repair_latency_seconds_sum{kind=\"escape\"} 3.000070001",
		"repair_latency_seconds_count{kind=\"escape\"} 4",
		"repair_latency_seconds_count{kind=\"drift\"} 0",
		"placement_delay_seconds_bucket{le=\"+Inf\"} 0",
		"placement_delay_seconds_count 0",
	};
	CW_AUTO_FREE char *text = NULL;

	snapshot->counters.repair_latency[CW_KIND_ESCAPE] = (struct cw_histogram){
		.buckets = { 1, 0, 2, [CW_HISTOGRAM_BUCKETS - 1] = 1 },
		.sum_ns = 3000070001,
	};
	text = render((struct cw_metrics_input){ 0 });
	for (size_t i = 0; i < CW_ARRAY_SIZE(samples); i++)
		assert_sample(text, samples[i]);
}

static void test_names_stay_inside_their_labels(CW_UNUSED void **state)
{
	static const struct {
		const char *name, *label;
	} rows[] = {
		{ "caf\u00e9 %s", "caf\u00e9 %s" },
		{ "a\"} 1", "a\\\"} 1" },
		{ "a\\", "a\\\\" },
		{ "a\nup 0", "a\\\\x0aup 0" },
		{ "a\\x0aup 0", "a\\\\x5cx0aup 0" },
		{ "a\\x5c", "a\\\\x5cx5c" },
		{ "a\\x2db", "a\\\\x2db" },
		{ "\033[2J\xff", "\\\\x1b[2J\\\\xff" },
	};
	struct cw_container_info info = { .identity = { .namespace = "n", .pod = "p" } };
	struct cw_container_view *view = &snapshot->containers[snapshot->container_count++];

	*view = (struct cw_container_view){ &info, .status.conflicts = 3 };
	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		CW_AUTO_FREE char *text = NULL;
		char sample[256];

		cw_text_copy(info.identity.name, CW_NAME_SIZE, rows[i].name);
		text = render((struct cw_metrics_input){ 0 });
		snprintf(sample, sizeof(sample),
			 "conflicts_total{namespace=\"n\",pod=\"p\",container=\"%s\"} 3",
			 rows[i].label);
		assert_sample(text, sample);
	}
}

static void test_only_the_newest_owner_has_series(CW_UNUSED void **state)
{
	const struct cw_container_info info = {
		.identity = { .namespace = "n", .pod = "p", .name = "c" }
	};
	static const struct cw_loss_totals lost = { .counts.lost_ns = { 1, 2500000000, 3 },
						    .interrupts = 4,
						    .interrupt_ns = 5 };
	CW_AUTO_FREE char *owner = NULL, *sharer = NULL;

	snapshot->container_count = 2;
	snapshot->containers[0] = snapshot->containers[1] = (struct cw_container_view){
		.info = &info,
		.placement = CW_PLACEMENT_EXCLUSIVE,
	};
	snapshot->containers[1].lost = &lost;
	snapshot->containers[1].status.cpus.words[0] = 0x2c;
	owner = render((struct cw_metrics_input){ 0 });
	assert_sample(owner, "stolen_seconds_total{namespace=\"n\",pod=\"p\",container=\"c\","
			     "by=\"host\"} 2.500000000");
	assert_sample(owner, "interrupts_total{namespace=\"n\",pod=\"p\",container=\"c\"} 4");
	assert_sample(
		owner,
		"container_cpuset{namespace=\"n\",pod=\"p\",container=\"c\",cpus=\"2-3,5\"} 1");
	assert_null(strstr(owner, "} 0.000000000\ncpuwarden_stolen"));

	snapshot->containers[0].placement = snapshot->containers[1].placement = CW_PLACEMENT_SHARED;
	sharer = render((struct cw_metrics_input){ 0 });
	assert_null(strstr(sharer, "pod="));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		snapshot_test(test_each_figure_has_its_name),
		snapshot_test(test_buckets_add_up),
		snapshot_test(test_names_stay_inside_their_labels),
		snapshot_test(test_only_the_newest_owner_has_series),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
