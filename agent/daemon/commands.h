/* Carries out the commands that come over the control socket. */
#pragma once

#include "daemon/control.h"

/* Its context is the daemon. */
cw_control_handler cw_daemon_handle_command;
