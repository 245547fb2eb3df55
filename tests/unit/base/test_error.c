#include "support/scratch.h"

#include <string.h>

#include "base/error.h"

static void test_a_shortage_gets_its_own_cure(CW_UNUSED void **state)
{
	static const struct {
		int code;
		const char *cure, *expected;
	} rows[] = {
		{ EACCES, "; run as root", "cannot open x: Permission denied; run as root" },
		{ EMFILE, "; run as root",
		  "cannot open x: Too many open files; raise the limit on open files "
		  "(LimitNOFILE=, ulimit -n)" },
		{ ENFILE, "",
		  "cannot open x: Too many open files in system; raise the sysctl fs.file-max" },
		{ ENOMEM, "; choose another --pin-dir",
		  "cannot open x: Cannot allocate memory; free some memory, or raise the limit "
		  "on it" },
	};
	struct cw_error error;

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		cw_error_format(&error, "cannot open x: %s%s", strerror(rows[i].code),
				rows[i].cure);
		assert_string_equal(error.message, rows[i].expected);
		/* A caller adds context, and a cure of its own. */
		cw_error_format(&error, "%s; try again", error.message);
		if (cw_is_shortage(-rows[i].code))
			assert_string_equal(error.message, rows[i].expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_shortage_gets_its_own_cure),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
