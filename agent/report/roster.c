#include "report/roster.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/json.h"
#include "model/pin.h"

/* No message has room for more names, and each name is tested against every owner. */
#define MAX_CHOICES 128

#define WORKLOAD_OF(identity) name_workload(identity, (char[CW_FULL_NAME_SIZE]){ "" })

/*
 * A pin's identity has its kind in place of a pod name, but pins of one kind are separate
 * workloads.
 */
static bool is_pin(const struct cw_identity *identity)
{
	for (enum cw_pin_kind kind = 0; kind < CW_PIN_KIND_COUNT; kind++)
		if (strcmp(identity->pod, cw_pin_kind_name(kind)) == 0)
			return strcmp(identity->namespace, CW_HOST_NAMESPACE) == 0;
	return false;
}

static const char *name_workload(const struct cw_identity *identity, char *text)
{
	if (is_pin(identity))
		return cw_identity_format(identity, text);
	snprintf(text, CW_FULL_NAME_SIZE, "%s/%s", identity->namespace, identity->pod);
	return text;
}

void cw_roster_clear(struct cw_roster *roster)
{
	json_decref(CW_TAKE_PTR(roster->owners));
}

bool cw_roster_add(struct cw_roster *roster, const struct cw_identity *owner)
{
	const char *full_name = CW_FULL_NAME(owner);

	if (cw_json_at(roster->owners, full_name))
		return false;
	roster->owners = roster->owners ?: json_object();
	return json_object_set_new(roster->owners, full_name,
				   json_pack("{ss ss ss}", "namespace", owner->namespace, "pod",
					     owner->pod, "name", owner->name)) == 0 &&
	       strcmp(full_name, roster->name) == 0;
}

bool cw_roster_may_mean(const struct cw_roster *roster, const struct cw_identity *container)
{
	if (cw_json_at(roster->owners, roster->name))
		return strcmp(CW_FULL_NAME(container), roster->name) == 0;
	return cw_identity_answers_to(container, roster->name);
}

/* Whether `name` means an owner of this workload or, with `is_other`, one of any other. */
static bool reaches(const struct cw_roster *roster, const char *workload, bool is_other)
{
	const char *full_name;
	json_t *each;

	json_object_foreach(roster->owners, full_name, each) {
		struct cw_identity owner = cw_identity_from_json(each);

		if (cw_roster_may_mean(roster, &owner) &&
		    (strcmp(WORKLOAD_OF(&owner), workload) != 0) == is_other)
			return true;
	}
	return false;
}

bool cw_roster_means(const struct cw_roster *roster, const struct cw_identity *container)
{
	return cw_roster_may_mean(roster, container) &&
	       reaches(roster, WORKLOAD_OF(container), false);
}

/* "shop/db" is a pod in a namespace, but may also be a container of the pod "shop". */
static void offer(const struct cw_roster *roster, const struct cw_identity *owner, json_t *choices)
{
	const struct cw_roster trial = { WORKLOAD_OF(owner), roster->owners };

	(void)json_object_set_new(
		choices, reaches(&trial, trial.name, true) ? CW_FULL_NAME(owner) : trial.name,
		json_null());
}

static void append_keys(struct cw_error *error, json_t *object)
{
	const char *key, *separator = "";
	json_t *value;

	json_object_foreach(object, key, value)
		cw_error_format(error, "%s%s %s", error->message, CW_TAKE(separator, ","),
				CW_PRINTABLE(key));
}

int cw_roster_resolve(const struct cw_roster *roster, json_t **result, struct cw_error *error)
{
	json_auto_t *names = json_array(), *workloads = json_object(), *choices = json_object();
	const char *full_name;
	json_t *each;

	json_object_foreach(roster->owners, full_name, each) {
		struct cw_identity owner = cw_identity_from_json(each);

		if (!cw_roster_may_mean(roster, &owner))
			continue;
		if (json_array_append_new(names, json_string(full_name)) < 0 ||
		    json_object_set_new(workloads, WORKLOAD_OF(&owner), json_null()) < 0)
			return cw_fail_oom(error);
		if (json_object_size(choices) < MAX_CHOICES)
			offer(roster, &owner, choices);
	}
	if (!json_array_size(names)) {
		cw_error_format(error, roster->owners ? "there are records of"
						      : "that time has no record at all");
		append_keys(error, roster->owners);
		return -ENOENT;
	}
	if (json_object_size(workloads) > 1) {
		cw_error_format(error, "'%.200s' could mean more than one; name one of",
				roster->name);
		append_keys(error, choices);
		return -ENOTUNIQ;
	}
	*result = CW_TAKE_PTR(names);
	return 0;
}
