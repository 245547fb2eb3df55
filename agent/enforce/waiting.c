/*
 * Gives CPUs to the containers that run without theirs: those found at start, those that did not
 * fit, and those whose CPUs went offline.
 */
#include <string.h>

#include "base/log.h"
#include "enforce/internal.h"

static int compare_age(const void *left, const void *right)
{
	const struct cw_container *a = *(void *const *)left, *b = *(void *const *)right;

	if (a->info.created != b->info.created)
		return a->info.created < b->info.created ? -1 : 1;
	return a->id < b->id ? -1 : 1;
}

/* Calls `action` for each running container that still lacks its CPUs, oldest first. */
static void for_each_waiting(struct cw_enforcer *enforcer, void (*action)(struct cw_container *))
{
	CW_AUTO_FREE void **waiting = calloc(enforcer->container_count + 1, sizeof(void *));
	struct cw_container *container;
	size_t count = 0;

	if (!waiting)
		return;
	TAILQ_FOREACH(container, &enforcer->containers, link)
		if (!container->exclusive && cw_is_waiting(enforcer, &container->info))
			waiting[count++] = container;
	qsort(waiting, count, sizeof(void *), compare_age);
	for (size_t i = 0; i < count; i++)
		action(waiting[i]);
}

/* A cpuset of the right size was given by kubelet, or by an agent whose checkpoint is lost. */
static void adopt_in_place(struct cw_container *container)
{
	const struct cw_container_info *info = &container->info;
	struct cw_assignment assignment = { .kind = info->kind };

	if (cw_cgroup_read_cpus_at(container->dir_fd, "cpuset.cpus", &assignment.cpus) < 0 ||
	    cw_cpuset_count(&assignment.cpus) != cw_demand(info))
		return;
	assignment.promised = assignment.cpus;
	(void)cw_text_copy(assignment.pod_uid, CW_NAME_SIZE, info->identity.pod_uid);
	(void)cw_text_copy(assignment.container, CW_NAME_SIZE, info->identity.name);
	if (cw_ledger_restore(container->enforcer->config.ledger, &assignment,
			      &(struct cw_error){ "" }) == 0)
		cw_log_info("%s keeps CPUs %s, where it was found running",
			    CW_FULL_NAME(&info->identity), CW_CPULIST(&assignment.cpus));
}

static void adopt_anywhere(struct cw_container *container)
{
	(void)cw_allocate(container->enforcer, &container->info, NULL, &(struct cw_refusal){ 0 });
}

/* Its refusal has been reported once already. */
static void try_again(struct cw_container *container)
{
	if (!container->info.has_peers)
		(void)cw_try_admit(container->enforcer, &container->info, NULL,
				   &(struct cw_refusal){ 0 });
}

/* For containers whose CPUs have gone offline. */
static void replace_lost_cpus(struct cw_enforcer *enforcer)
{
	struct cw_container *container;

	TAILQ_FOREACH(container, &enforcer->containers, link) {
		const struct cw_container_info *info = &container->info;
		const struct cw_assignment *assignment = cw_assignment_of(enforcer, info);

		if (assignment && !enforcer->followed &&
		    cw_cpuset_count(&assignment->cpus) < cw_demand(info))
			(void)cw_resize_in_ledger(enforcer, info, &(struct cw_refusal){ 0 });
	}
}

void cw_hand_on_freed_cpus(struct cw_enforcer *enforcer)
{
	if (!enforcer->synced)
		return;
	replace_lost_cpus(enforcer);
	for_each_waiting(enforcer, try_again);
	cw_place_all(enforcer);
}

int cw_list_unclaimed(struct cw_enforcer *enforcer)
{
	size_t count;
	const struct cw_assignment *restored =
		cw_ledger_assignments(enforcer->config.ledger, &count);

	enforcer->unclaimed = calloc(count + 1, sizeof(*enforcer->unclaimed));
	if (!enforcer->unclaimed)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		(void)cw_text_copy(enforcer->unclaimed[i], CW_NAME_SIZE, restored[i].pod_uid);
	enforcer->unclaimed_count = count;
	return 0;
}

void cw_claim_pod(struct cw_enforcer *enforcer, const char *pod_uid)
{
	for (size_t i = 0; i < enforcer->unclaimed_count; i++)
		if (strcmp(enforcer->unclaimed[i], pod_uid) == 0)
			enforcer->unclaimed[i][0] = '\0';
}

void cw_finish_sync(struct cw_enforcer *enforcer)
{
	for (size_t i = 0; i < enforcer->unclaimed_count; i++)
		(void)cw_ledger_release_pod(enforcer->config.ledger, enforcer->unclaimed[i]);
	enforcer->unclaimed_count = 0;
	for_each_waiting(enforcer, adopt_in_place);
	replace_lost_cpus(enforcer);
	for_each_waiting(enforcer, adopt_anywhere);
	enforcer->synced = true;
	cw_place_all(enforcer);
	cw_request_scan(enforcer);
}
