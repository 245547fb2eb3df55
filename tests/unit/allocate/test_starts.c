/* Whether an owner had its CPUs before its program began. */
#include "support/dialogue.h"

static const struct dialogue dialogues[] = {
	{ "NRI and run place it first",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "admit a=2", "start a=2", "began a -> on time", "batch admit b=2 running",
	    "began b -> on time" } },
	{ "one that is pinned while it runs is late",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "batch hold a=2 running busy", "began a -> late" } },
	{ "one that is found as it starts has raced",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "arrive a=2 busy raced", "began a -> raced", "arrive b=2 busy",
	    "began b -> late" } },
	{ "one that has waited for its CPUs is late",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "admit a=6", "arrive b=2", "ended a", "began b -> late" } },
	{ "one that is moved is late",
	  ONE_NODE,
	  "reserve=2",
	  { "synced", "batch hold a=2 running", "began a -> on time",
	    "batch hold a=2 cpuset=6-7 running", "began a -> late" } },
	{ "one that was there before the agent is late only if it has to move",
	  ONE_NODE,
	  "reserve=2",
	  { "arrive a=2 on=4-5", "arrive b=2 on=0-7", "arrive c=2", "synced", "began c -> late",
	    "began a -> unknown", "began b -> late" } },
};

int main(void)
{
	return dialogue_run_all(dialogues, CW_ARRAY_SIZE(dialogues));
}
