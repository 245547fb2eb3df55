/* `top` on a whole screen. */
#pragma once

#include "cli/top/feed.h"

/* Runs until the user quits. A fatal signal takes effect once the terminal is restored. */
int cw_top_run_live(struct cw_top_feed *feed, struct cw_top_view *view, struct cw_error *error);
