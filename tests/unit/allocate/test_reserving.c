/* Settings that change under running containers. */
#include "support/dialogue.h"

static const struct dialogue dialogues[] = {
	{ "an owner keeps a CPU that is reserved later, until it ends",
	  ONE_NODE,
	  "reserved=0-1 strict-cpu-reservation",
	  { "synced", "arrive a=2", "reserve 0,2 -> pool 1,4-7",
	    "show reserved -> '0', waiting '2'", "stop a", "ended a -> pool 1,3-7, saves",
	    "show reserved -> '0,2', waiting ''" } },
	{ "it keeps them through its own restart",
	  ONE_NODE,
	  "reserved=0-1",
	  { "synced", "arrive a=2", "reserve 0,2", "stop a", "admit a=2 -> owns 2-3" } },
	{ "a resize that is taken back returns to them",
	  ONE_NODE,
	  "reserved=0-1",
	  { "synced", "arrive a=2", "reserve 0-2",
	    "batch failing=complete resize a=4 running -> check, record, kernel, a=2-5, pool "
	    "0-1,6-7, claims 2-5, complete, kernel, a=2-3, pool 0-1,4-7, unrecord, fails, refusal "
	    "a, saves" } },
	{ "while every reserved CPU has an owner, another stands in and is not given out",
	  ONE_NODE,
	  "reserved=0-1 strict-cpu-reservation",
	  { "synced", "arrive a=2", "reserve 2-3", "show reserved -> '0', waiting '2-3'",
	    "admit b=6 -> UnexpectedAdmissionError, waits on 1,4-7, refusal b" } },
	{ "CPUs that are no longer reserved go to one that waits",
	  ONE_NODE,
	  "reserved=0-3",
	  { "synced", "arrive a=6", "reserve 0-1 -> a=2-7, pool 0-1, claims 2-7, saves" } },
	{ "a reservation of offline CPUs changes nothing",
	  ONE_NODE,
	  "reserved=0-1",
	  { "synced", "online 0-5", "reserve 6-7 -> fails", "online 0-7",
	    "show reserved -> '0-1', waiting ''" } },
	{ "a follower leaves kubelet's owners their CPUs too",
	  ONE_NODE,
	  "reserved=0-1",
	  { "follow 0-1,4-7 a=2-3", "synced", "reserve 0,2",
	    "show reserved -> '0', waiting '2'" } },
};

int main(void)
{
	return dialogue_run_all(dialogues, CW_ARRAY_SIZE(dialogues));
}
