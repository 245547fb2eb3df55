#include "source/pin/record.h"

#include <string.h>

#include "base/json.h"
#include "base/store.h"
#include "source/pin/pin.h"

#define FILE_NAME "pins.json"
#define VERSION 1
#define FORMER_LIMIT 256

static json_t *encode_pin(const struct cw_pin_terms *pin)
{
	json_auto_t *object = cw_pin_spec_to_json(&pin->spec);

	if (json_object_update_new(
		    object, json_pack("{ss so ss sb}", "origin", cw_pin_origin_name(pin->origin),
				      "cpus", cw_json_from_cpuset(&pin->cpus), "cgroup",
				      cw_text_is_utf8(pin->cgroup) ? pin->cgroup : "", "delegates",
				      pin->delegates)) < 0)
		return NULL;
	if (pin->binds_memory && json_object_set(object, "binds_memory", json_true()) < 0)
		return NULL;
	return CW_TAKE_PTR(object);
}

static json_t *encode(const struct cw_pins *pins)
{
	json_auto_t *list = json_array();

	cw_pins_foreach(pin, pins)
		if (cw_pin_is_in_force(pin) &&
		    json_array_append_new(list, encode_pin(&pin->terms)) < 0)
			return NULL;
	return json_pack("{si sO so}", "version", VERSION, "pins", list, "former",
			 json_copy(pins->former));
}

static int decode_pin(struct cw_pins *pins, const json_t *object, struct cw_error *error)
{
	const char *cgroup = cw_json_text(object, "cgroup");
	enum cw_pin_origin origin = 0;
	struct cw_pin_spec spec;
	struct cw_pin_terms *pin;
	struct cw_pin *added;
	int r = cw_pin_spec_from_json(object, &spec, error);

	if (r < 0)
		return r;
	while (origin < CW_PIN_ORIGIN_COUNT &&
	       strcmp(cw_pin_origin_name(origin), cw_json_text(object, "origin")) != 0)
		origin++;
	if (origin == CW_PIN_ORIGIN_COUNT || cw_pins_find(pins, &spec.workload))
		return cw_fail(error, -EINVAL, "%s has no known origin, or is listed twice",
			       spec.workload.text);
	added = cw_pin_new(pins);
	if (!added)
		return cw_fail_oom(error);
	pin = &added->terms;
	*pin = (struct cw_pin_terms){ CW_PIN_IN_FORCE, spec, .origin = origin };
	pin->binds_memory = json_is_true(cw_json_at(object, "binds_memory"));
	pin->delegates = json_is_true(cw_json_at(object, "delegates"));
	if (cw_json_to_cpuset(cw_json_at(object, "cpus"), &pin->cpus) < 0 ||
	    (*cgroup && (*cgroup != '/' || !cgroup[1])) ||
	    !cw_text_copy(pin->cgroup, sizeof(pin->cgroup), cgroup))
		return cw_fail(error, -EINVAL, "%s has bad CPUs or a bad cgroup",
			       spec.workload.text);
	return 0;
}

static int decode(struct cw_pins *pins, struct cw_error *error)
{
	const json_t *list = cw_json_at(pins->saved, "pins"), *each;
	int r = json_is_array(list) ? 0 : cw_fail(error, -EINVAL, "it has no list of pins");
	size_t i;

	json_array_foreach(list, i, each)
		if (r == 0)
			r = decode_pin(pins, each, error);
	if (r < 0)
		return cw_fail(error, r, "cannot use %s/" FILE_NAME ": %s", pins->config.data_dir,
			       error->message);
	(void)json_object_update(pins->former, cw_json_at(pins->saved, "former"));
	return 0;
}

int cw_pins_load(struct cw_pins *pins, struct cw_error *error)
{
	int r = cw_store_read(pins->config.data_dir, FILE_NAME, VERSION, &pins->saved, error);

	if (r == -ENOENT)
		return 0;
	if (r == 0)
		r = decode(pins, error);
	/* Going on without the record would give the pins' CPUs to others. */
	if (r < 0)
		return cw_fail(error, r, "%s; mend it, or move it away and pin again",
			       error->message);
	return 0;
}

int cw_pins_remove_record(const char *data_dir, struct cw_error *error)
{
	return cw_store_remove(data_dir, FILE_NAME, error);
}

int cw_pins_save(struct cw_pins *pins, struct cw_error *error)
{
	const char *data_dir = pins->config.data_dir;
	json_auto_t *record = encode(pins);
	int r;

	if (!record)
		return cw_fail_oom(error);
	if (!json_array_size(cw_json_at(record, "pins")) && !json_object_size(pins->former)) {
		json_decref(CW_TAKE_PTR(record));
		r = pins->saved ? cw_pins_remove_record(data_dir, error) : 0;
	} else if (json_equal(record, pins->saved) && cw_store_exists(data_dir, FILE_NAME)) {
		return 0;
	} else {
		r = cw_store_write(data_dir, FILE_NAME, record, error);
	}
	if (r < 0)
		return r;
	json_decref(CW_TAKE(pins->saved, json_incref(record)));
	return 0;
}

/* CPUs that were chosen with idle siblings do not suit a pin without them, and vice versa. */
static const char *former_key(const struct cw_pin_spec *spec, struct cw_error *key)
{
	cw_error_format(key, "%s%s", spec->workload.text,
			cw_pin_spec_idles_siblings(spec) ? " idle-siblings" : "");
	return key->message;
}

void cw_pins_set_former(struct cw_pins *pins, const struct cw_pin_spec *spec,
			const struct cw_cpuset *cpus)
{
	struct cw_error key;

	(void)json_object_del(pins->former, former_key(spec, &key));
	if (cw_cpuset_is_empty(cpus))
		return;
	if (json_object_size(pins->former) >= FORMER_LIMIT)
		(void)json_object_del(pins->former,
				      json_object_iter_key(json_object_iter(pins->former)));
	(void)json_object_set_new(pins->former, key.message, cw_json_from_cpuset(cpus));
}

struct cw_cpuset cw_pins_former(const struct cw_pins *pins, const struct cw_pin_spec *spec)
{
	struct cw_cpuset cpus = { 0 };
	struct cw_error key;

	(void)cw_json_to_cpuset(json_object_get(pins->former, former_key(spec, &key)), &cpus);
	return cpus;
}
