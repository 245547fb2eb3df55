/* What the node does with each pod or event. */
#include "cli/plan/plan.h"

#include <string.h>

#include "base/json.h"
#include "cli/plan/claims.h"
#include "cli/plan/print.h"

/* Starts the UIDs that we make up for pods that have none. */
#define MADE_UP "(unnamed)"

struct identity {
	char name[CW_NAME_SIZE + 24];
	char full_name[2 * CW_NAME_SIZE + 24];
	char key[3 * CW_NAME_SIZE]; /* with the kind: a Job and a Deployment may share a name */
	char uid[CW_NAME_SIZE];
	bool is_admitted;
};

/* A pod is known by its UID where both mentions have one, and otherwise by its name. */
static int identify(const struct cw_plan *plan, const struct cw_manifest_entry *entry,
		    size_t replica, struct identity *pod, struct cw_error *error)
{
	const char *uid = entry->is_workload ? NULL : entry->uid, *namesake;
	const json_t *known;

	if (entry->has_generated_name)
		snprintf(pod->name, sizeof(pod->name), "%s%zu", entry->name, plan->steps);
	else if (entry->is_workload)
		snprintf(pod->name, sizeof(pod->name), "%s-%zu", entry->name, replica);
	else
		snprintf(pod->name, sizeof(pod->name), "%s", entry->name);
	snprintf(pod->full_name, sizeof(pod->full_name), "%s/%s", entry->namespace, pod->name);
	snprintf(pod->key, sizeof(pod->key), "%s %s", entry->kind, pod->full_name);

	namesake = json_string_value(json_object_get(plan->uids, pod->key));
	if (namesake && (!uid || cw_text_after(namesake, MADE_UP)))
		uid = namesake;
	if (uid)
		(void)cw_text_copy(pod->uid, sizeof(pod->uid), uid);
	else
		snprintf(pod->uid, sizeof(pod->uid), MADE_UP "%zu", plan->steps);

	known = json_object_get(plan->pods, pod->uid);
	pod->is_admitted = known != NULL;
	if (known && strcmp(cw_json_text(known, "name"), pod->full_name) != 0)
		return cw_field_fail(cw_field_path(entry->object, "metadata.uid"), error,
				     "this UID belongs to %s; remove it or make it unique",
				     cw_json_text(known, "name"));
	return 0;
}

static int remember(struct cw_plan *plan, const struct identity *pod, int64_t cpu_milli)
{
	json_t *record =
		json_pack("{s:s, s:I}", "name", pod->full_name, "cpu", (json_int_t)cpu_milli);

	if (json_object_set_new(plan->pods, pod->uid, record) < 0 ||
	    json_object_set_new(plan->uids, pod->key, json_string(pod->uid)) < 0)
		return -ENOMEM;
	return 0;
}

static int print_step(struct cw_plan *plan, const struct cw_manifest_entry *entry,
		      const struct identity *pod, struct cw_plan_step *step, struct cw_error *error)
{
	step->namespace = entry->namespace;
	step->pod = pod->name;
	step->event = cw_manifest_event_name(entry->event);
	plan->steps++;
	plan->any_refused |= cw_plan_step_is_refusal(step);
	if (!plan->json)
		cw_plan_print_step(plan->out, step, plan->colour);
	else if (cw_plan_print_json(plan->out, step, plan->ledger) < 0)
		return cw_fail_oom(error);
	return 0;
}

static int release(struct cw_plan *plan, const struct cw_manifest_entry *entry,
		   struct cw_error *error)
{
	struct cw_plan_step step = { .outcome = entry->event == CW_MANIFEST_DELETED
							? CW_PLAN_DELETED
							: CW_PLAN_FINISHED };
	struct identity pod;
	int r = identify(plan, entry, 0, &pod, error);
	bool had_cpus;

	if (r < 0)
		return r;
	had_cpus = cw_ledger_release_pod(plan->ledger, pod.uid);
	(void)json_object_del(plan->pods, pod.uid);
	if (strcmp(cw_json_text(plan->uids, pod.key), pod.uid) == 0)
		(void)json_object_del(plan->uids, pod.key);
	if (entry->event != CW_MANIFEST_NO_EVENT || pod.is_admitted || had_cpus)
		return print_step(plan, entry, &pod, &step, error);
	cw_plan_note(plan, "skipped %s, which has finished", pod.full_name);
	return 0;
}

/* Fills in each container's CPUs. Returns whether that changed any. */
static bool look_up_cpus(const struct cw_ledger *ledger, const struct cw_pod_spec *spec,
			 struct cw_plan_container *containers)
{
	bool changed = false;

	for (size_t i = 0; i < spec->container_count; i++) {
		const struct cw_assignment *held =
			cw_ledger_find(ledger, spec->uid, spec->containers[i].name);
		struct cw_cpuset cpus = held ? held->cpus : (struct cw_cpuset){ 0 };

		changed |= !cw_cpuset_equal(&cpus, &containers[i].cpus);
		containers[i].spec = &spec->containers[i];
		containers[i].cpus = cpus;
	}
	return changed;
}

