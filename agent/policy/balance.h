/* The arithmetic of distribute-cpus-across-numa: which nodes give how many CPUs. */
#pragma once

#include "policy/topology.h"

struct cw_balance {
	int node_count;
	int free[CW_MAX_NODES]; /* in order of preference */
	int unit;               /* CPUs are given in multiples of this */
	int wanted;             /* a multiple of `unit` */
};

struct cw_shares {
	int each;                      /* what every member gives */
	bool is_member[CW_MAX_NODES];  /* by position in `free` */
	int extra_units[CW_MAX_NODES]; /* the remainder */
};

/*
 * Splits the request over exactly `members` nodes, so as to leave all nodes' free counts as even as
 * can be. Returns 0, -ENOSPC if no such nodes have enough, or -ENOMEM.
 */
int cw_balance_split(const struct cw_balance *balance, int members, struct cw_shares *shares);
