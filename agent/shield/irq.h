/* Interrupts by name. */
#pragma once

#include "shield/pass.h"

#define CW_IRQ_DIR "/proc/irq"

/* Such as "interrupt 1 (i8042)". A path that is no interrupt's stays as it is. */
json_t *cw_irq_name_setting(const struct cw_shield_site *site, const char *path);

/*
 * Only while it is pinned to owners' CPUs: one that merely may run there is moved like any other.
 */
void cw_irq_spare_if_exempt(const struct cw_shield_pass *pass, long number,
			    struct cw_shield_setting *setting);
