#include "daemon/conditions.h"

#include <string.h>

#include "base/process.h"
#include "cgroup/attribute.h"
#include "daemon/cluster.h"
#include "kernel/threads.h"
#include "report/conditions.h"

#define NOTE_SIZE (sizeof(struct cw_cpulist) + 32)

static bool is_late(const struct cw_daemon *daemon, const struct cw_allocation *allocation)
{
	/* Anyone may move an older process into a plain cgroup. */
	return allocation->start == CW_START_LATE ||
	       (allocation->info.is_pin &&
		strcmp(allocation->info.identity.pod, cw_pin_kind_name(CW_PIN_CGROUP)) == 0) ||
	       (allocation->start == CW_START_RACED &&
		cw_program_has_begun(&daemon->hierarchy, allocation->info.cgroup));
}

static void note_placement(const struct cw_daemon *daemon, const struct cw_allocation *allocation)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(&daemon->hierarchy, CW_CONTROLLER_CPUSET,
						 allocation->info.cgroup);
	char note[NOTE_SIZE];

	snprintf(note, sizeof(note), "%lld %s",
		 is_late(daemon, allocation)
			 ? (long long)cw_process_ticks(cw_clock_read(CLOCK_BOOTTIME))
			 : 0,
		 CW_CPULIST(&allocation->target.owned));
	(void)cw_attribute_write(fd, CW_ATTRIBUTE_PLACED, note);
}

void cw_daemon_note_placements(struct cw_daemon *daemon, const struct cw_change *change)
{
	if (!cw_daemon_may_write(daemon) || cw_role_follows_kubelet(daemon->settings->role))
		return;
	for (size_t i = 0; i < change->count; i++) {
		const struct cw_allocation *allocation =
			cw_allocator_find(daemon->allocator, change->targets[i]->cgroup_id);

		if (allocation && allocation->is_newly_placed &&
		    allocation->start != CW_START_UNKNOWN)
			note_placement(daemon, allocation);
	}
}

static int64_t placed_ticks(const struct cw_daemon *daemon, const struct cw_container_view *view)
{
	CW_AUTO_CLOSE int fd =
		cw_hierarchy_open(&daemon->hierarchy, CW_CONTROLLER_CPUSET, view->info->cgroup);
	char note[NOTE_SIZE], *cpus;

	if (cw_attribute_read(fd, CW_ATTRIBUTE_PLACED, note, sizeof(note)) == 0) {
		int64_t ticks = strtoll(note, &cpus, 10);

		if (*cpus && strcmp(cpus + 1, CW_CPULIST(&view->owner->cpus.own)) == 0)
			return ticks;
	}
	if (view->owner->start == CW_START_UNKNOWN)
		return CW_PLACED_UNKNOWN;
	return view->owner->start == CW_START_ON_TIME ? 0 : INT64_MAX;
}

/* If a container briefly has two cgroups, the newer one is described last, and wins. */
static void describe(const struct cw_daemon *daemon, const struct cw_container_view *view,
		     struct cw_subject *subject)
{
	subject->cgroup = view->info->cgroup;
	if (!view->owner) {
		subject->own = (struct cw_cpuset){ 0 };
		subject->shortage = subject->shortage ?: view->reason ?: "it waits for free CPUs";
		return;
	}
	subject->own = view->owner->cpus.own;
	subject->mixed = view->owner->cpus.mixed;
	subject->shortage = view->missing_cpus
				    ? view->reason ?: "some of its CPUs are offline or withheld"
				    : NULL;
	if (view->owner->tuning.values[CW_TUNABLE_THREAD])
		subject->thread_rules = view->owner->tuning.threads;
	subject->demand = &view->info->demand;
	subject->memory = view->memory;
	subject->may_be_bound = !view->owner->cpus.nodes &&
				!view->owner->refusals[CW_TUNABLE_MEMS] &&
				!view->info->manager_binds_memory;
	subject->vcpus_per_core = view->info->vcpus_per_core;
	subject->placed_ticks = placed_ticks(daemon, view);
}

int cw_daemon_read_conditions(struct cw_daemon *daemon, const struct cw_snapshot *snapshot,
			      struct cw_subjects *subjects)
{
	const struct cw_conditions_input input = { &daemon->hierarchy, &daemon->settings->trees,
						   snapshot,
						   cw_shields_cover_host(&daemon->shields),
						   cw_ledger_topology(daemon->ledger) };

	if (daemon->pins && cw_pins_add_subjects(daemon->pins, subjects) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < snapshot->container_count; i++) {
		const struct cw_container_view *view = &snapshot->containers[i];
		struct cw_subject *subject;

		if (!view->owner && view->placement != CW_PLACEMENT_UNPLACED)
			continue;
		subject = cw_subjects_get(subjects, &view->info->identity);
		if (!subject)
			return -ENOMEM;
		describe(daemon, view, subject);
	}
	if (cw_cluster_add_subjects(daemon->cluster, subjects) < 0)
		return -ENOMEM;
	cw_conditions_read(&input, subjects);
	return 0;
}
