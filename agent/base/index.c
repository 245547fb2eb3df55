#include "base/index.h"

#include <errno.h>
#include <search.h>

static int compare(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

int cw_index_add(struct cw_index *index, uint64_t *key)
{
	uint64_t **slot = tsearch(key, &index->root, compare);

	if (!slot)
		return -ENOMEM;
	return *slot == key ? 0 : -EEXIST;
}

void cw_index_remove(struct cw_index *index, const uint64_t *key)
{
	if (cw_index_lookup(index, *key) == key)
		(void)tdelete(key, &index->root, compare);
}

uint64_t *cw_index_lookup(const struct cw_index *index, uint64_t key)
{
	uint64_t **slot = tfind(&key, &index->root, compare);

	return slot ? *slot : NULL;
}
