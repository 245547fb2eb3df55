#include "report/cpunode.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/json.h"

#define TEXT_SIZE 320
#define LEAST_CHANGE_PERCENT 10
#define DIGITS "0123456789"

json_t *cw_cpunode_text(const char *text)
{
	return *text ? json_string(cw_text_escape((char[TEXT_SIZE]){ "" }, TEXT_SIZE, text)) : NULL;
}

json_t *cw_cpunode_time(uint64_t ns)
{
	json_auto_t *exact = cw_json_from_time(ns);

	return exact ? json_sprintf("%.19sZ", json_string_value(exact)) : NULL;
}

static json_t *percent_json(double ratio)
{
	return json_integer(lround(100 * fmin(ratio, 1)));
}

/* In the form that Kubernetes uses. A condition that is true gets no message, to save room. */
static json_t *conditions_json(const json_t *conditions)
{
	json_t *list = conditions ? json_array() : NULL;
	const json_t *each;
	size_t i;

	json_array_foreach(conditions, i, each) {
		const json_t *status = cw_json_at(each, "status");

		(void)json_array_append_new(
			list, json_pack("{sO ss so*}", "type", cw_json_at(each, "type"), "status",
					json_is_true(status)    ? "True"
					: json_is_false(status) ? "False"
								: "Unknown",
					"message",
					json_is_true(status)
						? NULL
						: cw_cpunode_text(cw_json_text(each, "message"))));
	}
	return list;
}

static json_t *container_json(const struct cw_identity *identity, const char *state,
			      const char *reason, const struct cw_subject *subject)
{
	return json_pack(
		"{so* so* so* ss so* so*}", "namespace", cw_cpunode_text(identity->namespace),
		"pod", cw_cpunode_text(identity->pod), "container", cw_cpunode_text(identity->name),
		"state", state, "reason", cw_cpunode_text(reason ?: ""), "conditions",
		conditions_json(subject ? subject->conditions : NULL));
}

static json_t *busy_json(const struct cw_container_view *view)
{
	const struct cw_loss_totals *totals = view ? view->lost : NULL;

	return totals && totals->busy_window_ns ? percent_json(totals->busy_ratio) : NULL;
}

/* `view` is NULL for a pin that holds CPUs while its workload is not running. */
static json_t *owner_json(const struct cw_cpunode_input *input, const struct cw_subject *subject,
			  const struct cw_container_view *view)
{
	json_t *entry = container_json(&subject->identity, "Exclusive", subject->shortage, subject);
	struct cw_cpuset nodes = { 0 };

	cw_cpuset_foreach(cpu, &subject->own)
		cw_cpuset_add(&nodes, cw_topology_node_id(input->topology,
							  input->topology->cpus[cpu].node));
	(void)json_object_update_new(entry, json_pack("{so so so*}", "cpus",
						      cw_json_from_cpuset(&subject->own),
						      "numaNodes", cw_json_from_cpuset(&nodes),
						      "busyPercent", busy_json(view)));
	return entry;
}

/* Returns NULL for a container that nobody would expect to have CPUs of its own. */
static json_t *view_json(const struct cw_cpunode_input *input, const struct cw_container_view *view)
{
	const struct cw_identity *identity = &view->info->identity;
	const struct cw_subject *subject =
		cw_subjects_find(input->subjects, identity->pod_uid, identity->name);
	json_auto_t *reason = NULL;

	if (view->info->is_auxiliary || (!subject && view->info->qos != CW_QOS_GUARANTEED))
		return NULL;
	if (subject && view->owner && !input->is_rehearsal)
		return owner_json(input, subject, view);
	reason = view->owner ? json_sprintf("the agent only observes, and would give it CPUs %s",
					    CW_CPULIST(&view->owner->cpus.own))
			     : cw_status_reason(input->snapshot, view, input->explainer);
	return container_json(identity, "Sharing", json_string_value(reason),
			      input->is_rehearsal ? NULL : subject);
}

/* Returns the entries by full name. If a container has two cgroups, the newer one's entry wins. */
static json_t *find_containers(const struct cw_cpunode_input *input)
{
	json_t *by_name = json_object();

	cw_subjects_foreach(subject, input->subjects)
		(void)json_object_set_new_nocheck(
			by_name, CW_FULL_NAME(&subject->identity),
			cw_cpuset_is_empty(&subject->own)
				? container_json(&subject->identity, "Waiting", subject->shortage,
						 subject)
				: owner_json(input, subject, NULL));
	for (size_t i = 0; i < input->snapshot->container_count; i++) {
		const struct cw_container_view *view = &input->snapshot->containers[i];
		json_t *entry = view_json(input, view);

		if (entry)
			(void)json_object_set_new_nocheck(
				by_name, CW_FULL_NAME(&view->info->identity), entry);
	}
	return by_name;
}

/* Placed is the first condition. */
static bool is_misplaced(const json_t *entry)
{
	const json_t *placed = json_array_get(cw_json_at(entry, "conditions"), 0);

	return strcmp(cw_json_text(placed, "status"), "False") == 0;
}

enum rank {
	MISPLACED,
	OWNER,
	SHARER,
	RANK_COUNT,
};

