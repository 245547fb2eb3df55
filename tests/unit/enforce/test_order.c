/* The safe order, as the kernel sees it: who is written when, and what a refusal stops. */
#include "fake_kernel.h"

#define CONTAINERS 3

static const char *const names[CONTAINERS] = { "a", "b", "s" };
static struct cw_target targets[CONTAINERS];

/* What a and b own. Those that own nothing share the rest, as s always does. */
struct node {
	const char *a;
	const char *b;
};

struct variant {
	bool is_v1;
	bool lifts_quotas;
	enum cw_partition partition;
	const char *nested; /* a cgroup to make below a container */
};

static int apply(struct node node, const struct variant *variant)
{
	const char *owned[CONTAINERS] = { node.a, node.b, "" };
	const struct cw_target *changed[CONTAINERS];
	struct cw_change change = { .pools = { .online = set_of("0-7"), .shared = set_of("0-7") },
				    .pools_changed = true,
				    .targets = changed,
				    .can_be_undone = true };

	for (int i = 0; i < CONTAINERS; i++) {
		struct cw_target target = { targets[i].cgroup_id, .owned = set_of(owned[i]) };
		struct cw_cpuset gained = cw_cpuset_minus(&target.owned, &targets[i].owned);

		target.uses_shared = !*owned[i];
		if (*owned[i]) {
			target.partition = variant->partition;
			target.quota = variant->lifts_quotas ? CW_QUOTA_LIFT : CW_QUOTA_LEAVE;
		}
		change.pools.shared = cw_cpuset_minus(&change.pools.shared, &target.owned);
		change.claimed = cw_cpuset_or(&change.claimed, &gained);
		if (!cw_target_equal(&target, &targets[i]))
			changed[change.count++] = &targets[i];
		targets[i] = target;
	}
	return cw_enforcer_apply(kernel.enforcer, &change, &(struct cw_error){ "" });
}

static void take_writes(char writes[sizeof(kernel.writes)])
{
	LOCKED;

	memcpy(writes, kernel.writes, sizeof(kernel.writes));
	*kernel.writes = '\0';
}

static void begin(struct node node, const struct variant *variant, uint64_t period_ns)
{
	kernel_start(!variant->is_v1, period_ns);
	for (int i = 0; i < CONTAINERS; i++)
		targets[i] = (struct cw_target){ .cgroup_id = track(names[i]) };
	if (variant->nested)
		make_cgroup(variant->nested);
	assert_int_equal(apply(node, variant), 0);
	wait_for_the_queue();
	take_writes((char[sizeof(kernel.writes)]){ "" });
}

static void test_whoever_gives_a_cpu_up_does_so_before_anyone_gains_it(CW_UNUSED void **state)
{
	static const struct {
		struct variant variant;
		struct node from, to;
		const char *refused;
		int result;
		const char *writes;
	} rows[] = {
		{ { 0 }, { "2", "3" }, { "2", "3" }, .writes = "" },
		{ { 0 },
		  { "", "7" },
		  { "6", "7" },
		  .writes = "s/cpuset.cpus=0-5 a/cpuset.cpus=6 " },
		{ { 0 },
		  { "5-6", "7" },
		  { "6", "7" },
		  .writes = "a/cpuset.cpus=6 s/cpuset.cpus=0-5 " },
		{ { 0 },
		  { "5", "6-7" },
		  { "4-6", "7" },
		  .writes = "b/cpuset.cpus=7 s/cpuset.cpus=0-3 a/cpuset.cpus=4-6 " },
		{ { 0 },
		  { "6", "7" },
		  { "6-7", "" },
		  .writes = "b/cpuset.cpus=0-5 a/cpuset.cpus=6-7 " },

		/* An owner does not arrive where a sharer is left. */
		{ { 0 }, { "", "7" }, { "6", "7" }, "s/", -EBUSY, "" },

		/* A quota is lifted last, and only from a cpuset that is right. */
		{ { .lifts_quotas = true },
		  { "", "7" },
		  { "6", "7" },
		  .writes = "s/cpuset.cpus=0-5 a/cpuset.cpus=6 a/cpu.max=max " },
		{ { .lifts_quotas = true },
		  { "", "7" },
		  { "6", "7" },
		  "a/cpuset",
		  -EPERM,
		  "s/cpuset.cpus=0-5 " },

		/* A partition gives up first and gains last, and its failure refuses nothing. */
		{ { .partition = CW_PARTITION_ROOT },
		  { "", "7" },
		  { "7", "" },
		  .writes = "b/cpuset.cpus.partition=member b/cpuset.cpus.exclusive= "
			    "b/cpuset.cpus=0-6 a/cpuset.cpus.exclusive=7 "
			    "a/cpuset.cpus.partition=root a/cpuset.cpus=7 " },
		{ { .partition = CW_PARTITION_ROOT },
		  { "", "7" },
		  { "6", "7" },
		  "a/cpuset.cpus.",
		  0,
		  "s/cpuset.cpus=0-5 a/cpuset.cpus=6 " },

		/* The worker moves descendants, and the next phase waits for it. */
		{ { .is_v1 = true, .nested = "s/child" },
		  { "", "7" },
		  { "6", "7" },
		  .writes = "s/child/cpuset.cpus=0-5 s/cpuset.cpus=0-5 a/cpuset.cpus=6 " },
		{ { .is_v1 = true, .nested = "a/child" },
		  { "5-6", "7" },
		  { "6", "7" },
		  .writes = "a/child/cpuset.cpus=6 a/cpuset.cpus=6 s/cpuset.cpus=0-5 " },
		{ { .is_v1 = true, .nested = "s/child" },
		  { "", "7" },
		  { "6", "7" },
		  "s/child",
		  -EBUSY,
		  "" },
		{ { .is_v1 = true, .nested = "a/child" },
		  { "", "7" },
		  { "6", "7" },
		  "a/child",
		  -EBUSY,
		  "s/cpuset.cpus=0-5 " },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		char writes[sizeof(kernel.writes)];
		int r;

		begin(rows[i].from, &rows[i].variant, 3600 * CW_SECOND);
		refuse(rows[i].refused);
		r = apply(rows[i].to, &rows[i].variant);
		take_writes(writes);
		if (r != rows[i].result || strcmp(writes, rows[i].writes) != 0)
			fail_msg("row %zu gave %d, and wrote '%s'", i, r, writes);
		assert_int_equal(kernel_stop(NULL), 0);
	}
}

