#include "allocate/assignments.h"

#include <string.h>

const struct cw_assignment *cw_assignment_named(const struct cw_allocator *allocator,
						const struct cw_identity *identity)
{
	if (!allocator->is_following)
		return cw_ledger_find(allocator->ledger, identity->pod_uid, identity->name);
	for (size_t i = 0; i < allocator->kubelet.count; i++) {
		const struct cw_assignment *each = &allocator->kubelet.assignments[i];

		if (strcmp(each->pod_uid, identity->pod_uid) == 0 &&
		    strcmp(each->container, identity->name) == 0)
			return each;
	}
	return NULL;
}

const struct cw_assignment *cw_assignment_of(const struct cw_allocator *allocator,
					     const struct cw_container_info *info)
{
	return cw_container_may_own(info) ? cw_assignment_named(allocator, &info->identity) : NULL;
}
