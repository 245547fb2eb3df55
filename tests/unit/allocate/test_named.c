/* Owners that name their CPUs. */
#include "support/dialogue.h"

static const struct dialogue dialogues[] = {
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
