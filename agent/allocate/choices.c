#include "allocate/choices.h"

#include <string.h>
#include <sys/param.h>

#include "allocate/assignments.h"
#include "allocate/bindings.h"
#include "base/json.h"
#include "base/text.h"

#define MAX_WARNINGS 16

/* The workload that is being placed, and the choices around it. */
struct scene {
	const struct cw_allocator *allocator;
	const struct cw_container_info *info;
	const struct cw_choices *choices;
	bool is_new;           /* it has no CPUs yet */
	struct cw_cpuset held; /* the CPUs that it holds so far */
	struct cw_cpuset rest; /* what the host has now */
};

static struct scene scene_of(const struct cw_allocator *allocator,
			     const struct cw_container_info *info, const struct cw_assignment *has)
{
	struct cw_cpuset exclusive = cw_ledger_exclusive(allocator->ledger), held = { 0 };

	if (has)
		held = cw_ledger_held(allocator->ledger, has);
	return (struct scene){
		allocator,
		info,
		allocator->machine.choices,
		.is_new = !has,
		.held = held,
		.rest = cw_cpuset_minus(&allocator->online, &exclusive),
	};
}

/* A stopped virtual machine has no cgroup, so its choices are matched by name. */
static bool is_own(const struct scene *scene, const struct cw_choice *choice)
{
	return *choice->cgroup ? cw_choice_is_within(choice, scene->info->cgroup)
			       : strcmp(choice->who, scene->info->identity.name) == 0;
}

/* A machine's emulator and I/O threads are to stay off the CPUs that it gets. */
static bool is_emulators(const struct scene *scene, const struct cw_choice *choice)
{
	const char *name = basename(choice->cgroup);

	return (strcmp(name, "emulator") == 0 || cw_text_after(name, "iothread")) &&
	       is_own(scene, choice) &&
	       cw_uses_shared_cpus(scene->info, &scene->info->demand.tuning);
}

/* Whether the choice belongs to a bystander, which stays on the host's CPUs. */
static bool is_bystanders(const struct scene *scene, const struct cw_choice *choice)
{
	const struct cw_allocator *allocator = scene->allocator;
	const struct cw_batch *batch = allocator->transaction.batch;

	if (is_own(scene, choice) || cw_choice_is_of_memory(choice) ||
	    cw_choice_is_above(choice, scene->info->cgroup))
		return false;
	for (size_t i = 0; batch && i < batch->count; i++)
		if (cw_choice_is_within(choice, batch->items[i].container->cgroup))
			return batch->items[i].action == CW_ACTION_RELEASE;
	for (size_t i = 0; i < allocator->hold_count; i++)
		if (cw_choice_is_within(choice, allocator->holds[i].info.cgroup))
			return cw_cpuset_is_empty(&allocator->holds[i].outcome.cpus.own);
	return true;
}

static bool displaces(const struct scene *scene)
{
	return scene->allocator->machine.shields_host ||
	       scene->info->demand.tuning.values[CW_TUNABLE_CPU_LOAD_BALANCING] ==
		       CW_TUNING_DISABLE;
}

/*
 * Whether placing the workload replaces this choice: its manager is told to drop the setting, or
 * the cpuset is overwritten.
 */
static bool is_overridden(const struct scene *scene, const struct cw_choice *choice)
{
	return strcmp(choice->cgroup, scene->info->cgroup) == 0 &&
	       (choice->kind == CW_CHOICE_CPUSET ||
		(choice->kind == CW_CHOICE_SETTING && scene->info->manager_is_told));
}

/*
 * Whether the workload's own choice must be met: it cannot start otherwise, or the choice is a
 * cpuset that root has set within it.
 */
static bool is_binding(const struct scene *scene, const struct cw_choice *choice)
{
	bool is_needed =
		choice->stops_start || (choice->is_firm && choice->kind == CW_CHOICE_CPUSET);

	return is_own(scene, choice) && is_needed && !is_overridden(scene, choice) &&
	       cw_cpuset_overlaps(&choice->cpus, &scene->allocator->online);
}

/* What the ledger would give the workload. */
struct outcome {
	struct cw_cpuset cpus;
	struct cw_cpuset taken; /* from the host */
	struct cw_cpuset rest;
};

static int preview(const struct scene *scene, const struct cw_pod_spec *pod,
		   struct outcome *outcome)
{
	const struct cw_ledger *ledger = scene->allocator->ledger;
	struct cw_assignment assignment;
	int r = cw_ledger_preview(ledger, pod, &assignment);

