/* What a difference means in each state, for each row of the table of properties. */
#include "fake_kernel.h"

#include "cgroup/restore.h"

struct property {
	const char *file;
	const char *right;
	const char *wrong;
	bool is_counted;
	struct cw_target asks;
};

static const struct property properties[] = {
	{ "cpuset.cpus.partition", "root", "member", true, { .partition = CW_PARTITION_ROOT } },
	{ "cpuset.cpus", "2-3", "0-5", true, { .original = CW_ORIGINAL_FOUND } },
	{ "cpu.max", "max", "150000", false, { .quota = CW_QUOTA_LIFT } },
};

static const struct property *const cpuset = &properties[1];

static struct cw_target target;

static void begin(const struct property *property)
{
	kernel_start(true, 3600 * CW_SECOND);
	target = property->asks;
	target.cgroup_id = track("a");
	(void)cw_enforcer_apply(kernel.enforcer,
				&(struct cw_change){ .pools.online = set_of("0-7") },
				&(struct cw_error){ "" });
	wait_for_the_queue();
	target.owned = set_of("2-3");
}

/* A change reconciles each container that it names, before it returns. */
static void look(void)
{
	const struct cw_target *targets[] = { &target };
	const struct cw_change change = { .pools.online = set_of("0-7"),
					  .targets = targets,
					  .count = 1 };

	assert_int_equal(cw_enforcer_apply(kernel.enforcer, &change, &(struct cw_error){ "" }), 0);
}

static void set_mode(enum cw_mode mode)
{
	cw_enforcer_set_mode(kernel.enforcer, mode);
	wait_for_the_queue();
}

static void set_news(bool is_coming)
{
	LOCKED;

	kernel.has_news = is_coming;
}

/* The enforcer looks after each step. */
static void take_step(const struct property *property, const char *step)
{
	if (strcmp(step, "wrong") == 0)
		set_file("a", property->file, property->wrong);
	else if (strcmp(step, "other") == 0)
		set_file("a", property->file, "6");
	else if (strcmp(step, "mended") == 0)
		set_file("a", property->file, property->right);
	else if (strcmp(step, "refuse") == 0 || strcmp(step, "accept") == 0)
		refuse(*step == 'r' ? "a/" : NULL);
	else if (strcmp(step, "news") == 0 || strcmp(step, "no-news") == 0)
		set_news(strcmp(step, "news") == 0);
	else if (strcmp(step, "starting") == 0 || strcmp(step, "started") == 0)
		target.is_starting = strcmp(step, "starting") == 0;
	else if (strcmp(step, "shrink") == 0 || strcmp(step, "grow") == 0)
		target.owned = set_of(*step == 's' ? "2" : "2-3");
	else if (strcmp(step, "pause") == 0)
		set_mode(CW_MODE_PAUSED);
	else if (strcmp(step, "observe") == 0)
		set_mode(CW_MODE_OBSERVING);
	else if (strcmp(step, "resume") == 0)
		set_mode(CW_MODE_ENFORCING);
	else
		assert_string_equal(step, "look");
	look();
}

static void take_steps(const struct property *property, const char *steps)
{
	CW_AUTO_FREE char *copy = strdup(steps);

	for (char *rest = copy, *step; (step = strsep(&rest, " "));)
		take_step(property, step);
}

struct story {
	const char *steps;
	unsigned int violations;
	unsigned int repairs;
	bool ends_right;
};

static void check(const struct property *property, const struct story *story)
{
	struct cw_counters counters;
	bool is_right;

	begin(property);
	take_steps(property, story->steps);
	is_right = file_has("a", property->file, property->right);
	cw_enforcer_read(kernel.enforcer, NULL, 0, &counters);
	if (counters.violations[CW_KIND_DRIFT] != (property->is_counted ? story->violations : 0) ||
	    counters.repairs[CW_KIND_DRIFT] != (property->is_counted ? story->repairs : 0) ||
	    is_right != story->ends_right)
		fail_msg("%s after '%s' is %s, with %d violations and %d repairs", property->file,
			 story->steps, is_right ? "right" : "wrong",
			 (int)counters.violations[CW_KIND_DRIFT],
			 (int)counters.repairs[CW_KIND_DRIFT]);
	assert_int_equal(kernel_stop(NULL), 0);
}

