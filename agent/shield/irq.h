/* Interrupts by name. */
#pragma once

#include "shield/pass.h"

#define CW_IRQ_DIR "/proc/irq"

/* A name such as "interrupt 1 (i8042)". A path that is not an interrupt's is returned as it is. */
json_t *cw_irq_name_setting(const struct cw_shield_site *site, const char *path);

/*
 * Leaves an exempt interrupt where it is, but only if its affinity lies within the owners' CPUs. An
 * interrupt that is merely allowed there is moved like any other.
 */
void cw_irq_spare_if_exempt(const struct cw_shield_pass *pass, long number,
			    struct cw_shield_setting *setting);
