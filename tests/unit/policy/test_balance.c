/* Checks the knapsack against kubelet's way: try everything, in doubles, rounding as it does. */
#include <math.h>
#include <string.h>

#include "policy/balance.h"
#include "support/random_machine.h"
#include "support/scenario.h"

struct combination {
	int size;
	int of;
	int picks[CW_MAX_NODES];
};

static struct combination first_combination(int size, int of)
{
	struct combination combination = { .size = size, .of = of };

	for (int i = 0; i < size; i++)
		combination.picks[i] = i;
	return combination;
}

/* In lexicographic order. */
static bool next_combination(struct combination *combination)
{
	int *picks = combination->picks, i = combination->size - 1;

	while (i >= 0 && picks[i] == combination->of - combination->size + i)
		i--;
	if (i < 0)
		return false;
	for (picks[i++]++; i < combination->size; i++)
		picks[i] = picks[i - 1] + 1;
	return true;
}

static int left_on(const struct cw_balance *balance, const struct cw_shares *shares, int node)
{
	return balance->free[node] - shares->is_member[node] * shares->each -
	       shares->extra_units[node] * balance->unit;
}

static double spread(const struct cw_balance *balance, const struct cw_shares *shares)
{
	double sum = 0, squares = 0, mean;

	for (int node = 0; node < balance->node_count; node++)
		sum += left_on(balance, shares, node);
	mean = round(sum / balance->node_count * 1000) / 1000;
	for (int node = 0; node < balance->node_count; node++)
		squares += pow(left_on(balance, shares, node) - mean, 2);
	return round(sqrt(squares / balance->node_count) * 1000) / 1000;
}

static bool deal(const struct cw_balance *balance, const int *able,
		 const struct combination *donors, int rest, struct cw_shares *shares)
{
	for (int before = 0; rest > 0 && rest != before;) {
		before = rest;
		for (int i = 0; i < donors->size && rest > 0; i++) {
			int node = able[donors->picks[i]];

			if (left_on(balance, shares, node) >= balance->unit) {
				shares->extra_units[node]++;
				rest -= balance->unit;
			}
		}
	}
	return rest == 0;
}

static void try_members(const struct cw_balance *balance, const struct combination *members,
			struct cw_shares *best, double *lowest)
{
	int each = balance->wanted / members->size / balance->unit * balance->unit;
	int rest = balance->wanted - each * members->size;
	struct cw_shares equal = { .each = each };
	int able[CW_MAX_NODES] = { 0 }, able_count = 0;

	for (int i = 0; i < members->size; i++) {
		int node = members->picks[i];

		if (balance->free[node] < each)
			return;
		equal.is_member[node] = true;
		if (rest > 0 && balance->free[node] - each >= balance->unit)
			able[able_count++] = node;
	}
	for (int size = able_count; size >= 0; size--) {
		struct combination donors = first_combination(size, able_count);

		do {
			struct cw_shares shares = equal;

			if (deal(balance, able, &donors, rest, &shares) &&
			    spread(balance, &shares) < *lowest) {
				*lowest = spread(balance, &shares);
				*best = shares;
			}
		} while (next_combination(&donors));
	}
}

static int split_by_brute_force(const struct cw_balance *balance, int size, struct cw_shares *best)
{
	struct combination members = first_combination(size, balance->node_count);
	double lowest = INFINITY;

	do
		try_members(balance, &members, best, &lowest);
	while (next_combination(&members));
	return isinf(lowest) ? -ENOSPC : 0;
}

static void agrees_with_brute_force(CW_UNUSED void **state)
{
	for (unsigned int seed = 0; seed < 12000; seed++) {
		struct cw_shares fast = { 0 }, plain = { 0 };
		struct cw_balance balance = { 0 };
		int floor, range, members;

		random_seed(seed);
		balance.node_count = 1 + random_below(8);
		balance.unit = 1 << random_below(3);
		/* Narrow ranges make ties; the widest is that of 1,024 CPUs. */
		range = random_below(4) ? 1 + random_below(8 * balance.unit) : 128;
		floor = 1 + random_below(4 * balance.unit);
		for (int node = 0; node < balance.node_count; node++)
			balance.free[node] = floor + random_below(range);
		members = 1 + random_below(balance.node_count);
		balance.wanted =
			balance.unit *
			(members + random_below(members * (floor + range / 2) / balance.unit));

		if (cw_balance_split(&balance, members, &fast) !=
			    split_by_brute_force(&balance, members, &plain) ||
		    memcmp(&fast, &plain, sizeof(fast)) != 0)
			fail_msg("seed %u", seed);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(agrees_with_brute_force) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
