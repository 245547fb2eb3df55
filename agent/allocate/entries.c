#include "allocate/entries.h"

struct cw_allocator_entry *cw_entry_find(const struct cw_allocator *allocator, uint64_t id)
{
	return cw_index_find(&allocator->entries_by_id, id, struct cw_allocator_entry,
			     allocation.target.cgroup_id);
}

static int make_room(struct cw_allocator *allocator)
{
	size_t room = 2 * allocator->entry_count + 16;
	const struct cw_target **larger;

	if (allocator->entry_count < allocator->changed_room)
		return 0;
	larger = reallocarray(allocator->changed, room, sizeof(void *));
	if (!larger)
		return -ENOMEM;
	allocator->changed = larger;
	allocator->changed_room = room;
	return 0;
}

struct cw_allocator_entry *cw_entry_add(struct cw_allocator *allocator, uint64_t id)
{
	CW_AUTO_FREE struct cw_allocator_entry *entry = calloc(1, sizeof(*entry));

	if (!entry || make_room(allocator) < 0)
		return NULL;
	entry->allocation.target.cgroup_id = id;
	if (cw_index_add(&allocator->entries_by_id, &entry->allocation.target.cgroup_id) < 0)
		return NULL;
	TAILQ_INSERT_TAIL(&allocator->entries, entry, link);
	allocator->entry_count++;
	return CW_TAKE_PTR(entry);
}

void cw_entry_remove(struct cw_allocator *allocator, struct cw_allocator_entry *entry)
{
	if (!entry)
		return;
	allocator->transaction.owners_changed |= cw_target_is_owner(&entry->allocation.target);
	cw_index_remove(&allocator->entries_by_id, &entry->allocation.target.cgroup_id);
	TAILQ_REMOVE(&allocator->entries, entry, link);
	allocator->entry_count--;
	free(entry->refusal);
	free(entry);
}