static _Atomic bool was_repaired;

static bool comes_to_have(const char *cgroup, const char *cpus)
{
	for (int waited = 0; !file_has(cgroup, "cpuset.cpus", cpus); waited++)
		if (waited == PATIENCE_MS || poll(NULL, 0, 1) < 0)
			return false;
	return true;
}

/* Kubelet may be quicker than we are to give s what the change has for it. That is no drift. */
static void stand_still_until_a_repair(void)
{
	set_file("s", "cpuset.cpus", "0-5");
	set_file("b", "cpuset.cpus", "0-7");
	was_repaired = comes_to_have("b", "7");
}

static void set_hook(void (*hook)(void))
{
	LOCKED;

	kernel.on_listing = hook;
}

static void test_drift_is_repaired_while_a_tree_is_walked(CW_UNUSED void **state)
{
	static const struct variant variants[] = {
		{ .partition = CW_PARTITION_ROOT },
		{ .is_v1 = true, .nested = "s/child" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(variants); i++) {
		struct cw_counters counters;

		begin((struct node){ "", "7" }, &variants[i], 5 * CW_MILLISECOND);
		was_repaired = false;
		set_hook(stand_still_until_a_repair);
		assert_int_equal(apply((struct node){ "6", "7" }, &variants[i]), 0);
		assert_true(was_repaired);
		cw_enforcer_read(kernel.enforcer, NULL, 0, &counters);
		assert_int_equal(counters.violations[CW_KIND_DRIFT], 1);
		assert_int_equal(kernel_stop(NULL), 0);
	}
}

static void test_repair_that_takes_the_worker_is_counted_once(CW_UNUSED void **state)
{
	struct cw_counters counters = { 0 };

	begin((struct node){ "6", "7" }, &(struct variant){ .is_v1 = true, .nested = "a/child" },
	      3600 * CW_SECOND);
	set_file("a", "cpuset.cpus", "0-7");
	set_file("a/child", "cpuset.cpus", "0-7");
	cw_enforcer_set_mode(kernel.enforcer, CW_MODE_ENFORCING);
	assert_true(comes_to_have("a", "6"));
	for (int waited = 0; !counters.repairs[CW_KIND_DRIFT] && waited < PATIENCE_MS; waited++) {
		(void)poll(NULL, 0, 1);
		cw_enforcer_read(kernel.enforcer, NULL, 0, &counters);
	}
	assert_true(file_has("a/child", "cpuset.cpus", "6"));
	assert_int_equal(counters.violations[CW_KIND_DRIFT], 1);
	assert_int_equal(counters.repairs[CW_KIND_DRIFT], 1);
	assert_int_equal(counters.write_errors, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(
			test_whoever_gives_a_cpu_up_does_so_before_anyone_gains_it, kernel_stop),
		cmocka_unit_test_teardown(test_drift_is_repaired_while_a_tree_is_walked,
					  kernel_stop),
		cmocka_unit_test_teardown(test_repair_that_takes_the_worker_is_counted_once,
					  kernel_stop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