static void explain(struct cw_plan *plan, const struct identity *identity,
		    const struct cw_manifest_pod *pod, struct cw_plan_container *container)
{
	int held = cw_cpuset_count(&container->cpus);
	int demand = cw_pod_demand(&pod->spec, container->spec);

	if (cw_ledger_config(plan->ledger)->cpu_policy == CW_CPU_POLICY_NONE)
		cw_error_format(&container->why_shared, "the CPU policy is none");
	else if (held == 0)
		cw_manifest_pod_explain(pod, container->spec, &container->why_shared);
	else if (held != demand)
		cw_plan_note(plan, "%s: container %s asks for %d exclusive CPUs but keeps its %d",
			     identity->full_name, container->spec->name, demand, held);
}

static int place(struct cw_plan *plan, const struct cw_manifest_entry *entry,
		 const struct identity *identity, const struct cw_manifest_pod *pod,
		 const struct cw_plan_claims *claims, struct cw_error *error)
{
	size_t count = pod->spec.container_count;
	CW_AUTO_FREE struct cw_plan_container *containers = calloc(count, sizeof(*containers));
	CW_AUTO_FREE struct cw_node_counts *claimed =
		calloc(claims->count ? count : 1, sizeof(*claimed));
	struct cw_plan_step step = { .containers = containers, .container_count = count };
	bool is_in_state, is_resize, changed;
	int r;

	if (!containers || !claimed)
		return cw_fail_oom(error);
	is_in_state = look_up_cpus(plan->ledger, &pod->spec, containers);
	is_resize = identity->is_admitted || (is_in_state && entry->event == CW_MANIFEST_MODIFIED);
	if (is_resize && entry->event == CW_MANIFEST_NO_EVENT)
		cw_plan_note(plan, "%s is given again, which is taken as a resize",
			     identity->full_name);

	r = cw_plan_claims_schedule(plan, claims, pod, claimed, &step.refusal);
	if (r == 0)
		r = is_resize ? cw_ledger_resize(plan->ledger, &pod->spec, &step.refusal)
			      : cw_ledger_admit(plan->ledger, &pod->spec, &step.refusal);
	if (r == -ENOMEM || (r == 0 && remember(plan, identity, pod->cpu_milli) < 0))
		return cw_fail_oom(error);
	changed = look_up_cpus(plan->ledger, &pod->spec, containers);

	if (r < 0)
		step.outcome = is_resize ? CW_PLAN_RESIZE_REFUSED : CW_PLAN_REFUSED;
	else if (!changed && (is_resize || is_in_state))
		step.outcome = CW_PLAN_UNCHANGED;
	else
		step.outcome = is_resize ? CW_PLAN_RESIZED : CW_PLAN_ADMITTED;
	for (size_t i = 0; r == 0 && i < count; i++)
		explain(plan, identity, pod, &containers[i]);
	for (size_t i = 0; r == 0 && changed && i < count; i++)
		cw_plan_note_choice(plan, identity->full_name, containers[i].spec->name,
				    &containers[i].cpus);
	return print_step(plan, entry, identity, &step, error);
}

static int place_replicas(struct cw_plan *plan, const struct cw_manifest_entry *entry,
			  struct cw_error *error)
{
	CW_AUTO(cw_manifest_pod_clear) struct cw_manifest_pod pod = { 0 };
	struct cw_plan_claims claims = { 0 };
	struct identity identity;
	int r = cw_manifest_pod_read(entry->pod, &plan->devices, &pod, error)
			?: cw_plan_claims_read(plan, entry, &pod, &claims, error);

	if (r < 0)
		return r;
	plan->containers += entry->replicas * pod.spec.container_count;
	if (plan->containers > CW_PLAN_MAX_CONTAINERS)
		return cw_field_fail(
			entry->object, error,
			"%s %s brings the input to more than %d containers; plan fewer",
			entry->kind, entry->name, CW_PLAN_MAX_CONTAINERS);
	cw_plan_note_pod(plan, entry, &pod);

	pod.spec.uid = identity.uid;
	for (size_t replica = 0; r == 0 && replica < entry->replicas; replica++) {
		r = identify(plan, entry, replica, &identity, error);
		if (r == 0)
			r = place(plan, entry, &identity, &pod, &claims, error);
	}
	return r;
}

/* A pod with no node is a manifest to try out, unless its status shows it pending in a cluster. */
static bool is_elsewhere(const struct cw_plan *plan, const struct cw_manifest_entry *entry)
{
	if (!plan->node)
		return false;
	return entry->node ? strcmp(entry->node, plan->node) != 0 : entry->phase != NULL;
}

static bool is_finished(const struct cw_manifest_entry *entry)
{
	return entry->phase &&
	       (strcmp(entry->phase, "Succeeded") == 0 || strcmp(entry->phase, "Failed") == 0);
}

int cw_plan_apply(struct cw_plan *plan, const struct cw_manifest_entry *entry,
		  struct cw_error *error)
{
	if (is_elsewhere(plan, entry)) {
		cw_plan_note(plan, "skipped %s/%s, which is not on node %s", entry->namespace,
			     entry->name, plan->node);
		return 0;
	}
	if (entry->event == CW_MANIFEST_DELETED || is_finished(entry))
		return release(plan, entry, error);
	return place_replicas(plan, entry, error);
}
