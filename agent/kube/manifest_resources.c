#include "kube/manifest_resources.h"

#include <string.h>

#include "base/quantity.h"
#include "base/text.h"

static bool is_compute(const char *name)
{
	return strcmp(name, "cpu") == 0 || strcmp(name, "memory") == 0 ||
	       cw_text_after(name, "hugepages-");
}

static int parse_amount(const char *name, const char *text, int64_t *amount)
{
	if (!text)
		return -EINVAL;
	return strcmp(name, "cpu") == 0 ? cw_quantity_parse_milli(text, amount)
					: cw_quantity_parse(text, amount);
}

static bool is_known(const char *name, bool of_pod)
{
	return is_compute(name) || strcmp(name, "ephemeral-storage") == 0 || strchr(name, '/') ||
	       (of_pod && strcmp(name, "pids") == 0);
}

static int check_amount(struct cw_field field, bool of_pod, struct cw_error *error)
{
	const char *name = field.name, *text = cw_field_text(field);
	int64_t amount;
	int r;

	if (!is_known(name, of_pod))
		return cw_field_fail(field, error,
				     "unknown resource '%s'; use cpu, memory, ephemeral-storage, "
				     "hugepages-SIZE or VENDOR/NAME",
				     name);
	r = cw_field_expect(field, JSON_STRING, error);
	if (r < 0)
		return r;
	r = parse_amount(name, text, &amount);
	if (r == -ERANGE)
		return cw_field_fail(field, error, "%s: '%s' is out of range", name, text);
	if (r < 0)
		return cw_field_fail(
			field, error, "%s: '%s' is not a quantity, such as %s", name, text ?: "",
			strcmp(name, "cpu") == 0 ? "2, 1.5 or 500m" : "1, 512Mi or 2Gi");
	return 0;
}

static int check_list(struct cw_field list, bool of_pod, struct cw_error *error)
{
	int r = cw_field_expect(list, JSON_OBJECT, error);

	if (r < 0)
		return r;
	cw_field_foreach_key(name, list) {
		r = check_amount(cw_field_member(list, name), of_pod, error);
		if (r < 0)
			return r;
	}
	return 0;
}

/* An amount that cannot be parsed counts as absent. */
static struct cw_amounts amounts_of(struct cw_field field, const char *name)
{
	struct cw_field request = cw_field_member(cw_field_member(field, "requests"), name);
	struct cw_field limit = cw_field_member(cw_field_member(field, "limits"), name);
	struct cw_amounts amounts = { 0 };

	(void)parse_amount(name, cw_field_text(limit), &amounts.limit);
	if (parse_amount(name, cw_field_text(request), &amounts.request) < 0)
		amounts.request = amounts.limit;
	return amounts;
}

static int check_within_limit(struct cw_field field, const char *name, struct cw_error *error)
{
	struct cw_field request = cw_field_member(cw_field_member(field, "requests"), name);
	struct cw_field limit = cw_field_member(cw_field_member(field, "limits"), name);
	struct cw_amounts amounts = amounts_of(field, name);

	if (amounts.limit && amounts.request > amounts.limit)
		return cw_field_fail(request, error,
				     "the %s request %s is above its limit %s; lower it or raise "
				     "the limit",
				     name, cw_field_text(request), cw_field_text(limit));
	return 0;
}

int cw_resources_check(struct cw_field field, bool of_pod, struct cw_error *error)
{
	int r = cw_field_expect(field, JSON_OBJECT, error);

	if (r < 0)
		return r;
	cw_field_foreach_key(key, field) {
		struct cw_field member = cw_field_member(field, key);

		if (strcmp(key, "claims") == 0)
			continue;
		if (strcmp(key, "limits") != 0 && strcmp(key, "requests") != 0)
			return cw_field_fail(member, error,
					     "unknown key '%s' under resources; "
					     "use limits, requests or claims",
					     key);
		r = check_list(member, of_pod, error);
		if (r < 0)
			return r;
	}
	r = check_within_limit(field, "cpu", error);
	return r < 0 ? r : check_within_limit(field, "memory", error);
}

static bool names_compute(struct cw_field list)
{
	cw_field_foreach_key(name, list)
		if (is_compute(name))
			return true;
	return false;
}

struct cw_resources cw_resources_read(struct cw_field field)
{
	return (struct cw_resources){
		.cpu = amounts_of(field, "cpu"),
		.memory = amounts_of(field, "memory"),
		.names_compute = names_compute(cw_field_member(field, "requests")) ||
				 names_compute(cw_field_member(field, "limits")),
	};
}

int64_t cw_resources_count(struct cw_field field, const char *resource)
{
	return amounts_of(field, resource).request;
}

bool cw_resources_are_empty(const struct cw_resources *resources)
{
	return !resources->cpu.request && !resources->cpu.limit && !resources->memory.request &&
	       !resources->memory.limit;
}

/*
 * Kubelet compares a pod's summed requests with its summed limits. No request is above its limit,
 * so that comes to the same as asking this of each container.
 */
const char *cw_resources_shortfall(const struct cw_resources *resources)
{
	if (!resources->cpu.limit)
		return resources->memory.limit ? "no CPU limit" : "no CPU or memory limit";
	if (!resources->memory.limit)
		return "no memory limit";
	if (resources->cpu.request != resources->cpu.limit)
		return "the CPU request is below the limit";
	if (resources->memory.request != resources->memory.limit)
		return "the memory request is below the limit";
	return NULL;
}
