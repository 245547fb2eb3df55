#include "report/problems.h"

#include <string.h>

#include "base/json.h"
#include "report/conditions.h"

/* The worst first. */
static const struct {
	const char *type, *predicate;
} faults[] = {
	{ "Placed", "not placed" },
	{ "Alone", "not alone" },
	{ "FromStart", "placed late" },
	{ "MemoryLocal", "far from its memory" },
};

/* Adds the name to those that have this message. */
static void note(json_t *by_message, const char *message, const char *name)
{
	if (!json_object_get(by_message, message))
		(void)json_object_set_new(by_message, message, json_object());
	(void)json_object_set(json_object_get(by_message, message), name, json_true());
}

/*
 * For a workload that is not placed, the other false conditions follow from that, and are left out.
 */
static void note_workload(json_t *by_message, const json_t *workload, const char *type)
{
	const struct cw_identity identity = cw_identity_from_json(workload);
	const json_t *conditions = cw_json_at(workload, "conditions");
	const char *message = cw_condition_fault(conditions, type);
	const char *name =
		json_string_value(cw_json_at(workload, "target")) ?: CW_SHORT_NAME(&identity);

	if (message && (strcmp(type, "Placed") == 0 || !cw_condition_fault(conditions, "Placed")))
		note(by_message, message, name);
}

static void add_faults(json_t *problems, const json_t *status, const char *type,
		       const char *predicate)
{
	json_auto_t *by_message = json_object();
	const char *message;
	json_t *each;
	size_t i;

	json_array_foreach(cw_json_at(status, "pins"), i, each)
		note_workload(by_message, each, type);
	json_array_foreach(cw_json_at(status, "waiting"), i, each)
		note_workload(by_message, each, type);
	json_array_foreach(cw_json_at(status, "containers"), i, each)
		note_workload(by_message, each, type);
	json_object_foreach(by_message, message, each) {
		const char *first = json_object_iter_key(json_object_iter(each));
		size_t more = json_object_size(each) - 1;
		json_t *text = more ? json_sprintf("%s is %s: %s (and %zu more likewise)", first,
						   predicate, message, more)
				    : json_sprintf("%s is %s: %s", first, predicate, message);

		(void)json_array_append_new(problems,
					    json_pack("{ss so}", "type", type, "text", text));
	}
}

static void add_other(json_t *problems, const char *subject, const char *message)
{
	if (*message)
		(void)json_array_append_new(problems,
					    json_pack("{ss++}", "text", subject, ": ", message));
}

static void add_refusals(json_t *problems, const json_t *container)
{
	const struct cw_identity identity = cw_identity_from_json(container);
	const char *tunable;
	json_t *why;

	json_object_foreach(cw_json_at(container, "tuning_refused"), tunable, why)
		(void)json_array_append_new(
			problems,
			json_pack("{ss++++}", "text", CW_SHORT_NAME(&identity), ": ", tunable,
				  " cannot be done: ", json_string_value(why) ?: ""));
}

json_t *cw_status_problems(const json_t *status)
{
	json_t *problems = json_array();
	const json_t *pin, *container;
	json_t *sentence;
	size_t i;

	add_other(problems, "The workloads files are not all in force",
		  cw_json_text(status, "workloads_problem"));
	if (json_is_true(cw_json_at(status, "holding")))
		add_other(
			problems, "Nobody allocates CPUs",
			"kubelet's policy is no longer static, so its last decisions are held and "
			"new containers share; go on to the step allocate");
	add_other(problems, "The gate is not in force", cw_json_text(status, "gate", "problem"));
	json_array_foreach(cw_json_at(status, "pins"), i, pin)
		if (strcmp(cw_json_text(pin, "problem"),
			   cw_condition_fault(cw_json_at(pin, "conditions"), "Placed") ?: "") != 0)
			add_other(problems, cw_json_text(pin, "target"),
				  cw_json_text(pin, "problem"));
	json_array_foreach(cw_json_at(status, "displaced"), i, sentence)
		(void)json_array_append_new(problems, json_pack("{sO}", "text", sentence));
	for (size_t j = 0; j < CW_ARRAY_SIZE(faults); j++)
		add_faults(problems, status, faults[j].type, faults[j].predicate);
	json_array_foreach(cw_json_at(status, "containers"), i, container)
		add_refusals(problems, container);
	return problems;
}
