/* The pins as the data directory has them. docs/architecture.md describes the format. */
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"
#include "source/pin/internal.h"

#define FILE_NAME "pins.json"
#define VERSION 1
#define SIZE_LIMIT (16 * 1024 * 1024)

static json_t *encode_pin(const struct cw_pin *pin)
{
	json_auto_t *object = cw_pin_spec_to_json(&pin->spec), *nodes = json_array();

	for (size_t i = 0; i < pin->spec.device_count; i++)
		(void)json_array_append_new(nodes, json_integer((json_int_t)pin->device_nodes[i]));
	if (json_object_update_new(
		    object,
		    json_pack("{ss so sO ss sb}", "origin", cw_pin_origin_name(pin->origin), "cpus",
			      cw_json_from_cpuset(&pin->cpus), "device_nodes", nodes, "cgroup",
			      cw_text_is_utf8(pin->cgroup) ? pin->cgroup : "", "delegates",
			      pin->delegates)) < 0)
		return NULL;
	return CW_TAKE_PTR(object);
}

static json_t *encode(const struct cw_pins *pins)
{
	json_auto_t *list = json_array();

	cw_pins_foreach(pin, pins)
		if (json_array_append_new(list, encode_pin(pin)) < 0)
			return NULL;
	return json_pack("{si sO so}", "version", VERSION, "pins", list, "former",
			 json_copy(pins->former));
}

static int decode_pin(struct cw_pins *pins, const json_t *object, struct cw_error *error)
{
	const char *cgroup = cw_json_text(object, "cgroup");
	enum cw_pin_origin origin = 0;
	struct cw_pin_spec spec;
	struct cw_pin *pin;
	int r = cw_pin_spec_from_json(object, &spec, error);

	if (r < 0)
		return r;
	while (origin < CW_PIN_ORIGIN_COUNT &&
	       strcmp(cw_pin_origin_name(origin), cw_json_text(object, "origin")) != 0)
		origin++;
	if (origin == CW_PIN_ORIGIN_COUNT || cw_pins_find(pins, &spec.target))
		return cw_fail(error, -EINVAL, "%s has no known origin, or is listed twice",
			       spec.target.text);
	pin = cw_pin_new(pins, &spec, origin);
	if (!pin)
		return cw_fail_oom(error);
	for (size_t i = 0; i < spec.device_count; i++)
		pin->device_nodes[i] = (uint64_t)json_integer_value(
			json_array_get(cw_json_at(object, "device_nodes"), i));
	pin->delegates = json_is_true(cw_json_at(object, "delegates"));
	if (cw_json_to_cpuset(cw_json_at(object, "cpus"), &pin->cpus) < 0 ||
	    (*cgroup && (*cgroup != '/' || !cgroup[1])) ||
	    !cw_text_copy(pin->cgroup, sizeof(pin->cgroup), cgroup))
		return cw_fail(error, -EINVAL, "%s has bad CPUs or a bad cgroup", spec.target.text);
	return 0;
}

static int decode(struct cw_pins *pins, const char *text, size_t size, struct cw_error *error)
{
	json_error_t syntax = { 0 };
	const json_t *each;
	json_int_t version;
	size_t i;
	int r = cw_json_parse(text, size, 0, &pins->saved, &syntax);

	if (r < 0)
		return cw_fail(error, r, "line %d: %s", syntax.line, syntax.text);
	version = json_integer_value(cw_json_at(pins->saved, "version"));
	if (version != VERSION || !json_is_array(cw_json_at(pins->saved, "pins")))
		return cw_fail(error, -EINVAL, "it has version %lld, and this release reads %d",
			       version, VERSION);
	json_array_foreach(cw_json_at(pins->saved, "pins"), i, each)
		if (r == 0)
			r = decode_pin(pins, each, error);
	(void)json_object_update(pins->former, cw_json_at(pins->saved, "former"));
	return r;
}

int cw_pins_load(struct cw_pins *pins, struct cw_error *error)
{
	CW_AUTO_FREE char *text = NULL;
	char path[PATH_MAX];
	size_t size;
	int r;

	snprintf(path, sizeof(path), "%s/" FILE_NAME, pins->config.data_dir);
	r = cw_file_read(AT_FDCWD, path, SIZE_LIMIT, &text, &size);
	if (r == -ENOENT)
		return 0;
	if (r < 0)
		return cw_fail(error, r, "cannot read %s: %s", path, strerror(-r));
	/* Going on without it would give the pins' CPUs to others. */
	r = decode(pins, text, size, error);
	if (r < 0)
		return cw_fail(error, r,
			       "cannot use %s: %s; mend it, or move it away and pin again", path,
			       error->message);
	return 0;
}

int cw_pins_remove_record(const char *data_dir, struct cw_error *error)
{
	CW_AUTO_CLOSE int fd = cw_file_open(AT_FDCWD, data_dir, O_PATH);

	if (fd >= 0 && faccessat(fd, FILE_NAME, F_OK, 0) == 0 && unlinkat(fd, FILE_NAME, 0) < 0)
		return cw_fail(error, cw_errno(), "cannot remove %s/" FILE_NAME ": %m", data_dir);
	return 0;
}

static int write_record(const char *data_dir, const json_t *record, struct cw_error *error)
{
	CW_AUTO_FREE char *text = json_dumps(record, JSON_INDENT(1));
	int r = text ? cw_file_make_directories(data_dir, 0755) : -ENOMEM;
	CW_AUTO_CLOSE int fd = r < 0 ? r : cw_file_open(AT_FDCWD, data_dir, O_RDONLY | O_DIRECTORY);

	r = fd < 0 ? fd : cw_file_replace(fd, FILE_NAME, text, strlen(text));
	/* The new name too must outlast a loss of power. */
	if (r == 0 && fsync(fd) < 0)
		r = cw_errno();
	if (r < 0)
		return cw_fail(error, r, "cannot save %s/" FILE_NAME ": %s", data_dir,
			       strerror(-r));
	return 0;
}

static bool is_on_disk(const char *data_dir)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" FILE_NAME, data_dir);
	return cw_file_exists(path);
}

int cw_pins_save(struct cw_pins *pins, struct cw_error *error)
{
	const char *data_dir = pins->config.data_dir;
	json_auto_t *record = NULL;
	int r;

	if (TAILQ_EMPTY(&pins->list) && !json_object_size(pins->former)) {
		r = pins->saved ? cw_pins_remove_record(data_dir, error) : 0;
	} else {
		record = encode(pins);
		if (!record)
			return cw_fail_oom(error);
		if (json_equal(record, pins->saved) && is_on_disk(data_dir))
			return 0;
		r = write_record(data_dir, record, error);
	}
	if (r < 0)
		return r;
	json_decref(CW_TAKE(pins->saved, json_incref(record)));
	return 0;
}
