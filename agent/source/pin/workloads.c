#include "source/pin/workloads.h"

#include <dirent.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"

#define MAX_FAULTS 16

static int read_devices(struct cw_field devices, struct cw_pin_spec *spec, struct cw_error *error)
{
	bool is_list = json_is_array(devices.value);
	size_t count = is_list ? json_array_size(devices.value) : devices.value != NULL;

	for (size_t i = 0; i < count; i++) {
		struct cw_field device = is_list ? cw_field_item(devices, i) : devices;

		if (cw_pin_spec_add_device(spec, cw_field_text(device) ?: "", error) < 0)
			return cw_field_fail(device, error, "%s", error->message);
	}
	return 0;
}

static int read_tunable(struct cw_field field, enum cw_tunable tunable, struct cw_tuning *tuning,
			struct cw_error *error)
{
	if (cw_field_expect(field, JSON_STRING, error) < 0)
		return -EINVAL;
	if (cw_tuning_set(tuning, tunable, "", cw_field_text(field), error) < 0)
		return cw_field_fail(field, error, "%s", error->message);
	return 0;
}

static int read_tuning(struct cw_field entry, struct cw_tuning *tuning, struct cw_error *error)
{
	int r = 0;

	for (enum cw_tunable tunable = 0; r == 0 && tunable < CW_TUNING_OPTIONS; tunable++) {
		struct cw_field field = cw_field_member(entry, cw_tunables[tunable].name);
		bool is_list = tunable == CW_TUNABLE_THREAD && json_is_array(field.value);

		for (size_t i = 0; r == 0 && i < (is_list ? json_array_size(field.value) : 1); i++)
			r = read_tunable(is_list ? cw_field_item(field, i) : field, tunable, tuning,
					 error);
	}
	return r;
}

static bool is_known_key(const char *key)
{
	for (enum cw_tunable tunable = 0; tunable < CW_TUNING_OPTIONS; tunable++)
		if (strcmp(key, cw_tunables[tunable].name) == 0)
			return true;
	return cw_text_has_word("target cpus cpuset devices force", key);
}

static int read_spec(struct cw_field entry, struct cw_pin_spec *spec, struct cw_error *error)
{
	struct cw_field workload = cw_field_member(entry, "target");
	struct cw_field cpus = cw_field_member(entry, "cpus");
	struct cw_field cpuset = cw_field_member(entry, "cpuset");
	struct cw_field force = cw_field_member(entry, "force");

	if (!json_is_object(entry.value))
		return cw_field_fail(entry, error,
				     "a workload is a map, such as {target: unit/NAME, cpus: 2}");
	cw_field_foreach_key(key, entry)
		if (!is_known_key(key))
			return cw_field_fail(
				cw_field_member(entry, key), error,
				"unknown key '%.100s'; a workload has a target, cpus or "
				"a cpuset, and perhaps devices, force and the tuning options of "
				"'cpuwarden pin'",
				CW_PRINTABLE(key));
	if (cw_field_expect(workload, JSON_STRING, error) < 0 ||
	    cw_field_expect(cpus, JSON_STRING, error) < 0 ||
	    cw_field_expect(cpuset, JSON_STRING, error) < 0)
		return -EINVAL;
	if (!cw_field_text(workload))
		return cw_field_fail(workload, error, "give a target, such as unit/redis-server");
	if (cw_pin_workload_parse(cw_field_text(workload), &spec->workload, error) < 0)
		return cw_field_fail(workload, error, "%s", error->message);
	if (cpus.value && cw_pin_spec_read_cpus(spec, "", cw_field_text(cpus), NULL, error) < 0 &&
	    cw_field_text(cpus))
		return cw_field_fail(cpus, error, "%s", error->message);
	if (cw_pin_spec_read_cpus(spec, "", cw_field_text(cpus), cw_field_text(cpuset), error) < 0)
		return cw_field_fail(cpuset, error, "%s", error->message);
	if (cw_field_expect(force, JSON_STRING, error) < 0)
		return -EINVAL;
	if (cw_pin_spec_read_force(spec, "", cw_field_text(force), error) < 0)
		return cw_field_fail(force, error, "%s", error->message);
	return read_tuning(entry, &spec->demand.tuning, error)
		       ?: read_devices(cw_field_member(entry, "devices"), spec, error);
}

int cw_workloads_check_unique(const struct cw_workloads *workloads,
			      const struct cw_declaration *declaration, struct cw_error *error)
{
	const char *workload = declaration->spec.workload.text;

	for (const struct cw_declaration *other = workloads->each; other < declaration; other++) {
		if (strcmp(other->spec.workload.text, workload) != 0)
			continue;
		cw_field_describe(other->field, error, "keep one of the two");
		return cw_field_fail(declaration->field, error, "%s is declared already, at %s",
				     workload, error->message);
	}
	return 0;
}

