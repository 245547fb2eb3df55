/* A batch happens whole, or leaves all as it was, whichever of its steps fails. */
#include "support/dialogue.h"

#define TWO_RUNNING "synced", "batch hold a=2 running; hold b=2 running"
#define SWAP "hold a=2 cpuset=4-5 running; hold b=2 cpuset=2-3 running"
#define UNCHANGED "ledger -> a=2-3, b=4-5", "counts -> 2 asked, 0 refused"

static const struct dialogue dialogues[] = {
	{ "several are admitted with one change to the kernel",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", ("batch admit a=2; admit b=2 -> check, record, kernel, pool 0-1,6-7, "
		       "claims 2-5, complete, saves") } },
	{ "the refusal of one admits none, and reaches neither the record nor the kernel",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "batch admit a=2; admit b=6 -> refuses b, refusal b", "ledger -> " } },
	{ "a trial changes, counts and reports nothing",
	  ONE_NODE,
	  "reserve=2",
	  { TWO_RUNNING, "batch trial admit c=2; release a -> check",
	    "batch trial admit c=4 -> refuses c", UNCHANGED } },
	{ "two trade their CPUs, and each has an event",
	  ONE_NODE,
	  "reserve=2",
	  { TWO_RUNNING, "news -> placement a >2-3, placement b >4-5",
	    ("batch " SWAP " -> check, record, kernel, a=4-5, b=2-3, claims 2-5, complete, saves"),
	    ("news -> change a 2-3>4-5: its request was changed, "
	     "change b 4-5>2-3: its request was changed") } },
	{ "a failed check",
	  ONE_NODE,
	  "reserve=2",
	  { TWO_RUNNING, ("batch failing=check " SWAP " -> check, fails"), UNCHANGED } },
	{ "a failed record",
	  ONE_NODE,
	  "reserve=2",
	  { TWO_RUNNING, ("batch failing=record " SWAP " -> check, record, unrecord, fails"),
	    UNCHANGED } },
	{ "a cgroup that cannot be tracked",
	  ONE_NODE,
	  "reserve=2",
	  { TWO_RUNNING, ("batch failing=track " SWAP " -> check, record, track, unrecord, fails"),
	    UNCHANGED } },
	{ "a refusal by the kernel, which is no news",
	  ONE_NODE,
	  "reserve=2",
	  { TWO_RUNNING, "news",
	    ("batch failing=kernel " SWAP " -> check, record, kernel, a=4-5, b=2-3, claims 2-5, "
	     "kernel, a=2-3, b=4-5, unrecord, fails"),
	    UNCHANGED, "news -> none" } },
	{ "what a failed batch would have freed goes to nobody who waits",
	  ONE_NODE,
	  "reserve=2",
	  { TWO_RUNNING, "arrive c=4",
	    ("batch failing=complete release a -> check, record, kernel, a=any, pool 0-3,6-7, "
	     "complete, kernel, a=2-3, pool 0-1,6-7, unrecord, fails, saves"),
	    "retry -> nothing", "ledger -> a=2-3, b=4-5" } },
	{ "what a batch has freed is offered afterwards",
	  ONE_NODE,
	  "reserve=2",
	  { TWO_RUNNING, "arrive c=4", "news",
	    "batch release a -> check, record, kernel, a=any, pool 0-3,6-7, complete, saves, frees",
	    "news -> release a 2-3>", "stop a",
	    "retry -> c=2-3,6-7, pool 0-1, claims 2-3,6-7, saves" } },
	{ "one that its manager has to put back leaves its CPUs in the batch itself",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "batch hold a=2 running told",
	    ("batch release a; hold b=2 running -> check, record, kernel, a=shared, b=2-3, "
	     "claims 2-3, complete, saves") } },
	{ "a restarted container whose start fails leaves its pod what that had",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "admit a=2",
	    ("batch failing=complete admit a=4 running -> check, record, kernel, a=2-5, "
	     "pool 0-1,6-7, claims 2-5, complete, kernel, pool 0-1,4-7, unrecord, fails, "
	     "refusal a, saves"),
	    "ledger -> a=2-3", "show a -> " } },
	{ "a resize that fails keeps its amount",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "arrive a=2",
	    "batch failing=record resize a=4 running -> check, record, unrecord, fails, refusal a",
	    "show a -> exclusive 2000m, lifts quota, was as found" } },
	{ "one that resumes keeps what is left of its CPUs",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "admit a=2", "online 0-2,4-7", "batch resume a=2; resume b=2",
	    "ledger -> a=2, b=4-5" } },
};

int main(void)
{
	return dialogue_run_all(dialogues, CW_ARRAY_SIZE(dialogues));
}
