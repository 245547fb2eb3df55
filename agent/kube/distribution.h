/* Kubelet's command line by its distribution's files, for one that is down or is no process. */
#pragma once

#include <stddef.h>

struct cw_distribution {
	char *words; /* as argz_add(3) keeps them; none if no distribution is found */
	size_t size;
	const char *unseen_flags; /* where there may be more, or NULL */
};

/* `root` is put in front of each path. Fails only for want of memory. */
int cw_distribution_find(const char *root, struct cw_distribution *found);
void cw_distribution_clear(struct cw_distribution *found);
