/* Containers that their runtime places, or runs elsewhere. */
#include "support/dialogue.h"

static const struct dialogue dialogues[] = {
	{ "a follower leaves a sandbox on its containers' CPUs",
	  ONE_NODE,
	  "reserve=2",
	  { "follow 0-5 a=6-7", "synced",
	    "arrive a/pause pause sandboxed -> shares nothing, a/pause=any, unmanaged a",
	    "show a/pause -> unmanaged 0m, unwatched", "follow 0-3 a=6-7 b=4-5 -> pool 0-3" } },
	{ "where the agent allocates, a sandbox shares and its containers get nothing",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "arrive a/pause pause sandboxed -> shares 0-7, a/pause=shared, refusal a",
	    "start a/pause pause sandboxed -> shares 0-7, a/pause=shared",
	    "arrive burstable/pause pause sandboxed -> shares 0-7, burstable/pause=shared",
	    "show burstable/pause -> shared 0m, was as found, unwatched, may ask for reserved",
	    "admit a=2 sandboxed -> shares nothing", "counts -> 0 asked, 0 refused" } },
	{ "a cpuset of the runtime's choice stays, and is said to once",
	  ONE_NODE,
	  "reserve=2",
	  { "arrive a=2 foreign on=2-3", "synced -> pool 0-7, unmanaged a, saves",
	    "start a=2 foreign -> shares nothing, a=any", "retry -> nothing" } },
	{ "one that NRI admitted keeps its CPUs",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "admit a=2", "start a=2 foreign -> shares nothing, a=any, unmanaged a",
	    "admit b=2 -> owns 4-5, pool 0-1,6-7, claims 4-5, saves" } },
	{ "either sign of a platform pod is enough for a follower",
	  ONE_NODE,
	  "reserve=2",
	  { "follow 0-7", "synced",
	    "arrive burstable1 platform -> shares nothing, burstable1=any, unmanaged burstable1",
	    "arrive burstable2 given=0-1 -> shares nothing, burstable2=any, unmanaged burstable2",
	    "arrive burstable3 given=0-7 -> shares 0-7, burstable3=shared" } },
	{ "where the agent allocates, it takes both",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "arrive burstable1 platform given=0-7 -> shares 0-7, burstable1=shared",
	    "arrive burstable2 given=0-1 -> shares 0-7, burstable2=shared",
	    "admit burstable3 platform given=0-1 -> shares nothing",
	    "arrive a/pause pause given=0 -> shares nothing, a/pause=any, unmanaged a" } },
	{ "conmon shares, and its children may go",
	  ONE_NODE,
	  "reserve=2",
	  { "follow 2-5 a=6-7", "synced",
	    "arrive a/conmon monitor -> shares 0-5, a/conmon=shared+reserved",
	    "show a/conmon -> shared 0m, restores quota, was as found, unwatched, may ask for "
	    "reserved" } },
};

int main(void)
{
	return dialogue_run_all(dialogues, CW_ARRAY_SIZE(dialogues));
}