static void test_every_property_goes_through_the_same_states(CW_UNUSED void **state)
{
	static const struct story stories[] = {
		/* Our own change is no drift, however late it succeeds. */
		{ "look", 0, 0, true },
		{ "look shrink grow", 0, 0, true },
		{ "refuse look", 0, 0, false },
		{ "refuse look accept", 0, 0, true },
		{ "pause look", 0, 0, false },
		{ "pause resume", 0, 0, true },
		{ "look pause shrink resume grow", 0, 0, true },
		/* Nor is what a manager writes at the start. */
		{ "starting wrong wrong", 0, 0, true },
		{ "starting started wrong", 1, 1, true },
		/* One wrong act is one violation, and at most one repair. */
		{ "look wrong", 1, 1, true },
		{ "look wrong wrong", 2, 2, true },
		{ "look refuse wrong look look", 1, 0, false },
		{ "look refuse wrong look accept", 1, 1, true },
		{ "look refuse wrong pause accept resume", 1, 1, true },
		{ "look pause wrong look look", 1, 0, false },
		{ "look pause wrong resume", 1, 1, true },
		{ "look pause wrong mended resume", 1, 0, true },
		{ "look observe wrong look", 1, 0, false },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(properties); i++)
		for (size_t j = 0; j < CW_ARRAY_SIZE(stories); j++)
			check(&properties[i], &stories[j]);
}

static void test_what_only_a_cpuset_can_show(CW_UNUSED void **state)
{
	static const struct story stories[] = {
		{ "observe look", 1, 0, false },
		{ "look pause wrong other", 2, 0, false },
		{ "look pause shrink look", 0, 0, true },
		{ "look pause shrink wrong", 1, 0, false },
		{ "look pause wrong shrink resume grow", 1, 1, true },
		{ "look news wrong look", 0, 0, false },
		{ "look news wrong no-news", 1, 1, true },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(stories); i++)
		check(cpuset, &stories[i]);
}

static void test_undo_puts_back_what_the_manager_last_meant(CW_UNUSED void **state)
{
	static const struct {
		const struct property *property;
		const char *steps;
		const char *original;
	} rows[] = {
		{ &properties[0], "look", "member" },
		{ &properties[1], "look wrong", "0-7" },
		{ &properties[1], "starting wrong started", "0-5" },
		{ &properties[1], "starting wrong other started wrong", "6" },
		{ &properties[1], "starting shrink started", "0-7" },
		{ &properties[1], "starting pause wrong started resume", "0-5" },
		{ &properties[2], "look", "200000" },
		{ &properties[2], "look wrong", "150000" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		struct cw_restoration restoration = { &kernel.hierarchy, .agent = "/cpuwarden" };

		begin(rows[i].property);
		take_steps(rows[i].property, rows[i].steps);
		set_mode(CW_MODE_OBSERVING);
		cw_restore_tree(&restoration, "/a");
		if (!file_has("a", rows[i].property->file, rows[i].original))
			fail_msg("%s is not put back after '%s'", rows[i].property->file,
				 rows[i].steps);
		assert_int_equal(restoration.failures, 0);
		assert_int_equal(
			restoration.shield_settings + restoration.cpusets + restoration.quotas, 1);
		assert_int_equal(kernel_stop(NULL), 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(test_every_property_goes_through_the_same_states,
					  kernel_stop),
		cmocka_unit_test_teardown(test_what_only_a_cpuset_can_show, kernel_stop),
		cmocka_unit_test_teardown(test_undo_puts_back_what_the_manager_last_meant,
					  kernel_stop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
