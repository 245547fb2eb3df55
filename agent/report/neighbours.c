#include "report/neighbours.h"

#include <string.h>

#include "base/json.h"
#include "base/process.h"
#include "cgroup/cgroup.h"
#include "kernel/threads.h"

struct search {
	struct cw_neighbours *neighbours;
	const struct cw_container_view *view; /* NULL for the host */
	struct cw_cpuset own;
	const json_t *pinned; /* the cgroups of the containers that lie among the host's */
};

static struct cw_error describe(const struct search *search, const struct cw_thread *thread)
{
	struct cw_error text;
	char name[32];

	if (search->view)
		cw_error_format(&text, "%.600s%s can run on its CPUs",
				CW_SHORT_NAME(&search->view->info->identity),
				search->view->info->is_auxiliary
					? ", a helper of that pod's runtime,"
					: "");
	else
		cw_error_format(
			&text, "process %d (%s), in cgroup %.400s, can run on its CPUs%s",
			thread->tid, cw_process_name(thread->tid, name, sizeof(name)),
			thread->cgroup,
			search->neighbours->input->shields_host ? "" : "; the host shield is off");
	return text;
}

/* Returns 1 when there is nothing left to find. */
static int look_at_thread(const struct cw_thread *thread, void *context)
{
	const struct search *search = context;
	struct cw_neighbours *neighbours = search->neighbours;
	struct cw_cpuset reached = cw_cpuset_and(&thread->affinity, &neighbours->pending);
	json_auto_t *sentence = NULL;

	reached = cw_cpuset_minus(&reached, &search->own);
	if (cw_cpuset_is_empty(&reached) || !cw_process_is_user_space(thread->tid))
		return 0;
	sentence = cw_json_from_text(describe(search, thread).message);
	cw_cpuset_foreach(cpu, &reached)
		neighbours->intruders[cpu] = json_incref(sentence);
	neighbours->pending = cw_cpuset_minus(&neighbours->pending, &reached);
	return cw_cpuset_is_empty(&neighbours->pending);
}

static bool is_the_hosts(const char *cgroup, void *context)
{
	const struct search *search = context;

	return !cw_trees_contain(search->neighbours->input->trees, cgroup) &&
	       !json_object_get(search->pinned, cgroup);
}

static void walk(struct search *search, const char *cgroup)
{
	struct cw_neighbours *neighbours = search->neighbours;
	const struct cw_thread_visitor visitor = { .found = look_at_thread,
						   .should_enter =
							   search->view ? NULL : is_the_hosts,
						   .reaching = &neighbours->pending,
						   .context = search };
	int r = cw_cpuset_is_empty(&neighbours->pending)
			? 0
			: cw_threads_walk(neighbours->input->hierarchy, cgroup, &visitor);

	if (r < 0 && !cw_cgroup_is_gone(r))
		neighbours->result = r;
}

/* The container's exclusive CPUs, less any that another container of its pod also has. */
static struct cw_cpuset sole_cpus(const struct cw_snapshot *snapshot,
				  const struct cw_container_view *view)
{
	const struct cw_identity *identity = &view->info->identity;
	struct cw_cpuset cpus = view->owner->cpus.own;

	for (size_t i = 0; i < snapshot->container_count; i++) {
		const struct cw_container_view *other = &snapshot->containers[i];

		if (other->owner && other->info->kind != CW_CONTAINER_INIT &&
		    view->info->kind != CW_CONTAINER_INIT &&
		    cw_cpuset_overlaps(&cpus, &other->owner->cpus.own) &&
		    !cw_identity_is_same_owner(identity, &other->info->identity))
			cpus = cw_cpuset_minus(&cpus, &other->owner->cpus.own);
	}
	return cpus;
}

/*
 * Skips a container whose cpuset the enforcer has verified, unless it overlaps others' exclusive
 * CPUs. That spares walking thousands of containers.
 */
static void look_at_container(struct cw_neighbours *neighbours,
			      const struct cw_container_view *view)
{
	struct search search = { neighbours, .view = view };
	struct cw_cpuset foreign;

	if (view->owner)
		search.own = sole_cpus(neighbours->input->snapshot, view);
	foreign = cw_cpuset_minus(&view->status.cpus, &search.own);
	if (!view->status.is_verified || view->placement == CW_PLACEMENT_UNMANAGED ||
	    view->placement == CW_PLACEMENT_UNIDENTIFIED ||
	    cw_cpuset_overlaps(&foreign, &neighbours->pending))
		walk(&search, view->info->cgroup);
}

void cw_neighbours_find(struct cw_neighbours *neighbours, const struct cw_subjects *subjects)
{
	const struct cw_snapshot *snapshot = neighbours->input->snapshot;
	json_auto_t *pinned = json_object();

	cw_subjects_foreach(subject, subjects) {
		neighbours->pending = cw_cpuset_or(&neighbours->pending, &subject->own);
	}
	for (size_t i = 0; i < snapshot->container_count; i++) {
		const struct cw_container_view *view = &snapshot->containers[i];

		if (view->info->is_pin)
			(void)json_object_set_nocheck(pinned, view->info->cgroup, json_true());
		look_at_container(neighbours, view);
	}
	walk(&(struct search){ neighbours, .pinned = pinned }, "/");
}

const char *cw_neighbours_intruder(const struct cw_neighbours *neighbours,
				   const struct cw_subject *subject)
{
	cw_cpuset_foreach(cpu, &subject->own)
		if (neighbours->intruders[cpu])
			return json_string_value(neighbours->intruders[cpu]);
	return NULL;
}

void cw_neighbours_clear(struct cw_neighbours *neighbours)
{
	for (int cpu = 0; cpu < CW_MAX_CPUS; cpu++)
		json_decref(CW_TAKE_PTR(neighbours->intruders[cpu]));
}
