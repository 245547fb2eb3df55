/* Chooses whose flags `check` tries: its own, or those of the agent that is running. */
#pragma once

#include "report/finding.h"
#include "settings/node_settings.h"

/*
 * Replaces `settings` with the running agent's, unless they were given flags of their own. Adds a
 * finding that says so, or that warns of flags that the checks will not see.
 */
void cw_check_take_agents_flags(struct cw_node_settings *settings, struct cw_usage usage,
				struct cw_findings *findings);
