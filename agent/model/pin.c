#include "model/pin.h"

#include <string.h>

#include "base/json.h"
#include "base/quantity.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define DEFAULT_UNIT_TYPE ".service"

const char *cw_pin_kind_name(enum cw_pin_kind kind)
{
	static const char *const names[CW_PIN_KIND_COUNT] = { "unit", "docker", "podman", "cgroup",
							      "vm" };

	return names[kind];
}

const char *cw_pin_workload_name(const struct cw_pin_workload *workload)
{
	return strchr(workload->text, '/') + 1;
}

static bool consists_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
}

/* Like systemctl, this takes a name without a unit type for a service. */
static int append_unit(char *text, const char *name, struct cw_error *error)
{
	const char *type = strrchr(name, '.') ?: "";
	bool has_type = cw_text_has_word(".service .scope .slice", type);

	if (!consists_of(name, ALPHANUMERIC ":-_.@\\") || type == name)
		return cw_fail(error, -EINVAL, "'%.300s' is not the name of a unit",
			       CW_PRINTABLE(name));
	if (cw_text_has_word(".socket .target .timer .path .mount .automount .swap .device", type))
		return cw_fail(error, -EINVAL,
			       "%s runs no workload; pin a service, a scope or a slice", name);
	stpcpy(stpcpy(text, name), has_type ? "" : DEFAULT_UNIT_TYPE);
	if (strstr(text, "@" DEFAULT_UNIT_TYPE))
		return cw_fail(error, -EINVAL,
			       "%s is a template, and its instances cannot share CPUs; pin each",
			       text);
	return 0;
}

static int append_cgroup(char *text, const char *path, struct cw_error *error)
{
	char *end = text;

	if (!cw_text_is_utf8(path) || strchr(path, '\n'))
		return cw_fail(error, -EINVAL, "'%.300s' is not a cgroup's path in UTF-8",
			       CW_PRINTABLE(path));
	for (const char *part = path; *(part += strspn(part, "/")); part += strcspn(part, "/")) {
		size_t length = strcspn(part, "/");

		if (length <= 2 && strspn(part, ".") == length)
			return cw_fail(error, -EINVAL, "a cgroup's path cannot have '.' or '..'");
		if (end != text)
			*end++ = '/';
		end = mempcpy(end, part, length);
	}
	*end = '\0';
	return *text ? 0 : cw_fail(error, -EINVAL, "the root cgroup cannot be pinned");
}

static int append_container(char *text, const char *name, struct cw_error *error)
{
	if (!consists_of(name, ALPHANUMERIC "_.-"))
		return cw_fail(error, -EINVAL, "'%.300s' is not the name of a container",
			       CW_PRINTABLE(name));
	stpcpy(text, name);
	return 0;
}

static int append_vm(char *text, const char *name, struct cw_error *error)
{
	if (!*name || strchr(name, '/') || strcmp(CW_PRINTABLE(name), name) != 0)
		return cw_fail(error, -EINVAL, "'%.300s' is not the name of a virtual machine",
			       CW_PRINTABLE(name));
	stpcpy(text, name);
	return 0;
}

int cw_pin_workload_make(enum cw_pin_kind kind, const char *name, struct cw_pin_workload *workload,
			 struct cw_error *error)
{
	char text[2 * CW_NAME_SIZE];
	char *rest = stpcpy(stpcpy(text, cw_pin_kind_name(kind)), "/");
	int r = 0;

	if (strlen(name) < CW_NAME_SIZE)
		r = (kind == CW_PIN_UNIT     ? append_unit
		     : kind == CW_PIN_CGROUP ? append_cgroup
		     : kind == CW_PIN_VM     ? append_vm
					     : append_container)(rest, name, error);
	if (r < 0)
		return r;
	workload->kind = kind;
	if (strlen(name) >= CW_NAME_SIZE || !cw_text_copy(workload->text, CW_NAME_SIZE, text))
		return cw_fail(error, -EINVAL, "a target has %d bytes at most", CW_NAME_SIZE - 1);
	return 0;
}

int cw_pin_workload_parse(const char *text, struct cw_pin_workload *workload,
			  struct cw_error *error)
{
	for (enum cw_pin_kind kind = 0; kind < CW_PIN_KIND_COUNT; kind++) {
		const char *rest = cw_text_after(text, cw_pin_kind_name(kind));

		if (rest && *rest == '/')
			return cw_pin_workload_make(kind, rest + 1, workload, error);
	}
	return cw_fail(
		error, -EINVAL,
		"'%.300s' is no target; give unit/NAME, docker/NAME, podman/NAME, vm/NAME or "
		"cgroup/PATH",
		CW_PRINTABLE(text));
}

struct cw_identity cw_pin_identity(const struct cw_pin_workload *workload)
{
	struct cw_identity identity = { .namespace = CW_HOST_NAMESPACE };

	(void)cw_text_copy(identity.pod_uid, CW_NAME_SIZE, workload->text);
	(void)cw_text_copy(identity.pod, CW_NAME_SIZE, cw_pin_kind_name(workload->kind));
	(void)cw_text_copy(identity.name, CW_NAME_SIZE, cw_pin_workload_name(workload));
	return identity;
}

