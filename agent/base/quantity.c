#include "base/quantity.h"

#include <ctype.h>
#include <string.h>

#include "base/cleanup.h"

/* digits * 10^exponent, exactly: floating point would not keep 0.1 + 0.9 a whole CPU. */
struct decimal {
	unsigned __int128 digits;
	long exponent;
};

/* Low enough that multiplying by 2^60, the largest factor, cannot overflow `digits`. */
#define MAX_DIGITS ((unsigned __int128)1 << 67)

static int parse_decimal(const char **text, struct decimal *number)
{
	bool in_fraction = false, any_digit = false;

	*number = (struct decimal){ 0 };
	for (; isdigit((unsigned char)**text) || (**text == '.' && !in_fraction); (*text)++) {
		if (**text == '.') {
			in_fraction = true;
			continue;
		}
		any_digit = true;
		number->digits = number->digits * 10 + (unsigned int)(**text - '0');
		number->exponent -= in_fraction;
		if (number->digits > MAX_DIGITS)
			return -ERANGE;
	}
	return any_digit ? 0 : -EINVAL;
}

static int round_up(struct decimal number, int64_t *value)
{
	for (; number.exponent < 0 && number.digits > 1; number.exponent++)
		number.digits = (number.digits + 9) / 10;
	for (; number.exponent > 0 && number.digits && number.digits <= INT64_MAX;
	     number.exponent--)
		number.digits *= 10;
	if (number.digits > INT64_MAX)
		return -ERANGE;
	*value = (int64_t)number.digits;
	return 0;
}

static int apply_suffix(const char *suffix, struct decimal *number)
{
	static const struct {
		const char *name;
		int power_of_10, power_of_2;
	} suffixes[] = {
		{ "", 0, 0 },    { "n", -9, 0 },  { "u", -6, 0 },  { "m", -3, 0 },
		{ "k", 3, 0 },   { "M", 6, 0 },   { "G", 9, 0 },   { "T", 12, 0 },
		{ "P", 15, 0 },  { "E", 18, 0 },  { "Ki", 0, 10 }, { "Mi", 0, 20 },
		{ "Gi", 0, 30 }, { "Ti", 0, 40 }, { "Pi", 0, 50 }, { "Ei", 0, 60 },
	};
	long exponent;
	char *end;

	for (size_t i = 0; i < CW_ARRAY_SIZE(suffixes); i++) {
		if (strcmp(suffix, suffixes[i].name) != 0)
			continue;
		number->exponent += suffixes[i].power_of_10;
		number->digits <<= suffixes[i].power_of_2;
		return 0;
	}

	if (tolower((unsigned char)suffix[0]) != 'e' || isspace((unsigned char)suffix[1]))
		return -EINVAL;
	exponent = strtol(suffix + 1, &end, 10);
	if (end == suffix + 1 || *end)
		return -EINVAL;
	if (exponent < -1000 || exponent > 1000)
		return -ERANGE;
	number->exponent += exponent;
	return 0;
}

static int parse_scaled(const char *text, int power_of_10, int64_t *value)
{
	struct decimal number;
	int r;

	text += *text == '+';
	r = parse_decimal(&text, &number);
	if (r < 0)
		return r;
	r = apply_suffix(text, &number);
	if (r < 0)
		return r;
	number.exponent += power_of_10;
	return round_up(number, value);
}

int cw_quantity_parse_milli(const char *text, int64_t *milli)
{
	return parse_scaled(text, 3, milli);
}

int cw_quantity_parse(const char *text, int64_t *units)
{
	return parse_scaled(text, 0, units);
}

static int apply_time_unit(const char **text, struct decimal *number)
{
	static const struct {
		const char *name;
		uint64_t nanoseconds;
	} units[] = {
		{ "ns", 1 },          { "us", 1000 },
		{ "\u00b5s", 1000 }, /* the micro sign */
		{ "\u03bcs", 1000 }, /* the Greek letter */
		{ "ms", 1000000 },    { "s", 1000000000 },
		{ "m", 60000000000 }, { "h", 3600000000000 },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(units); i++) {
		size_t length = strlen(units[i].name);

		if (strncmp(*text, units[i].name, length) != 0)
			continue;
		*text += length;
		number->digits *= units[i].nanoseconds;
		number->exponent -= 3;
		return 0;
	}
	return -EINVAL;
}

int cw_duration_parse(const char *text, int64_t *microseconds)
{
	int64_t total = 0;

	text += *text == '+';
	if (strcmp(text, "0") == 0)
		text = "0s";
	do {
		struct decimal number;
		int64_t part;
		int r = parse_decimal(&text, &number);

		if (r >= 0)
			r = apply_time_unit(&text, &number);
		if (r >= 0)
			r = round_up(number, &part);
		if (r < 0)
			return r;
		if (__builtin_add_overflow(total, part, &total))
			return -ERANGE;
	} while (*text);
	*microseconds = total;
	return 0;
}

int cw_boolean_parse(const char *text, bool *value)
{
	static const char *const spellings[][2] = {
		{ "0", "1" },        { "f", "t" },        { "F", "T" },
		{ "false", "true" }, { "False", "True" }, { "FALSE", "TRUE" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(spellings); i++) {
		for (int truth = 0; truth < 2; truth++) {
			if (strcmp(text, spellings[i][truth]) != 0)
				continue;
			*value = truth;
			return 0;
		}
	}
	return -EINVAL;
}
