/*
 * Each member gives an equal share. The remainder is dealt out a unit at a time, round and round a
 * subset of the members, the donors. Kubelet tries every set of members and every set of donors,
 * and keeps the first that leaves the lowest standard deviation of free CPUs.
 *
 * The total left is the same for all of them, so the deviation ranks them as the sum of squares
 * does, and that sum can be minimised a node at a time. Once the number of full rounds is fixed, a
 * donor's part depends only on whether the last, partial round reaches it. That makes a knapsack
 * over (members so far, units so far, has the last round ended).
 *
 * Kubelet rounds the deviation to three decimals. Sums of squares differ by at least 2, so two can
 * round alike only if nodes * deviation > 1000, which equal nodes cannot reach with 1,024 CPUs.
 */
#include "policy/balance.h"

#include "base/cleanup.h"

/*
 * The first node has the highest bit, so of two sets of equal size, the one that kubelet tries
 * first has the greater mask.
 */
#define POSITION_BIT(position) (UINT64_C(1) << (CW_MAX_NODES - 1 - (position)))

struct split {
	bool exists;
	uint8_t donor_count;
	int gain; /* by how much the sum of squares falls */
	uint64_t members;
	uint64_t donors;
};

/* The best splits for one count of members and of units. */
struct cell {
	struct split in_last_round;
	struct split after_last_round;
};

struct knapsack {
	const struct cw_balance *balance;
	int members;
	int each;
	int units; /* the remainder; always fewer than `members` */
	struct cell *cells;
};

static struct cell *cell_at(const struct knapsack *knapsack, int members, int units)
{
	return &knapsack->cells[members * (knapsack->units + 1) + units];
}

/* How many units a node has beyond its equal share; negative if it cannot be a member. */
static int spare_units(const struct knapsack *knapsack, int position)
{
	int spare = knapsack->balance->free[position] - knapsack->each;

	return spare < 0 ? -1 : spare / knapsack->balance->unit;
}

/* Ties go to what kubelet tries first: earlier members, then more donors, then earlier donors. */
static bool is_better(const struct split *a, const struct split *b)
{
	if (!a->exists || !b->exists)
		return a->exists;
	if (a->gain != b->gain)
		return a->gain > b->gain;
	if (a->members != b->members)
		return a->members > b->members;
	if (a->donor_count != b->donor_count)
		return a->donor_count > b->donor_count;
	return a->donors > b->donors;
}

static void keep_better(struct split *best, const struct split *other)
{
	if (is_better(other, best))
		*best = *other;
}

/* Offers `target` the split `from`, joined by a node that gives its share and `units` more. */
static void offer(const struct knapsack *knapsack, struct split *target, struct split from,
		  int position, bool is_donor, int units)
{
	int before = knapsack->balance->free[position];
	int after = before - knapsack->each - units * knapsack->balance->unit;

	from.gain += before * before - after * after;
	from.members |= POSITION_BIT(position);
	from.donors |= is_donor ? POSITION_BIT(position) : 0;
	from.donor_count += is_donor;
	keep_better(target, &from);
}

static void extend_cell(const struct knapsack *knapsack, int members, int units, int position,
			int full_rounds)
{
	struct cell *from = cell_at(knapsack, members, units);
	struct cell *to = cell_at(knapsack, members + 1, units);
	int spare = spare_units(knapsack, position);
	int early = spare > full_rounds ? full_rounds + 1 : spare;
	int late = spare > full_rounds ? full_rounds : spare;

	keep_better(&from->after_last_round, &from->in_last_round);
	if (!from->after_last_round.exists)
		return;

	offer(knapsack, &to->in_last_round, from->in_last_round, position, false, 0);
	offer(knapsack, &to->after_last_round, from->after_last_round, position, false, 0);
	if (spare > 0 && units + early <= knapsack->units)
		offer(knapsack, &to[early].in_last_round, from->in_last_round, position, true,
		      early);
	if (spare > 0 && units + late <= knapsack->units)
		offer(knapsack, &to[late].after_last_round, from->after_last_round, position, true,
		      late);
}

static void solve(const struct knapsack *knapsack, int full_rounds, struct split *best)
{
	struct cell *goal = cell_at(knapsack, knapsack->members, knapsack->units);
	int node_count = knapsack->balance->node_count;

	for (struct cell *cell = knapsack->cells; cell <= goal; cell++)
		*cell = (struct cell){ .in_last_round.exists = cell == knapsack->cells };

	for (int position = 0; position < node_count; position++) {
		int most = position < knapsack->members ? position : knapsack->members - 1;
		int fewest = knapsack->members - (node_count - position);

		if (spare_units(knapsack, position) < 0)
			continue;
		/* Downwards, so that no split takes the same node twice. */
		for (int members = most; members >= 0 && members >= fewest; members--)
			for (int units = 0; units <= knapsack->units; units++)
				extend_cell(knapsack, members, units, position, full_rounds);
	}
	keep_better(best, &goal->in_last_round);
	keep_better(best, &goal->after_last_round);
}

/* The most rounds that dealing can take, at least 1; or 0 if too few nodes can be members. */
static int most_rounds(const struct knapsack *knapsack)
{
	int candidates = 0, rounds = 1;

	for (int position = 0; position < knapsack->balance->node_count; position++) {
		int spare = spare_units(knapsack, position);

		candidates += spare >= 0;
		while (rounds < spare && rounds < knapsack->units)
			rounds++;
	}
	return candidates < knapsack->members ? 0 : rounds;
}

static void deal(const struct knapsack *knapsack, const struct split *split,
		 struct cw_shares *shares)
{
	int node_count = knapsack->balance->node_count;

	*shares = (struct cw_shares){ .each = knapsack->each };
	for (int position = 0; position < node_count; position++)
		shares->is_member[position] = split->members & POSITION_BIT(position);

	for (int left = knapsack->units, round = 0; left > 0; round++) {
		for (int position = 0; position < node_count && left > 0; position++) {
			if (!(split->donors & POSITION_BIT(position)) ||
			    spare_units(knapsack, position) <= round)
				continue;
			shares->extra_units[position]++;
			left--;
		}
	}
}

int cw_balance_split(const struct cw_balance *balance, int members, struct cw_shares *shares)
{
	struct knapsack knapsack = {
		.balance = balance,
		.members = members,
		.each = balance->wanted / balance->unit / members * balance->unit,
		.units = balance->wanted / balance->unit % members,
	};
	CW_AUTO_FREE struct cell *cells = NULL;
	int rounds = most_rounds(&knapsack);
	struct split best = { 0 };

	if (rounds == 0)
		return -ENOSPC;
	cells = calloc((size_t)(members + 1) * (knapsack.units + 1), sizeof(*cells));
	if (!cells)
		return -ENOMEM;
	knapsack.cells = cells;

	for (int full_rounds = 0; full_rounds < rounds; full_rounds++)
		solve(&knapsack, full_rounds, &best);
	if (!best.exists)
		return -ENOSPC;
	deal(&knapsack, &best, shares);
	return 0;
}
