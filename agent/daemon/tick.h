/* What the main thread looks at each second, since nothing announces it. */
#pragma once

#include "daemon/state.h"

/* Returns 0 or -ENOMEM. */
int cw_daemon_start_ticks(struct cw_daemon *daemon);
