#include "allocate/steering.h"

#include "allocate/assignments.h"
#include "allocate/bindings.h"
#include "allocate/choices.h"

/* `within` may be NULL. */
static int steer_within(const struct cw_allocator *allocator, const struct cw_container_info *info,
			const struct cw_cpuset *within, struct cw_pod_spec *pod,
			struct cw_steering *steering, struct cw_refusal *refusal)
{
	int r = 0;

	*steering = (struct cw_steering){ .within = within ? *within : allocator->online };
	pod->steering = NULL;
	if (info->runs_on_host && !info->ignores_choices)
		r = cw_choices_steer(allocator, info, pod, steering, refusal);
	if (within && !pod->steering) {
		*steering = (struct cw_steering){ .within = *within };
		pod->steering = steering;
	}
	return r;
}

int cw_steer(const struct cw_allocator *allocator, const struct cw_container_info *info,
	     struct cw_pod_spec *pod, struct cw_steering *steering, struct cw_refusal *refusal)
{
	struct cw_assignment outcome;
	struct cw_cpuset best;
	struct cw_error why;
	struct cw_room room;
	int r;

	if (cw_assignment_of(allocator, info) || !cw_room_measure(allocator, info, &room))
		return steer_within(allocator, info, NULL, pod, steering, refusal);
	best = cw_room_best_cpus(&room);
	r = steer_within(allocator, info, &best, pod, steering, &(struct cw_refusal){ 0 })
		    ?: cw_ledger_preview(allocator->ledger, pod, &outcome);
	/* No single node will do, but its CPUs may span several that have room together. */
	if (r < 0) {
		r = steer_within(allocator, info, NULL, pod, steering, refusal);
		/* If the request does not fit at all, the ledger will refuse it and say why. */
		if (r < 0 || cw_ledger_preview(allocator->ledger, pod, &outcome) < 0)
			return r;
	}
	if (cw_room_check(&room, &outcome.cpus, &why) == 0)
		return 0;
	refusal->reason = info->runs_on_host ? CW_REFUSAL_ON_HOST : CW_REFUSAL_UNEXPECTED_ADMISSION;
	return cw_fail(&refusal->error, -ENOSPC,
		       "no NUMA node that it can have has room for its memory: %s; ask for less, "
		       "or set mems to none",
		       why.message);
}