static enum rank rank_of(const json_t *entry)
{
	return is_misplaced(entry) ? MISPLACED : cw_json_at(entry, "cpus") ? OWNER : SHARER;
}

/* If not all of them fit, those in trouble are kept first, and then the owners. */
static json_t *choose_containers(json_t *by_name)
{
	size_t room = CW_CPUNODE_CONTAINERS_SIZE;
	json_t *list = json_array(), *each;
	const char *name;

	for (enum rank rank = 0; rank < RANK_COUNT; rank++)
		json_object_foreach(by_name, name, each) {
			size_t size = rank_of(each) == rank
					      ? json_dumpb(each, NULL, 0, JSON_COMPACT) + 1
					      : SIZE_MAX;

			if (size <= room && json_array_append(list, each) == 0)
				room -= size;
		}
	return list;
}

static json_t *health_json(const struct cw_health *health, const json_t *containers)
{
	const json_t *first = json_array_get(containers, 0);
	struct cw_error message;

	if (!is_misplaced(first) || (health->word && !health->is_minor))
		return json_pack("{ss so*}", "health", health->word ?: "OK", "message",
				 cw_cpunode_text(health->message ?: ""));
	cw_error_format(
		&message, "%s/%s is not placed: %s", cw_json_text(first, "namespace"),
		cw_json_text(first, "pod"),
		cw_json_text(json_array_get(cw_json_at(first, "conditions"), 0), "message"));
	return json_pack("{ss so}", "health", "NotPlaced", "message",
			 cw_cpunode_text(message.message));
}

static json_t *capacity_json(const struct cw_snapshot *snapshot)
{
	int exclusive = 0, most_free = 0, measured = 0;
	json_t *nodes = json_array();
	double busy = 0;

	for (int i = 0; i < snapshot->numa_node_count; i++) {
		const struct cw_numa_view *node = &snapshot->numa_nodes[i];

		exclusive += node->exclusive_cpus;
		most_free = MAX(most_free, node->free_cores);
		(void)json_array_append_new(nodes,
					    json_pack("{si si si si}", "id", node->id, "freeCores",
						      node->free_cores, "freeCPUs", node->free_cpus,
						      "exclusiveCPUs", node->exclusive_cpus));
	}
	for (size_t i = 0; i < snapshot->container_count; i++) {
		const struct cw_container_view *view = &snapshot->containers[i];
		const struct cw_loss_totals *totals = cw_view_losses(view);

		if (!view->owner || !totals->busy_window_ns)
			continue;
		measured += cw_cpuset_count(&view->owner->cpus.own);
		busy += cw_cpuset_count(&view->owner->cpus.own) * totals->busy_ratio;
	}
	return json_pack("{si so* si so}", "exclusiveCPUs", exclusive, "busyPercent",
			 exclusive && measured ? percent_json(busy / measured) : NULL,
			 "mostFreeCores", most_free, "numaNodes", nodes);
}

/* A column of `kubectl get` can show only one field. */
static json_t *summarise_stall(const json_t *stall)
{
	struct cw_error text;

	if (!stall)
		return NULL;
	cw_error_format(&text, "%.1fms %s/%s",
			json_number_value(cw_json_at(stall, "microseconds")) / 1000,
			cw_json_text(stall, "namespace"), cw_json_text(stall, "pod"));
	return cw_cpunode_text(text.message);
}

json_t *cw_cpunode_status(const struct cw_cpunode_input *input)
{
	json_auto_t *by_name = find_containers(input), *containers = choose_containers(by_name);
	json_auto_t *status = json_pack(
		"{ss sO sI sO so*}", "step", input->step, "containers", containers,
		"omittedContainers",
		(json_int_t)(json_object_size(by_name) - json_array_size(containers)), "stalls",
		input->stalls, "worstStall", summarise_stall(json_array_get(input->stalls, 0)));

	if (json_object_update_new(status, health_json(&input->health, containers)) < 0 ||
	    json_object_update_new(status, capacity_json(input->snapshot)) < 0)
		return NULL;
	return CW_TAKE_PTR(status);
}

static bool has_other_words(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, DIGITS);
		b += strspn(b, DIGITS);
		if (*a != *b || !*a)
			return *a != *b;
	}
}

static bool field_differs(const char *key, const json_t *before, const json_t *now)
{
	if (strcmp(key, "busyPercent") == 0 && before)
		return llabs(json_integer_value(before) - json_integer_value(now)) >=
		       LEAST_CHANGE_PERCENT;
	if (strcmp(key, "message") == 0 && json_is_string(before) && json_is_string(now))
		return has_other_words(json_string_value(before), json_string_value(now));
	return cw_cpunode_differs(before, now);
}

bool cw_cpunode_differs(const json_t *before, const json_t *now)
{
	const json_t *value;
	const char *key;
	size_t i;

	if (!before || (!json_is_object(now) && !json_is_array(now)))
		return !json_equal(before, now);
	json_object_foreach((json_t *)now, key, value)
		if (field_differs(key, json_object_get(before, key), value))
			return true;
	json_array_foreach(now, i, value)
		if (cw_cpunode_differs(json_array_get(before, i), value))
			return true;
	return json_object_size(before) != json_object_size(now) ||
	       json_array_size(before) != json_array_size(now);
}
