/* The shields and the per-CPU settings, on a machine of 8 CPUs that is made of ordinary files. */
#include "support/scratch.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/events.h"
#include "base/file.h"
#include "shield/keeper.h"
#include "shield/pass.h"

#define DEFAULT "proc/irq/default_smp_affinity"
#define WORKQUEUES "sys/devices/virtual/workqueue/cpumask"
#define IRQ(number) "proc/irq/" #number "/smp_affinity_list"
#define STEERING "sys/class/net/eth0/queues/rx-0/rps_cpus"
#define LATENCY(cpu) "sys/devices/system/cpu/cpu" #cpu "/power/pm_qos_resume_latency_us"
#define CPUSET(cgroup) "cgroup/" cgroup "/cpuset.cpus"

#define IRQ_RECORD "state/shield-irq.json"
#define LATENCY_RECORD "state/shield-latency.json"

static const struct {
	const char *path, *text;
} machine[] = {
	{ "sys/devices/system/cpu/online", "0-7" },
	{ "cgroup/cpuset.cpus.effective", "0-7" },
	{ "cgroup/cgroup.subtree_control", "cpuset" },
	{ "cgroup/a/cgroup.subtree_control", "cpuset" },
	{ CPUSET("a"), "1-4" },
	{ CPUSET("a/pin"), "2-3" },
	{ CPUSET("a/sibling"), "" },
	{ DEFAULT, "ff" },
	{ WORKQUEUES, "0f" },
	{ IRQ(1), "0-7" },
	{ "sys/kernel/irq/1/actions", "i8042,eth0-rx" },
	{ LATENCY(2), "0" },
	{ LATENCY(3), "77" },
};

static char root[PATH_MAX];
static struct cw_hierarchy hierarchy;
static struct cw_trees trees;
static struct cw_shield_site site;
static struct cw_shield_result result;
static struct cw_error error;

static int make_machine(void **state)
{
	struct cw_mount *mount = &hierarchy.mounts[CW_CONTROLLER_CPUSET];

	assert_int_equal(scratch_enter(state), 0);
	for (size_t i = 0; i < CW_ARRAY_SIZE(machine); i++)
		scratch_write(machine[i].path, machine[i].text);
	assert_non_null(getcwd(root, sizeof(root)));
	assert_int_equal(mkdir("state", 0700), 0);
	snprintf(mount->path, sizeof(mount->path), "%.200s/cgroup", root);
	mount->v2 = true;
	assert_int_equal(cw_trees_init(&trees, "/", CW_DRIVER_CGROUPFS), 0);
	/* No map can be pinned there, so the file is the only copy of a record. */
	site = (struct cw_shield_site){ &hierarchy, &trees, open("state", O_RDONLY | O_CLOEXEC),
					.pin_dir = root, .root = root };
	return 0;
}

static int remove_machine(void **state)
{
	cw_shield_faults_clear(&result.names);
	cw_close(&site.state_fd);
	return scratch_leave(state);
}

#define machine_test(test) cmocka_unit_test_setup_teardown(test, make_machine, remove_machine)

static struct cw_cpuset cpus(const char *list)
{
	struct cw_cpuset set;

	assert_int_equal(cw_cpuset_parse(list, &set), 0);
	return set;
}

static const char *line_of(const char *path)
{
	static char line[64];
	CW_AUTO_FREE char *text = NULL;

	assert_int_equal(cw_file_read(AT_FDCWD, path, 4096, &text, NULL), 0);
	snprintf(line, sizeof(line), "%.*s", (int)strcspn(text, "\n"), text);
	return line;
}

/* A write to an ordinary file leaves the end of a longer text behind it. */
static int trimmed(int code)
{
	for (size_t i = 0; i < CW_ARRAY_SIZE(machine); i++)
		if (access(machine[i].path, F_OK) == 0)
			scratch_write(machine[i].path, line_of(machine[i].path));
	return code;
}

static int apply(enum cw_shield shield, const char *list)
{
	site.owned = cpus(list);
	cw_shield_faults_clear(&result.names);
	return trimmed(cw_shield_apply(&site, shield, &site.owned, &result, &error));
}