	if (r < 0)
		return r;
	outcome->cpus = assignment.cpus;
	outcome->taken = cw_ledger_held(ledger, &assignment);
	outcome->taken = cw_cpuset_minus(&outcome->taken, &scene->held);
	outcome->rest = cw_cpuset_minus(&scene->rest, &outcome->taken);
	return 0;
}

static bool is_victim(const struct scene *scene, const struct cw_choice *choice,
		      const struct outcome *outcome)
{
	return choice->is_firm && cw_cpuset_overlaps(&choice->cpus, &outcome->taken) &&
	       !cw_choice_is_met(choice, &outcome->rest) && displaces(scene) &&
	       is_bystanders(scene, choice);
}

/* The workload's cpuset, if it owned `cpus`. */
static struct cw_cpuset cpuset_with(const struct scene *scene, const struct cw_cpuset *cpus)
{
	const struct cw_tuning *tuning = &scene->info->demand.tuning;
	const struct cw_cpuset mixed = cw_ledger_mixed(scene->allocator->ledger);

	if (tuning->values[CW_TUNABLE_CPU_SHARED])
		return cw_cpuset_or(cpus, &mixed);
	return cw_uses_shared_cpus(scene->info, tuning)
		       ? cw_cpuset_or(cpus, &scene->allocator->pools.shared)
		       : *cpus;
}

static bool is_broken(const struct scene *scene, const struct cw_choice *choice,
		      const struct outcome *outcome)
{
	const struct cw_cpuset allowed = cpuset_with(scene, &outcome->cpus);

	return is_binding(scene, choice) && !cw_choice_is_met(choice, &allowed);
}

static int last_cpu(const struct cw_cpuset *cpus)
{
	int last = -1;

	cw_cpuset_foreach(cpu, cpus)
		last = cpu;
	return last;
}

/*
 * Fixes the first harm that it finds: leaves a victim one CPU, or takes a CPU that one of the
 * workload's own choices needs. Returns false if it has changed nothing.
 */
static bool amend(const struct scene *scene, const struct outcome *outcome,
		  struct cw_steering *steering)
{
	cw_choices_foreach(choice, scene->choices) {
		struct cw_cpuset lost = cw_cpuset_and(&choice->cpus, &outcome->taken);
		struct cw_cpuset open = cw_cpuset_and(&choice->cpus, &steering->within);

		open = cw_cpuset_minus(&open, &steering->first);
		if (is_victim(scene, choice, outcome) &&
		    cw_cpuset_has(&steering->within, last_cpu(&lost))) {
			cw_cpuset_remove(&steering->within, last_cpu(&lost));
			cw_cpuset_remove(&steering->first, last_cpu(&lost));
			return true;
		}
		if (is_broken(scene, choice, outcome) && !cw_cpuset_is_empty(&open)) {
			cw_cpuset_add(&steering->first, cw_cpuset_next(&open, -1));
			return true;
		}
	}
	return false;
}

static bool is_harmless(const struct scene *scene, const struct outcome *outcome)
{
	cw_choices_foreach(choice, scene->choices)
		if (is_victim(scene, choice, outcome) || is_broken(scene, choice, outcome))
			return false;
	return true;
}

/* The CPUs that the workload would prefer, by reason. Each is empty if that does not apply. */
struct wishes {
	struct cw_cpuset allowed; /* free, and allowed by the cgroups above it */
	struct cw_cpuset own, near, resident;
};

static struct wishes wishes_of(const struct scene *scene, const struct cw_cpuset *within)
{
	const struct cw_topology *topology = cw_ledger_topology(scene->allocator->ledger);
	const struct cw_demand *demand = &scene->info->demand;
	struct wishes wishes = { .allowed = cw_ledger_available(scene->allocator->ledger) };
	struct cw_cpuset policy = { 0 }, wide = { 0 };

	wishes.allowed = cw_cpuset_and(&wishes.allowed, within);
	cw_choices_foreach(choice, scene->choices) {
		struct cw_cpuset *sum = choice->kind == CW_CHOICE_PAGES           ? &wishes.resident
					: choice->kind == CW_CHOICE_MEMORY_POLICY ? &policy
										  : &wishes.own;

		if (choice->kind == CW_CHOICE_CPUSET &&
		    cw_choice_is_above(choice, scene->info->cgroup))
			wishes.allowed = cw_cpuset_and(&wishes.allowed, &choice->cpus);
		if (sum == &wishes.own &&
		    cw_cpuset_count(&choice->cpus) * INT64_C(1000) > demand->cpu_milli)
			sum = &wide;
		if (is_own(scene, choice) && !is_emulators(scene, choice))
			*sum = cw_cpuset_or(sum, &choice->cpus);
	}
	/* Narrow choices, such as a thread's one CPU, count first; wide ones only if those fail. */
	if (!cw_cpuset_overlaps(&wishes.own, &wishes.allowed))
		wishes.own = wide;
	for (size_t i = 0; i < demand->device_count; i++)
		cw_cpuset_foreach(cpu, &topology->online)
			if (demand->device_nodes[i] & CW_NODE_BIT(topology->cpus[cpu].node))
				cw_cpuset_add(&wishes.near, cpu);
	if (cw_cpuset_is_empty(&wishes.near))
		wishes.near = policy;
	return wishes;
}

