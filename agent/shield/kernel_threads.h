/* Kernel threads have no cpuset that can be narrowed, but many have an affinity that can. */
#pragma once

#include "shield/pass.h"

int cw_shield_kernel_threads(struct cw_shield_pass *pass, struct cw_error *error);
/* Restores all that can be restored now. For when no later pass will follow. */
int cw_shield_release_kernel_threads(struct cw_shield_pass *pass, struct cw_error *error);
