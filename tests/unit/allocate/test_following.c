/* Kubelet's decisions in the ledger's place. */
#include "support/dialogue.h"

static const struct dialogue dialogues[] = {
	{ "targets follow kubelet",
	  ONE_NODE,
	  "reserve=2",
	  { "follow 0-5 a=6-7 -> nothing", "arrive a=2 on=2-3", "arrive b=2 on=4-5",
	    "synced -> a=6-7, b=shared, pool 0-5, saves",
	    "follow 0-1,4-5 a=6-7 b=2-3 a/side=4 -> b=2-3, pool 0-1,4-5",
	    "follow 0-1,4-7 b=2-3 -> a=shared, pool 0-1,4-7",
	    "follow 0-1,4-7 b=2-3 -> looks again" } },
	{ "nothing is given, resized or refused",
	  ONE_NODE,
	  "reserve=2",
	  { "follow 0-5 a=6-7", "synced", "admit b=7 -> shares 0-5",
	    "arrive b=2 -> shares 0-5, b=shared", "start a=3 -> owns 6-7, a=6-7, claims 6-7",
	    "resize a=4 -> owns 6-7", "retry -> nothing",
	    "online 0-6 -> a=6, pool 0-5, short a on 6, saves", "undo -> cannot",
	    "counts -> 0 asked, 0 refused" } },
	{ "what has no name is left alone",
	  ONE_NODE,
	  "reserve=2",
	  { "follow 0-5 a=6-7", "synced", "arrive b unidentified -> shares 0-5, b=any",
	    "show b -> unidentified 0m" } },
	{ "only a pause container has a cpuset to put back",
	  ONE_NODE,
	  "reserve=2",
	  { "follow 0-5 a=6-7", "synced", "arrive a=2 new",
	    "show a -> exclusive 2000m, lifts quota", "arrive a/pause pause",
	    "show a/pause -> shared 0m, restores quota, was as found, may ask for reserved" } },
};

int main(void)
{
	return dialogue_run_all(dialogues, CW_ARRAY_SIZE(dialogues));
}
