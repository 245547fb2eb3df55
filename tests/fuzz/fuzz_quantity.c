#include "fuzz.h"

#include <inttypes.h>
#include <math.h>

#include "base/quantity.h"

typedef int parser(const char *text, int64_t *value);

/* Returns the value, which reads back when it is printed in `unit`, or -1. */
static int64_t parse(parser *read, const char *input, const char *unit)
{
	int64_t value = -1, again;
	int r = read(input, &value);
	char text[32];

	if (r < 0) {
		REQUIRE((r == -EINVAL || r == -ERANGE) && value == -1);
		return -1;
	}
	REQUIRE(value >= 0);
	snprintf(text, sizeof(text), "%" PRId64 "%s", value, unit);
	REQUIRE(read(text, &again) == 0 && again == value);
	return value;
}

/* Where the quantity is a plain number, the C library is a second opinion. */
static void compare_with_libc(const char *input, int64_t milli)
{
	char *end;
	long double exact = strtold(input, &end) * 1000;
	long double slack = exact * 1e-15L;

	if (!*end)
		REQUIRE(milli >= exact - slack && milli <= ceill(exact + slack));
}

void fuzz_one(char *input, CW_UNUSED size_t size)
{
	int64_t milli = parse(cw_quantity_parse_milli, input, "m");
	int64_t units = parse(cw_quantity_parse, input, "");
	bool truth;

	if (milli >= 0) {
		REQUIRE(units == milli / 1000 + (milli % 1000 != 0));
		compare_with_libc(input, milli);
	}
	(void)parse(cw_duration_parse, input, "us");
	if (cw_boolean_parse(input, &truth) == 0)
		REQUIRE(truth == (strchr("1tT", *input) != NULL));
}
