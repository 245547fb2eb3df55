#include "support/scratch.h"

#include "base/cleanup.h"
#include "report/transitions.h"

static void count(void *told, CW_UNUSED const struct cw_subject *subject,
		  CW_UNUSED const json_t *condition)
{
	++*(int *)told;
}

/* A reading is t, f or ? for not known. An F is a false one that is to be told. */
static void test_a_condition_is_told_once_when_it_has_turned_false(CW_UNUSED void **state)
{
	static const struct {
		const char *type, *shortage, *readings;
	} cases[] = {
		{ "Alone", NULL, "tfFfftfF" },      { "Alone", NULL, "tftftf" },
		{ "Alone", NULL, "ffftfF" },        { "FromStart", NULL, "?fff" },
		{ "MemoryLocal", NULL, "?fFf?ff" }, { "Placed", NULL, "fFf" },
		{ "Placed", "no room", "ffftfF" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(cases); i++) {
		int told;
		CW_AUTO(cw_transitions_clear)
		struct cw_transitions transitions = { count, .context = &told };

		for (const char *reading = cases[i].readings; *reading; reading++) {
			json_auto_t *conditions = json_pack(
				"[{ss so}]", "type", cases[i].type, "status",
				*reading == '?' ? json_null() : json_boolean(*reading == 't'));
			struct cw_subject subject = { .shortage = cases[i].shortage,
						      .conditions = conditions };
			bool has_doubts;

			told = 0;
			has_doubts = cw_transitions_take(&transitions,
							 &(struct cw_subjects){ &subject, 1 });
			if (told != (*reading == 'F') || (reading[1] == 'F' && !has_doubts))
				fail_msg("%s %s, at %s", cases[i].type, cases[i].readings, reading);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_condition_is_told_once_when_it_has_turned_false),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
