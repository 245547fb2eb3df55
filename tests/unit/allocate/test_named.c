/* Owners that name their CPUs, or take back those of an earlier boot. */
#include "support/dialogue.h"

static const struct dialogue dialogues[] = {
	{ "what is reclaimed before the sync is kept from those that are found running",
	  ONE_NODE,
	  "reserve=2",
	  { "found a", "reclaim a=2 cpuset=2-3 -> owns 2-3", "arrive b=2 on=2-3",
	    "synced -> b=4-5, pool 0-1,6-7, claims 4-5, saves" } },
	{ "reclaiming moves no owner, and its refusal is no incident",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "arrive a=2", "reclaim a=2 cpuset=6-7 -> owns 2-3",
	    "reclaim b=2 cpuset=3-4 -> UnexpectedAdmissionError, waits on 0-1,4-7",
	    "counts -> 1 asked, 0 refused" } },
	{ "one that is stopped reclaims the CPUs that come back online",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "admit a=2 cpuset=6-7", "online 0-6", "online 0-7",
	    "reclaim a=2 cpuset=6-7 -> owns 6-7, pool 0-5, claims 7, saves" } },
	{ "one that is short does not give up a CPU for those that it once had",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "admit a=2 cpuset=6-7", "online 0-6", "reclaim a=2 cpuset=2-3 -> owns 6" } },
	{ "a named CPU that goes offline is not replaced, and is waited for",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "arrive a=2 cpuset=6-7", "online 0-6 -> a=6, pool 0-5, short a on 6, saves",
	    "online 0-7 -> a=6-7, pool 0-5, claims 7, saves" } },
	{ "other names for as many CPUs are a new request",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "admit a=2 cpuset=2-3",
	    "admit a=2 cpuset=3-4 -> owns 3-4, pool 0-2,5-7, claims 3-4, saves" } },
	{ "a cpuset of the right size is not adopted in place of a named one",
	  ONE_NODE,
	  "reserve=2",
	  { "arrive a=2 cpuset=6-7 on=2-3", "synced -> a=6-7, pool 0-5, claims 6-7, saves" } },
	{ "CPUs that are withheld as they are freed go to no one who waits, until a retry",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "admit a=6", "arrive b=2", "ended a withholding -> pool 0-7, saves",
	    "admit a=4 cpuset=2-5", "retry -> b=6-7, pool 0-1, claims 6-7, saves" } },
	{ "isolated CPUs that a resize frees go to one that waits",
	  ONE_NODE,
	  "reserve=2 isolated=4-7",
	  { "synced", "arrive a=2", "resize a=4", "arrive b=2 -> waits on 0-3, b=shared, refusal b",
	    "resize a=2 -> owns 4-5, a=4-5, b=6-7, claims 4-7, saves" } },
};

int main(void)
{
	return dialogue_run_all(dialogues, CW_ARRAY_SIZE(dialogues));
}