int cw_pin_spec_read_cpus(struct cw_pin_spec *spec, const char *prefix, const char *cpus,
			  const char *cpuset, struct cw_error *error)
{
	int64_t milli = 0;

	if (!cpus && !cpuset)
		return cw_fail(error, -EINVAL, "give %scpus or %scpuset", prefix, prefix);
	if (cpus && (cw_quantity_parse_milli(cpus, &milli) < 0 || milli < 1000 ||
		     milli % 1000 != 0 || milli > CW_MAX_CPUS * INT64_C(1000)))
		return cw_fail(error, -EINVAL,
			       "%scpus cannot be '%.200s'; give a whole number from 1 to %d",
			       prefix, CW_PRINTABLE(cpus), CW_MAX_CPUS);
	spec->demand.cpu_milli = milli;
	if (!cpuset)
		return 0;
	if (cw_cpuset_read("cpuset", cpuset, &spec->demand.cpuset, error) < 0)
		return cw_fail(error, -EINVAL, "%s%s", prefix, error->message);
	if (cpus && milli / 1000 != cw_cpuset_count(&spec->demand.cpuset))
		return cw_fail(error, -EINVAL,
			       "%scpuset has %d CPUs and %scpus says %d; give only one of them",
			       prefix, cw_cpuset_count(&spec->demand.cpuset), prefix,
			       (int)(milli / 1000));
	spec->demand.cpu_milli = cw_cpuset_count(&spec->demand.cpuset) * INT64_C(1000);
	return 0;
}

int cw_pin_spec_read_force(struct cw_pin_spec *spec, const char *prefix, const char *text,
			   struct cw_error *error)
{
	if (text && cw_boolean_parse(text, &spec->demand.is_forced) < 0)
		return cw_fail(error, -EINVAL, "%sforce cannot be '%.200s'; use true or false",
			       prefix, CW_PRINTABLE(text));
	return 0;
}

int cw_pin_spec_add_device(struct cw_pin_spec *spec, const char *device, struct cw_error *error)
{
	if (spec->demand.device_count == CW_MAX_DEVICES)
		return cw_fail(error, -EINVAL, "give at most %d devices", CW_MAX_DEVICES);
	if (!*device || !cw_text_is_utf8(device) ||
	    !cw_text_copy(spec->devices[spec->demand.device_count], CW_DEVICE_NAME_SIZE, device))
		return cw_fail(error, -EINVAL, "'%.200s' is no PCI address or interface name",
			       CW_PRINTABLE(device));
	spec->demand.device_count++;
	return 0;
}

bool cw_pin_spec_equal(const struct cw_pin_spec *a, const struct cw_pin_spec *b)
{
	if (strcmp(a->workload.text, b->workload.text) != 0 ||
	    a->demand.cpu_milli != b->demand.cpu_milli ||
	    !cw_cpuset_equal(&a->demand.cpuset, &b->demand.cpuset) ||
	    a->demand.is_forced != b->demand.is_forced ||
	    a->demand.device_count != b->demand.device_count ||
	    !cw_tuning_equal(&a->demand.tuning, &b->demand.tuning))
		return false;
	for (size_t i = 0; i < a->demand.device_count; i++)
		if (strcmp(a->devices[i], b->devices[i]) != 0)
			return false;
	return true;
}

bool cw_pin_spec_fits(const struct cw_pin_spec *spec, const struct cw_cpuset *cpus)
{
	return cw_cpuset_count(cpus) * INT64_C(1000) == spec->demand.cpu_milli &&
	       cw_cpuset_is_subset(&spec->demand.cpuset, cpus);
}

json_t *cw_pin_spec_to_json(const struct cw_pin_spec *spec)
{
	json_auto_t *object = json_pack("{ss s[]}", "target", spec->workload.text, "devices");

	for (size_t i = 0; i < spec->demand.device_count; i++)
		if (json_array_append_new(cw_json_at(object, "devices"),
					  json_string(spec->devices[i])) < 0)
			return NULL;
	return cw_demand_add_to_json(object, &spec->demand, CW_AMOUNT_COUNT) < 0
		       ? NULL
		       : CW_TAKE_PTR(object);
}

int cw_pin_spec_from_json(const json_t *object, struct cw_pin_spec *spec, struct cw_error *error)
{
	const json_t *device;
	char count[32];
	size_t i;
	int r;

	*spec = (struct cw_pin_spec){ 0 };
	snprintf(count, sizeof(count), "%lld", json_integer_value(cw_json_at(object, "count")));
	r = cw_pin_workload_parse(cw_json_text(object, "target"), &spec->workload, error);
	r = r
		    ?: cw_pin_spec_read_cpus(spec, "", count,
					     json_string_value(cw_json_at(object, "cpuset")),
					     error);
	r = r ?: cw_demand_from_json(object, CW_AMOUNT_COUNT, &spec->demand, error);
	/* The devices are counted again as their names are added. */
	spec->demand.device_count = 0;
	json_array_foreach(cw_json_at(object, "devices"), i, device)
		r = r ?: cw_pin_spec_add_device(spec, json_string_value(device) ?: "", error);
	return r;
}
