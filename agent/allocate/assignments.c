#include "allocate/assignments.h"

#include <string.h>

const struct cw_assignment *cw_assignment_among(const struct cw_assignment *list, size_t count,
						const struct cw_identity *identity)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(list[i].pod_uid, identity->pod_uid) == 0 &&
		    strcmp(list[i].container, identity->name) == 0)
			return &list[i];
	return NULL;
}

const struct cw_assignment *cw_assignment_named(const struct cw_allocator *allocator,
						const struct cw_identity *identity)
{
	const struct cw_kubelet_decisions *kubelet = &allocator->kubelet;

	return cw_allocator_follows(allocator)
		       ? cw_assignment_among(kubelet->assignments, kubelet->count, identity)
		       : cw_ledger_find(allocator->ledger, identity->pod_uid, identity->name);
}

const struct cw_assignment *cw_assignment_of(const struct cw_allocator *allocator,
					     const struct cw_container_info *info)
{
	return cw_container_may_own(info) ? cw_assignment_named(allocator, &info->identity) : NULL;
}
