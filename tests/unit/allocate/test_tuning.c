/* Partitions, and what owners ask for beside their CPUs. */
#include "support/dialogue.h"

#define OWNER "exclusive 2000m, lifts quota, was as found"
#define NOTHING "no irqs '', housekeeping '', idle ''"

static const struct dialogue dialogues[] = {
	{ "the shield makes each owner a partition, of the kind that its CPUs allow",
	  ONE_NODE,
	  "reserve=2",
	  { "machine shield isolcpus", "synced", "arrive a=2", "arrive b=2 cpuset=6-7",
	    "arrive c=500m", "show a -> " OWNER ", root", "show b -> " OWNER ", isolated",
	    "show c -> shared 500m, restores quota, was as found" } },
	{ "without the shield only one that asks is a partition",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "arrive a=2", "arrive b=2 cpu-load-balancing=disable", "show a -> " OWNER,
	    "show b -> " OWNER ", isolated" } },
	{ "what the machine cannot do is told once, and the container is placed all the same",
	  ONE_NODE,
	  "reserve=2",
	  { "machine unsafe sleepless", "synced",
	    "arrive a=2 cpu-load-balancing=disable -> owns 2-3, a=2-3, pool 0-1,4-7, claims 2-3, "
	    "tuning_refusal a, saves",
	    "start a=2 cpu-load-balancing=disable -> owns 2-3, a=2-3, claims 2-3",
	    "arrive b=2 cpu-shared cpu-c-states=disable irq-load-balancing=maybe",
	    "show b -> " OWNER ", no cpu-shared: the agent has no --m, no irq-load-balancing: its "
	    "annotation has a, no cpu-c-states: this kernel has no p",
	    "needs -> " NOTHING } },
	{ "one with mixed CPUs has them in its cpuset, and is no partition",
	  ONE_NODE,
	  "reserve=2 mixed=1,7",
	  { "machine shield", "synced",
	    "admit a=2 cpu-shared -> owns 1-3,7, pool 0-1,4-7, claims 2-3, saves",
	    "start a=2 cpu-shared cpu-load-balancing=disable",
	    ("show a -> " OWNER
	     ", mixed, may ask for reserved, no cpu-load-balancing: it takes a partition") } },
	{ "one that is found on its own and the mixed CPUs is adopted there",
	  ONE_NODE,
	  "reserve=2 mixed=7",
	  { "arrive a=2 cpu-shared on=4-5,7", "synced -> a=4-5, pool 0-3,6-7, adopts a, saves" } },
	{ "interrupts and idle states follow the owners that run",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "arrive a=3 irq-load-balancing=housekeeping",
	    "arrive b=1 idle-siblings irq-load-balancing=disable cpu-c-states=max_latency:5",
	    "arrive c=100m irq-load-balancing=disable",
	    "needs -> no irqs '2-4,6-7', housekeeping '2-3', idle '7', 6 max_latency:5", "stop a",
	    "stop b", ("needs -> " NOTHING) } },
	{ "a namespace that is not listed gets none of it",
	  ONE_NODE,
	  "reserve=2 mixed=7",
	  { "synced", "arrive a=2 unlisted cpu-shared idle-siblings irq-load-balancing=disable",
	    "needs -> " NOTHING, "start a=2 unlisted cpu-shared -> owns 2-3, a=2-3, claims 2-3" } },
	{ "CRI-O's annotations are left to it, and the shields make way",
	  ONE_NODE,
	  "reserve=2",
	  { "machine shield", "synced",
	    "arrive a=2 crio cpu-load-balancing=disable irq-load-balancing=housekeeping "
	    "cpu-c-states=disable",
	    "show a -> " OWNER, "arrive b=2 crio idle-siblings", "show b -> " OWNER ", root",
	    "needs -> no irqs '', housekeeping '2-3', idle '5,7'" } },
	{ "where kubelet allocates, all is done that takes no other CPUs",
	  ONE_NODE,
	  "reserve=2",
	  { "follow 0-1,4-7 a=2-3", "synced",
	    "arrive a=2 cpu-shared idle-siblings cpu-load-balancing=disable",
	    "show a -> exclusive 2000m, lifts quota, isolated, no cpu-shared: kubelet allocates "
	    "on, no idle-siblings: kubelet allocates on" } },
	{ "idle siblings are cleared with the CPUs, and come only with a new start",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "arrive a=2",
	    "start a=2 idle-siblings -> owns 2-3, a=2-3, claims 2-3, tuning_refusal a", "stop a",
	    "admit a=2 idle-siblings -> owns 2,4, pool 0-1,6-7, claims 2-5, saves" } },
	{ "a sibling that comes back online is held at once",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "online 0-2,4-7", "arrive a=1 cpuset=2 idle-siblings", "online 0-7",
	    "needs -> no irqs '', housekeeping '', idle '3'",
	    "arrive b=5 -> waits on 0-1,4-7, b=shared, refusal b" } },
	{ "a claim gets no idle siblings",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "arrive a=2 claim=0:2 idle-siblings",
	    "show a -> " OWNER ", no idle-siblings: the scheduler has co" } },
};

int main(void)
{
	return dialogue_run_all(dialogues, CW_ARRAY_SIZE(dialogues));
}
