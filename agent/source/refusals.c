#include "source/refusals.h"

#include <string.h>

#include "base/clock.h"

/* Kubelet asks again after about 15 s. */
#define LIFETIME_NS (120 * CW_SECOND)

static void drop_where(struct cw_refusals *refusals, const char *pod_uid, const char *name,
		       uint64_t now_ns)
{
	for (struct cw_refused *each = LIST_FIRST(refusals), *next; each; each = next) {
		bool is_named = pod_uid && strcmp(each->identity.pod_uid, pod_uid) == 0 &&
				(!name || strcmp(each->identity.name, name) == 0);

		next = LIST_NEXT(each, link);
		if (!is_named && now_ns < each->ends_ns)
			continue;
		LIST_REMOVE(each, link);
		free(each);
	}
}

void cw_refusals_note(struct cw_refusals *refusals, const struct cw_identity *identity,
		      bool is_resize, const char *reason, uint64_t now_ns)
{
	struct cw_refused *added = malloc(sizeof(*added));

	drop_where(refusals, identity->pod_uid, identity->name, now_ns);
	if (!added)
		return;
	*added = (struct cw_refused){ .identity = *identity,
				      .is_resize = is_resize,
				      .ends_ns = now_ns + LIFETIME_NS };
	cw_error_format(&added->reason, "%s: %s",
			is_resize ? "its resize is refused" : "it waits to start", reason);
	LIST_INSERT_HEAD(refusals, added, link);
}

void cw_refusals_forget(struct cw_refusals *refusals, const char *pod_uid, const char *name)
{
	drop_where(refusals, pod_uid, name, 0);
}

void cw_refusals_expire(struct cw_refusals *refusals, uint64_t now_ns)
{
	drop_where(refusals, NULL, NULL, now_ns);
}
