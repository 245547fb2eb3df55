#include "fuzz.h"

#include <sys/param.h>

#include "base/cpuset.h"

static void check_round_trip(const struct cw_cpuset *set)
{
	struct cw_cpuset again;
	int count = 0;

	REQUIRE(cw_cpuset_parse(CW_CPULIST(set), &again) == 0);
	REQUIRE(cw_cpuset_equal(set, &again));
	cw_cpuset_foreach(cpu, set)
		count += cw_cpuset_has(set, cpu);
	REQUIRE(count == cw_cpuset_count(set));
}

void fuzz_one(char *input, size_t size)
{
	struct cw_cpuset bits = { 0 }, set;
	int r;

	/* The input serves twice: as the bits of a set, and as a list. */
	memcpy(&bits, input, MIN(size, sizeof(bits)));
	check_round_trip(&bits);

	set = bits;
	r = cw_cpuset_parse(input, &set);
	if (r < 0) {
		REQUIRE(r == -EINVAL || r == -ERANGE);
		REQUIRE(cw_cpuset_equal(&set, &bits));
		return;
	}
	REQUIRE(!input[strspn(input, "0123456789,- \t\n\v\f\r")]);
	REQUIRE(cw_cpuset_is_empty(&set) == !strpbrk(input, "0123456789"));
	check_round_trip(&set);
}