static int add(struct cw_workloads *workloads, struct cw_field entry, struct cw_error *error)
{
	struct cw_declaration *larger;
	int r;

	if (workloads->count == CW_MAX_CPUS)
		return cw_field_fail(entry, error, "there can be at most %d workloads",
				     CW_MAX_CPUS);
	larger = reallocarray(workloads->each, workloads->count + 1, sizeof(*larger));
	if (!larger)
		return cw_fail_oom(error);
	workloads->each = larger;
	larger += workloads->count;
	*larger = (struct cw_declaration){ .field = entry };
	r = read_spec(entry, &larger->spec, error)
		    ?: cw_workloads_check_unique(workloads, larger, error);
	workloads->count += r == 0;
	return r;
}

/* Discards later messages, so that the first error's message is kept. */
#define UNLESS_FAILED(result, error) ((result) < 0 ? &(struct cw_error){ "" } : (error))

/* Each document is one workload, or a list of them. */
static int read_file(struct cw_workloads *workloads, const char *path, struct cw_error *error)
{
	struct cw_document **documents =
		reallocarray(workloads->documents, workloads->document_count + 1, sizeof(void *));
	struct cw_field roots;
	int r, faults = 0;

	if (!documents)
		return cw_fail_oom(error);
	workloads->documents = documents;
	r = cw_document_read(path, &documents[workloads->document_count], error);
	if (r < 0)
		return r;
	roots = cw_document_roots(documents[workloads->document_count++]);
	for (size_t i = 0; i < json_array_size(roots.value); i++) {
		struct cw_field root = cw_field_item(roots, i);
		bool is_list = json_is_array(root.value);

		for (size_t j = 0; j < (is_list ? json_array_size(root.value) : 1); j++) {
			int added = add(workloads, is_list ? cw_field_item(root, j) : root,
					UNLESS_FAILED(r, error));

			r = r ?: added;
			/* Each message costs a search of the document. */
			if (added < 0 && ++faults == MAX_FAULTS)
				return r;
		}
	}
	return r;
}

/* Kubernetes keeps the files of a ConfigMap in folders whose names begin with two dots. */
static int is_listed(const struct dirent *entry)
{
	return strcmp(entry->d_name, ".") != 0 && !cw_text_after(entry->d_name, "..");
}

/* An editor's hidden files can end in .yaml too. */
static const char *why_not_read(const char *name)
{
	const char *type = strrchr(name, '.') ?: "";

	if (*name == '.')
		return "it is hidden";
	if (strcasecmp(type, ".yaml") != 0 && strcasecmp(type, ".yml") != 0 &&
	    strcasecmp(type, ".json") != 0)
		return "its name does not end in .yaml, .yml or .json";
	return NULL;
}

static int read_entry(struct cw_workloads *workloads, const char *folder, const char *name,
		      struct cw_error *error)
{
	const char *why_not = why_not_read(name);
	char path[PATH_MAX + NAME_MAX + 1];
	struct cw_error remark;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	if (!why_not)
		return read_file(workloads, path, error);
	cw_error_format(&remark, "%.500s is not read, because %s", CW_PRINTABLE(path), why_not);
	workloads->remarks = workloads->remarks ?: json_array();
	(void)json_array_append_new(workloads->remarks, cw_json_from_text(remark.message));
	return 0;
}

int cw_workloads_read(struct cw_workloads *workloads, const char *path, bool may_be_missing,
		      struct cw_error *error)
{
	CW_AUTO_FREE struct dirent **files = NULL;
	int count = scandir(path, &files, is_listed, alphasort), r = 0;

	if (count < 0 && errno == ENOTDIR)
		return read_file(workloads, path, error);
	if (count < 0 && (errno != ENOENT || !may_be_missing))
		return cw_fail(error, cw_errno(), "cannot read %s: %m", path);
	for (int i = 0; i < count; i++) {
		int result = read_entry(workloads, path, files[i]->d_name, UNLESS_FAILED(r, error));

		r = r ?: result;
		free(files[i]);
	}
	return r;
}

void cw_workloads_clear(struct cw_workloads *workloads)
{
	for (size_t i = 0; i < workloads->document_count; i++)
		cw_document_free(&workloads->documents[i]);
	free(workloads->documents);
	free(workloads->each);
	json_decref(workloads->remarks);
	*workloads = (struct cw_workloads){ 0 };
}
