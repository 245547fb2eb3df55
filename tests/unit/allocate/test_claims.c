/* Containers whose ResourceClaims say how many CPUs they get, and on which NUMA nodes. */
#include "support/dialogue.h"

static const struct dialogue dialogues[] = {
	{ "a claim is met on its node, whatever the QoS and the topology policy",
	  TWO_NODES,
	  "reserve=2 topology=single-numa-node",
	  { "synced", "admit besteffort claim=1:2 -> owns 8-9, pool 0-7,10-15, claims 8-9, saves",
	    "admit a=2 claim=0:2 claim=1:4 -> owns 2-3,10-13, pool 0-1,4-7,14-15, claims "
	    "2-3,10-13, saves" } },
	{ "a Guaranteed container with a claim is not allocated for its request too",
	  TWO_NODES,
	  "reserve=2",
	  { "synced", "admit a claim=1:2", "admit a=4 claim=1:2 -> owns 8-9",
	    "start a=4 claim=1:2 -> owns 8-9, a=8-9, claims 8-9",
	    "resize a=6 claim=1:2 -> owns 8-9" } },
	{ "it never spills to another node, and a refusal leaves nothing",
	  TWO_NODES,
	  "reserve=2",
	  { "synced",
	    "admit a claim=0:7 claim=1:1 -> UnexpectedAdmissionError, waits on 0-15, refusal a" } },
	{ "it gets whole cores or nothing under full-pcpus-only",
	  TWO_NODES,
	  "reserve=2 full-pcpus-only",
	  { "synced",
	    "admit a claim=0:1 claim=1:1 -> SMTAlignmentError, waits on 0-15, refusal a" } },
	{ "a CPU that goes offline is replaced only from its node",
	  TWO_NODES,
	  "reserve=2",
	  { "synced", "arrive a claim=1:2",
	    "online 0-8,10-15 -> a=8,10, pool 0-7,11-15, claims 10, saves",
	    "online 0-8 -> a=8, pool 0-7, short a on 8, saves" } },
	{ "a Burstable owner gets its quota back when it has to share",
	  TWO_NODES,
	  "reserve=2",
	  { "synced", "arrive burstable claim=1:1", "online 0-7",
	    "show burstable -> unplaced 0m, restores quota, was as found" } },
	{ "an init container's claim is not met from the app's CPUs on another node",
	  TWO_NODES,
	  "reserve=2",
	  { "synced", "admit a/main claim=0:2",
	    "admit a/init claim=1:2 -> owns 8-9, pool 0-1,4-7,10-15, claims 8-9, saves" } },
	{ "one that has lost its checkpoint stays where it is",
	  TWO_NODES,
	  "reserve=2",
	  { "arrive burstable claim=1:2 on=12-13",
	    "synced -> burstable=12-13, pool 0-11,14-15, adopts burstable, saves" } },
};

int main(void)
{
	return dialogue_run_all(dialogues, CW_ARRAY_SIZE(dialogues));
}