/* Removes from `pool` the CPUs that others have chosen, for choices of at most `width` CPUs. */
static struct cw_cpuset unchosen(const struct scene *scene, struct cw_cpuset pool, int width)
{
	const struct cw_batch *batch = scene->allocator->transaction.batch;

	cw_choices_foreach(choice, scene->choices) {
		/* Another workload in the batch may be about to get the CPUs that it has chosen. */
		bool is_peers = false;

		for (size_t i = 0; batch && i < batch->count; i++)
			is_peers |=
				cw_choice_is_within(choice, batch->items[i].container->cgroup) &&
				!is_own(scene, choice) && !cw_choice_is_of_memory(choice);
		if (cw_cpuset_count(&choice->cpus) <= width &&
		    (is_peers || is_bystanders(scene, choice) || is_emulators(scene, choice)))
			pool = cw_cpuset_minus(&pool, &choice->cpus);
	}
	return pool;
}

static bool try_within(const struct scene *scene, const struct wishes *wishes,
		       const struct cw_pod_spec *pod, struct cw_steering *steering)
{
	struct outcome outcome;

	steering->first = cw_cpuset_and(&wishes->own, &steering->within);
	if (cw_cpuset_count(&steering->first) * INT64_C(1000) > scene->info->demand.cpu_milli)
		steering->first = (struct cw_cpuset){ 0 };
	while (preview(scene, pod, &outcome) == 0)
		if (!amend(scene, &outcome, steering))
			return is_harmless(scene, &outcome);
	return false;
}

/* A narrow choice is a stronger claim than a wide one, so the widest are the first to give way. */
static bool try_region(const struct scene *scene, const struct wishes *wishes,
		       const struct cw_cpuset *region, const struct cw_pod_spec *pod,
		       struct cw_steering *steering)
{
	struct cw_cpuset pool = cw_cpuset_and(region, &wishes->allowed);

	for (int width = CW_MAX_CPUS, next; !cw_cpuset_is_empty(&pool); width = next) {
		steering->within = unchosen(scene, pool, width);
		if (try_within(scene, wishes, pod, steering))
			return true;
		if (cw_cpuset_equal(&steering->within, &pool) || width == 0)
			break;
		next = 0;
		cw_choices_foreach(choice, scene->choices)
			if (cw_cpuset_count(&choice->cpus) < width)
				next = MAX(next, cw_cpuset_count(&choice->cpus));
	}
	return false;
}

static bool search(const struct scene *scene, const struct cw_pod_spec *pod,
		   struct cw_steering *steering)
{
	const struct wishes wishes = wishes_of(scene, &steering->within);
	const struct cw_cpuset own_and_near = cw_cpuset_and(&wishes.own, &wishes.near);
	const struct cw_cpuset resident = unchosen(scene, wishes.resident, CW_MAX_CPUS);
	/* The best first. A device that the operator named outranks the workload's choices. */
	const struct cw_cpuset *const regions[] = {
		&own_and_near,   scene->info->demand.device_count ? &own_and_near : &wishes.own,
		&wishes.near,    &resident,
		&wishes.allowed,
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(regions); i++)
		if (try_region(scene, &wishes, regions[i], pod, steering))
			return true;
	steering->within = wishes.allowed;
	steering->first = (struct cw_cpuset){ 0 };
	return preview(scene, pod, &(struct outcome){ 0 }) == 0;
}

static int judge(const struct scene *scene, const struct outcome *outcome, struct cw_error *error)
{
	const struct cw_cpuset idle = cw_cpuset_minus(&outcome->taken, &outcome->cpus);
	int count = 0;

	if (cw_cpuset_is_empty(&idle))
		cw_error_format(error, "CPUs %.100s cannot be given: ", CW_CPULIST(&outcome->cpus));
	else
		cw_error_format(error,
				"CPUs %.100s and their idle siblings %.100s cannot be given: ",
				CW_CPULIST(&outcome->cpus), CW_CPULIST(&idle));
	cw_choices_foreach(choice, scene->choices) {
		bool is_its_own = is_broken(scene, choice, outcome);

		if ((!is_its_own && !is_victim(scene, choice, outcome)) || count++ >= 3)
			continue;
		cw_error_format(error, "%s%.100s %.70s, and would %s; ", error->message,
				choice->who, choice->how,
				choice->stops_start ? "fail to start"
						    : "be left with none of its CPUs");
	}
	if (count > 3)
		cw_error_format(error, "%sand so would %d more; ", error->message, count - 3);
	return count ? cw_fail(error, -EPERM,
			       "%sask for %s CPUs, change that, or force it (--force, or force: "
			       "true in a file)",
			       error->message,
			       cw_cpuset_is_empty(&scene->info->demand.cpuset) ? "fewer" : "other")
		     : 0;
}

