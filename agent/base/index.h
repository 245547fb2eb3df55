/* Finds objects by a 64-bit key that they embed. { 0 } is an empty index. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#define cw_container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* As TAILQ_FOREACH, but the body may remove `item`. */
#define cw_tailq_foreach_safe(item, head, link)                                                    \
	for (__typeof__(TAILQ_FIRST(head))(item) = TAILQ_FIRST(head), next_##item;                 \
	     (item) && (next_##item = TAILQ_NEXT(item, link), 1); (item) = next_##item)

struct cw_index {
	void *root;
};

/* The key must not change while it is in the index. Returns 0, -EEXIST or -ENOMEM. */
int cw_index_add(struct cw_index *index, uint64_t *key);
void cw_index_remove(struct cw_index *index, const uint64_t *key);
uint64_t *cw_index_lookup(const struct cw_index *index, uint64_t key);

/* The object of `type` whose `member` was added with that value, or NULL. */
#define cw_index_find(index, key, type, member)                                                    \
	({                                                                                         \
		uint64_t *embedded = cw_index_lookup(index, key);                                  \
		embedded ? cw_container_of(embedded, type, member) : NULL;                         \
	})
