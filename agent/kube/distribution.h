/*
 * Rebuilds kubelet's command line from its distribution's files, for a kubelet that is down or is
 * embedded in another process.
 */
#pragma once

#include <stddef.h>

struct cw_distribution {
	char *words; /* as argz_add(3) keeps them; none if no distribution is found */
	size_t size;
	/* Where kubelet may have further flags that we cannot read, or NULL. */
	const char *unseen_flags;
};

/* `root` is put in front of each path. Fails only for want of memory. */
int cw_distribution_find(const char *root, struct cw_distribution *found);
void cw_distribution_clear(struct cw_distribution *found);