int cw_choices_steer(const struct cw_allocator *allocator, const struct cw_container_info *info,
		     struct cw_pod_spec *pod, struct cw_steering *steering,
		     struct cw_refusal *refusal)
{
	const struct scene scene = scene_of(allocator, info, cw_assignment_of(allocator, info));
	struct cw_error why;
	struct outcome outcome;

	if (!scene.choices || !scene.choices->count)
		return 0;
	pod->steering = steering;
	if (!cw_cpuset_is_empty(&info->demand.cpuset) || !search(&scene, pod, steering))
		pod->steering = NULL;
	/* If the request does not fit at all, the ledger will refuse it and say why. */
	if (info->demand.is_forced || preview(&scene, pod, &outcome) < 0 ||
	    judge(&scene, &outcome, &why) == 0)
		return 0;
	*refusal = (struct cw_refusal){ CW_REFUSAL_ON_HOST, why };
	return -EPERM;
}

static bool describe_own(const struct scene *scene, const struct cw_choice *choice,
			 const struct cw_cpuset *cpus, struct cw_error *text)
{
	struct cw_cpuset usable = cw_cpuset_and(cpus, &choice->cpus);
	struct cw_cpuset other = cw_cpuset_minus(cpus, &choice->cpus);
	const struct cw_cpuset allowed = cpuset_with(scene, cpus);

	/* No warning is needed if its pages will be migrated to the new CPUs' nodes. */
	if (choice->kind == CW_CHOICE_PAGES && cw_wants_binding(scene->allocator, scene->info))
		return false;
	cw_error_format(text, "%.300s %.200s", choice->who, choice->how);
	if (cw_choice_is_of_memory(choice)) {
		cw_error_format(text, "%s, and CPUs %.100s are on another", text->message,
				CW_CPULIST(&other));
	} else if (is_overridden(scene, choice)) {
		cw_error_format(text, "%s of its own, which the pin overrides", text->message);
		return scene->is_new && !cw_cpuset_equal(cpus, &choice->cpus);
	} else if (!cw_choice_is_met(choice, &allowed)) {
		other = cw_cpuset_minus(&choice->cpus, cpus);
		*text = cw_choice_describe_loss(choice, &other, cpus);
	} else {
		cw_error_format(text, "%s, so it will use only CPUs %.100s of %.100s",
				text->message, CW_CPULIST(&usable), CW_CPULIST(cpus));
		return choice->kind == CW_CHOICE_LAUNCHER && !cw_cpuset_is_empty(&other);
	}
	return !cw_cpuset_is_empty(&other);
}

void cw_choices_warn(const struct cw_allocator *allocator, const struct cw_batch_item *item,
		     const struct cw_assignment *before)
{
	const struct cw_assignment *has = cw_assignment_of(allocator, item->container);
	const struct scene scene = scene_of(allocator, item->container, before);
	struct cw_cpuset taken;

	if (!has || !scene.choices || !item->warnings)
		return;
	taken = cw_ledger_held(allocator->ledger, has);
	taken = cw_cpuset_minus(&taken, &scene.held);
	cw_choices_foreach(choice, scene.choices) {
		struct cw_cpuset lost = cw_cpuset_and(&choice->cpus, &taken);
		struct cw_error text;

		if (is_own(&scene, choice)) {
			if (!describe_own(&scene, choice, &has->cpus, &text))
				continue;
		} else if (cw_cpuset_is_empty(&lost) || !is_bystanders(&scene, choice)) {
			continue;
		} else if (displaces(&scene)) {
			text = cw_choice_describe_loss(choice, &lost, &scene.rest);
		} else {
			cw_error_format(&text, "%.300s %.200s, and goes on running on CPUs %.100s",
					choice->who, choice->how, CW_CPULIST(&lost));
		}
		if (json_array_size(item->warnings) < MAX_WARNINGS)
			(void)json_array_append_new(item->warnings,
						    cw_json_from_text(text.message));
	}
}
