/* The host shield. */
#pragma once

#include "shield/pass.h"

int cw_shield_host(struct cw_shield_pass *pass, struct cw_error *error);
