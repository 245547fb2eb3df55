/* The files in /proc and /sys that are set for exclusive CPUs. See docs/dev/architecture.md. */
#pragma once

#include "shield/pass.h"

/* Applies the rows whose `record` is the name of the pass's record. */
int cw_shield_table_apply(struct cw_shield_pass *pass, struct cw_error *error);