static int limit_idling(int second, int third)
{
	const struct cw_cpu_plan plan = { .values[CW_CPU_IDLE_STATES] = { 0, 0, second, third } };

	return trimmed(cw_cpu_setting_apply(&site, CW_CPU_IDLE_STATES, &plan, &error));
}

static void test_a_mask_loses_the_exclusive_cpus_and_gets_them_back(CW_UNUSED void **state)
{
	static const struct {
		const char *path, *before, *exempt, *exclusive, *during;
	} rows[] = {
		{ DEFAULT, "ff", NULL, "2-3", "f3" },
		{ WORKQUEUES, "f", NULL, "2-3", "3" },
		{ WORKQUEUES, "0", NULL, "2-3", "0" },
		{ STEERING, "fe", NULL, "2-3", "f2" },
		{ STEERING, "0", NULL, "2-3", "0" },
		{ IRQ(1), "0-7", NULL, "2-3", "0-1,4-7" },
		{ IRQ(1), "5", NULL, "2-3", "5" },
		{ IRQ(1), "3-4", NULL, "2-3", "4" },
		{ IRQ(1), "3", NULL, "2-3", "0-1,4-7" },
		{ IRQ(1), "3,9", NULL, "2-3", "0-1,4-7" },
		{ IRQ(1), "3", "vfio-*,eth0-*", "2-3", "3" },
		{ IRQ(1), "3", "1", "2-3", "3" },
		{ IRQ(1), "3", "eth1-*,11", "2-3", "0-1,4-7" },
		{ IRQ(1), "3-4", "*", "2-3", "4" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		scratch_write(rows[i].path, rows[i].before);
		site.irq_exempt = rows[i].exempt;
		assert_int_equal(apply(CW_SHIELD_IRQ, rows[i].exclusive), 0);
		assert_string_equal(line_of(rows[i].path), rows[i].during);
		assert_int_equal(apply(CW_SHIELD_IRQ, rows[i].exclusive), 0);
		assert_int_equal(result.changed + result.unmovable, 0);
		assert_int_equal(apply(CW_SHIELD_IRQ, ""), 0);
		assert_string_equal(line_of(rows[i].path), rows[i].before);
		assert_int_equal(access(IRQ_RECORD, F_OK), -1);
	}
}

static void test_a_new_interrupt_gets_the_wide_default_back(CW_UNUSED void **state)
{
	assert_int_equal(unlink(IRQ(1)), 0);
	assert_int_equal(apply(CW_SHIELD_IRQ, "2-3"), 0);
	scratch_write(IRQ(1), "0-1,4-7");
	assert_int_equal(apply(CW_SHIELD_IRQ, "2"), 0);
	assert_string_equal(line_of(IRQ(1)), "0-1,3-7");
}

static void test_anothers_write_is_named_and_comes_back(CW_UNUSED void **state)
{
	assert_int_equal(apply(CW_SHIELD_IRQ, "2-3"), 0);
	scratch_write(IRQ(1), "2,5");
	assert_int_equal(apply(CW_SHIELD_IRQ, "2-3"), 0);
	assert_string_equal(line_of(IRQ(1)), "5");
	assert_int_equal(json_array_size(result.names.undone), 1);
	assert_string_equal(json_string_value(json_array_get(result.names.undone, 0)),
			    "interrupt 1 (i8042,eth0-rx)");
	assert_int_equal(apply(CW_SHIELD_IRQ, ""), 0);
	assert_string_equal(line_of(IRQ(1)), "2,5");
}

static void test_a_bad_file_costs_only_itself_and_is_named(CW_UNUSED void **state)
{
	scratch_write(IRQ(0), "no list");
	assert_int_equal(apply(CW_SHIELD_IRQ, "2-3"), 0);
	assert_string_equal(line_of(IRQ(1)), "0-1,4-7");
	assert_int_equal(result.unmovable, 1);
	assert_string_equal(json_string_value(json_array_get(result.names.unmovable, 0)),
			    "interrupt 0 (unused)");
	assert_int_equal(apply(CW_SHIELD_IRQ, ""), 0);
	assert_string_equal(line_of(IRQ(1)), "0-7");
}

static void test_only_a_required_file_must_be_there(CW_UNUSED void **state)
{
	assert_int_equal(unlink(WORKQUEUES), 0);
	assert_int_equal(apply(CW_SHIELD_IRQ, "2-3"), 0);
	assert_int_equal(result.unmovable, 0);
	assert_int_equal(unlink(DEFAULT), 0);
	assert_int_equal(apply(CW_SHIELD_IRQ, "2-3"), -ENOENT);
	assert_mentions(error.message, "cannot read /" DEFAULT);
}

static void test_each_cpu_gets_its_own_latency_and_then_its_old_one(CW_UNUSED void **state)
{
	static const struct {
		int plan[2], written;
		const char *texts[2];
	} steps[] = {
		{ { 0, 0 }, 0, { "0", "77" } },
		{ { CW_TUNING_DISABLE, 5 }, 2, { "n/a", "5" } },
		{ { CW_TUNING_DISABLE, 5 }, 0, { "n/a", "5" } },
		{ { 2000, CW_TUNING_ENABLE }, 2, { "2000", "0" } },
		{ { 2000, 0 }, 1, { "2000", "77" } },
		{ { 0, 77 }, 1, { "0", "77" } },
		{ { 0, 9 }, 1, { "0", "9" } },
		{ { 0, 0 }, 1, { "0", "77" } },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(steps); i++) {
		const int *plan = steps[i].plan;

		assert_int_equal(limit_idling(plan[0], plan[1]), steps[i].written);
		assert_string_equal(line_of(LATENCY(2)), steps[i].texts[0]);
		assert_string_equal(line_of(LATENCY(3)), steps[i].texts[1]);
		assert_int_equal(access(LATENCY_RECORD, F_OK) == 0, plan[0] || plan[1]);
	}
}

/* Every later release must go on reading these, so they never change. */
static const char irq_record_1[] = "{\n"
				   " \"version\": 1,\n"
				   " \"masks\": {\n"
				   "  \"/proc/irq/default_smp_affinity\": {\n"
				   "   \"original\": \"0-7\",\n"
				   "   \"found\": \"0-1,4-7\",\n"
				   "   \"wanted\": \"0-3,6-7\"\n"
				   "  }\n"
				   " }\n"
				   "}";
static const char latency_record_1[] =
	"{\n"
	" \"version\": 1,\n"
	" \"masks\": {\n"
	"  \"/sys/devices/system/cpu/cpu3/power/pm_qos_resume_latency_us\": {\n"
	"   \"original\": \"77\",\n"
	"   \"found\": \"5\",\n"
	"   \"wanted\": \"n/a\"\n"
	"  }\n"
	" }\n"
	"}";

static void test_record_1_is_put_back_wherever_a_crash_came(CW_UNUSED void **state)
{
	static const struct {
		const char *path, *left, *after;
	} rows[] = {
		{ DEFAULT, "f3", "ff" },  { DEFAULT, "cf", "ff" },   { DEFAULT, "ff", "ff" },
		{ DEFAULT, "3", "3" },    { LATENCY(3), "5", "77" }, { LATENCY(3), "n/a", "77" },
		{ LATENCY(3), "6", "6" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		scratch_write(IRQ_RECORD, irq_record_1);
		scratch_write(LATENCY_RECORD, latency_record_1);
		scratch_write(rows[i].path, rows[i].left);
		assert_int_equal(apply(CW_SHIELD_IRQ, ""), 0);
		assert_true(limit_idling(0, 0) >= 0);
		assert_string_equal(line_of(rows[i].path), rows[i].after);
		assert_int_equal(access(IRQ_RECORD, F_OK) & access(LATENCY_RECORD, F_OK), -1);
	}
}

static void assert_holds(const char *path, const char *expected)
{
	CW_AUTO_FREE char *text = NULL;

	assert_int_equal(cw_file_read(AT_FDCWD, path, 4096, &text, NULL), 0);
	assert_string_equal(text, expected);
}

static void test_record_1_is_written_byte_for_byte(CW_UNUSED void **state)
{
	assert_int_equal(unlink(IRQ(1)) | unlink(WORKQUEUES), 0);
	assert_int_equal(apply(CW_SHIELD_IRQ, "2-3") | apply(CW_SHIELD_IRQ, "4-5"), 0);
	assert_holds(IRQ_RECORD, irq_record_1);
	assert_int_equal(limit_idling(0, 5) + limit_idling(0, CW_TUNING_DISABLE), 2);
	assert_holds(LATENCY_RECORD, latency_record_1);
}

static void test_a_record_that_is_not_understood_is_left_alone(CW_UNUSED void **state)
{
	static const char *const records[] = { "", "{\"version\": 1,", "[]", "{\"version\": 2}" };

	for (size_t i = 0; i < CW_ARRAY_SIZE(records); i++) {
		scratch_write(IRQ_RECORD, records[i]);
		assert_true(apply(CW_SHIELD_IRQ, "2-3") < 0 && apply(CW_SHIELD_IRQ, "") < 0);
		assert_mentions(error.message, "shield-irq.json");
		assert_mentions(error.message, "put its settings back by hand");
		assert_string_equal(line_of(DEFAULT), "ff");
		assert_holds(IRQ_RECORD, records[i]);
	}
}

static void test_nothing_is_changed_without_a_record_but_all_is_put_back(CW_UNUSED void **state)
{
	assert_int_equal(apply(CW_SHIELD_IRQ, "2") + limit_idling(0, 5), 1);
	/* No save can make its draft. */
	assert_int_equal(mkdir(IRQ_RECORD ".new", 0700) | mkdir(LATENCY_RECORD ".new", 0700), 0);
	assert_int_equal(apply(CW_SHIELD_IRQ, "2-3"), -EISDIR);
	assert_int_equal(limit_idling(5, 5), -EISDIR);
	assert_string_equal(line_of(DEFAULT), "fb");
	assert_string_equal(line_of(LATENCY(2)), "0");

	assert_int_equal(apply(CW_SHIELD_IRQ, "") + limit_idling(0, 0), 1);
	assert_string_equal(line_of(DEFAULT), "ff");
	assert_string_equal(line_of(LATENCY(3)), "77");
}

static void test_host_shield_follows_a_pin_down_and_up(CW_UNUSED void **state)
{
	static const char *const pinned[] = { "/a/pin", NULL };
	static const struct {
		const char *const *pinned;
		const char *exclusive, *parent, *sibling;
	} steps[] = {
		{ NULL, "2-3", "1,4", "" },
		{ pinned, "2-3", "1-4", "0-1,4-7" },
		{ NULL, "4", "1-3", "" },
		{ NULL, "", "1-4", "" },
	};
	struct cw_cpuset online = cpus("0-7"), found;

	/* The hierarchy's path starts with the root, which is put in front of it once more. */
	assert_int_equal(cw_file_make_directories(root + 1, 0700) | rmdir(root + 1), 0);
	assert_int_equal(symlink(root, root + 1), 0);
	for (size_t i = 0; i < CW_ARRAY_SIZE(steps); i++) {
		site.pinned = steps[i].pinned;
		assert_int_equal(apply(CW_SHIELD_HOST, steps[i].exclusive), 0);
		assert_string_equal(line_of(CPUSET("a")), steps[i].parent);
		assert_string_equal(line_of(CPUSET("a/pin")), "2-3");
		/* It also gets the CPUs that the real machine has room for. */
		found = cpus(line_of(CPUSET("a/sibling")));
		found = cw_cpuset_and(&found, &online);
		assert_string_equal(CW_CPULIST(&found), steps[i].sibling);
	}
}

static void test_a_setting_with_an_unprintable_path_is_put_back(CW_UNUSED void **state)
{
	static const char path[] = CPUSET("a\\x2d\033\377");

	scratch_write(path, "1-4");
	assert_int_equal(cw_file_make_directories(root + 1, 0700) | rmdir(root + 1), 0);
	assert_int_equal(symlink(root, root + 1), 0);
	assert_int_equal(apply(CW_SHIELD_HOST, "2-3"), 0);
	assert_string_equal(line_of(path), "1,4");
	/* The shield then passes this cgroup over, and has only its record to go by. */
	site.pinned = (const char *const[]){ "/a\\x2d\033\377", NULL };
	assert_int_equal(apply(CW_SHIELD_HOST, "2-3"), 0);
	assert_string_equal(line_of(path), "1-4");
}

static CW_CALLBACK(update, shields)
{
	const struct cw_shield_orders orders = {
		.needs = { .without_irqs = cpus("2"), .plan.values[CW_CPU_IDLE_STATES][2] = 5 },
	};

	(void)cw_shields_update(shields, &orders, NULL);
	(void)trimmed(0);
}

static void test_nothing_is_recorded_if_a_cpu_leaves_during_the_pass(CW_UNUSED void **state)
{
	CW_AUTO(cw_shield_pass_clear)
	struct cw_shield_pass pass = { &site,
				       { .site = &site, .name = "irq" },
				       cpus("2"),
				       .online = cpus("0-7"),
				       .all = cpus("0-7") };

	scratch_write("cgroup/cpuset.cpus.effective", "0-4,6-7");
	scratch_write(IRQ(1), "0-4,6-7");
	assert_int_equal(
		cw_shield_pass_add(&pass, "/" IRQ(1), CW_MASK_LIST, CW_SETTING_NO_PARENT, &error),
		0);
	assert_int_equal(cw_shield_pass_carry_out(&pass, &error), -EAGAIN);
	assert_int_equal(access(IRQ_RECORD, F_OK), -1);
	assert_string_equal(line_of(IRQ(1)), "0-4,6-7");
}

static void test_the_keeper_tries_again_until_it_succeeds(CW_UNUSED void **state)
{
	static const struct {
		const char *obstacle, *path, *before, *after;
	} rows[] = {
		{ IRQ_RECORD ".new", DEFAULT, "ff", "fb" },
		{ LATENCY_RECORD ".new", LATENCY(2), "0", "5" },
	};
	struct event_base *base = event_base_new();
	struct cw_shields shields = { .site = site };
	unsigned int changed = 0;

	assert_int_equal(cw_shields_start(&shields, base, update, &shields), 0);
	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		assert_int_equal(mkdir(rows[i].obstacle, 0700), 0);
		update(-1, 0, &shields);
		assert_string_equal(line_of(rows[i].path), rows[i].before);
		assert_int_equal(rmdir(rows[i].obstacle), 0);
		/* This returns when no attempt is due any more. */
		assert_int_equal(event_base_dispatch(base), 1);
		assert_string_equal(line_of(rows[i].path), rows[i].after);
		assert_int_equal(trimmed(cw_shield_lift_all(&site, &changed, &error)), 0);
		assert_int_equal(CW_TAKE(changed, 0), 4);
	}
	cw_shields_clear(&shields);
	event_base_free(base);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(test_a_mask_loses_the_exclusive_cpus_and_gets_them_back),
		machine_test(test_a_new_interrupt_gets_the_wide_default_back),
		machine_test(test_anothers_write_is_named_and_comes_back),
		machine_test(test_a_bad_file_costs_only_itself_and_is_named),
		machine_test(test_only_a_required_file_must_be_there),
		machine_test(test_each_cpu_gets_its_own_latency_and_then_its_old_one),
		machine_test(test_record_1_is_put_back_wherever_a_crash_came),
		machine_test(test_record_1_is_written_byte_for_byte),
		machine_test(test_a_record_that_is_not_understood_is_left_alone),
		machine_test(test_nothing_is_changed_without_a_record_but_all_is_put_back),
		machine_test(test_host_shield_follows_a_pin_down_and_up),
		machine_test(test_a_setting_with_an_unprintable_path_is_put_back),
		machine_test(test_nothing_is_recorded_if_a_cpu_leaves_during_the_pass),
		machine_test(test_the_keeper_tries_again_until_it_succeeds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
