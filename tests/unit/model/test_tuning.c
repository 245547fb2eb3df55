#include "support/scratch.h"

#include "model/tuning.h"

/* What annotations in JSON come to for the container "main". */
static void assert_annotations(const char *text, const char *wanted)
{
	json_auto_t *annotations = json_loads(text, 0, NULL);
	struct cw_tuning tuning = cw_tuning_of_object(annotations, "main");
	json_auto_t *object = cw_tuning_to_json(&tuning);
	CW_AUTO_FREE char *found = json_dumps(object, JSON_COMPACT);

	assert_non_null(annotations);
	assert_string_equal(found, wanted);
}

#define ONE(key, value) "{\"" key "\":\"" value "\"}"

static void test_annotations_mean_what_they_do_to_crio(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ ONE("cpu-shared.crio.io/main", "enable"), ONE("cpu-shared", "enable") },
		{ ONE("cpu-shared.crio.io/other", "enable"), "{}" },
		{ ONE("cpu-load-balancing.crio.io", "true"), ONE("cpu-load-balancing", "disable") },
		{ ONE("irq-load-balancing.crio.io", "true"), ONE("irq-load-balancing", "disable") },
		{ ONE("irq-load-balancing.crio.io", "housekeeping"),
		  ONE("irq-load-balancing", "housekeeping") },
		{ ONE("cpu-load-balancing.crio.io", "housekeeping"),
		  ONE("cpu-load-balancing", "malformed") },
		{ ONE("cpu-c-states.crio.io", "enable"), ONE("cpu-c-states", "enable") },
		{ ONE("cpu-c-states.crio.io", "max_latency:10"),
		  ONE("cpu-c-states", "max_latency:10") },
		{ ONE("cpu-c-states.crio.io", "true"), ONE("cpu-c-states", "malformed") },
		{ ONE("cpu-freq-governor.crio.io", "performance"),
		  ONE("cpu-freq-governor", "enable") },
		{ ONE("mems.cpuwarden", "local"), ONE("mems", "local") },
		{ ONE("mems.cpuwarden/main", "1,0"), ONE("mems", "0-1") },
		{ ONE("mems.cpuwarden", "64"), ONE("mems", "malformed") },
		{ ONE("thread.cpuwarden", "a=own\\n*=rest"), ONE("thread", "a=own; *=rest") },
		{ ONE("thread.cpuwarden", "a"), ONE("thread", "malformed") },
		{ ONE("idle-siblings.cpuwarden", "enable"), ONE("idle-siblings", "enable") },
		{ "{\"irq-load-balancing.crio.io\":\"disable\",\"irq-load-balancing.crio.io/"
		  "main\":\"enable\"}",
		  "{}" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++)
		assert_annotations(rows[i][0], rows[i][1]);
}

static void test_a_bad_option_is_named_and_changes_nothing(CW_UNUSED void **state)
{
	static const struct {
		enum cw_tunable tunable;
		const char *text, *words;
	} rows[] = {
		{ CW_TUNABLE_CPU_C_STATES, "max_latency:0", "use disable|enable|max_latency:N" },
		{ CW_TUNABLE_CPU_C_STATES, "max_latency:", "--cpu-c-states cannot be" },
		{ CW_TUNABLE_CPU_C_STATES, "max_latency:-1", "cannot be" },
		{ CW_TUNABLE_CPU_C_STATES, "max_latency:10us", "cannot be" },
		{ CW_TUNABLE_CPU_C_STATES, "max_latency:2147483647", "cannot be" },
		/* As an option this would read as the opposite of what it means to CRI-O. */
		{ CW_TUNABLE_CPU_LOAD_BALANCING, "true", "use disable|enable" },
		{ CW_TUNABLE_IDLE_SIBLINGS, "", "use true|false" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		struct cw_tuning tuning = { 0 };
		struct cw_error error;

		assert_int_equal(
			cw_tuning_set(&tuning, rows[i].tunable, "--", rows[i].text, &error),
			-EINVAL);
		assert_mentions(error.message, rows[i].words);
		assert_true(cw_tuning_is_empty(&tuning));
	}
}

static void test_crio_is_left_only_the_forms_that_it_reads(CW_UNUSED void **state)
{
	static const struct {
		const char *annotations;
		bool is_crios;
	} rows[] = {
		{ ONE("cpu-shared.crio.io/main", "enable"), true },
		{ ONE("cpu-shared.crio.io", "enable"), false },
		{ ONE("cpu-c-states.crio.io", "disable"), true },
		{ ONE("cpu-c-states.crio.io/main", "disable"), false },
		{ ONE("cpu-load-balancing.crio.io", "disable"), true },
		{ ONE("idle-siblings.cpuwarden", "enable"), false },
		{ ONE("mems.cpuwarden", "local"), false },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		json_auto_t *annotations = json_loads(rows[i].annotations, 0, NULL);
		struct cw_crio_tuning tuning =
			cw_tuning_of_crio(cw_annotation_in_object, annotations, "main");

		assert_int_equal(memcmp(&tuning, &(struct cw_crio_tuning){ 0 }, sizeof(tuning)) !=
					 0,
				 rows[i].is_crios);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_crio_is_left_only_the_forms_that_it_reads),
		cmocka_unit_test(test_annotations_mean_what_they_do_to_crio),
		cmocka_unit_test(test_a_bad_option_is_named_and_changes_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
