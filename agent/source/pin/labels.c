#include "source/pin/labels.h"

#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/log.h"
#include "source/pin/change.h"
#include "source/pin/container_cgroup.h"
#include "source/pin/pin.h"
#include "source/pin/record.h"
#include "source/pin/tracking.h"

/* An image's author is not root on this machine, so labels inherited from the image are ignored. */
static const char *own_label(const json_t *container, const json_t *inherited, const char *name)
{
	const json_t *value;
	char key[64];

	snprintf(key, sizeof(key), CW_LABEL_PREFIX "%s", name);
	value = cw_json_at(container, "Labels", key);
	return json_equal(value, json_object_get(inherited, key)) ? NULL : json_string_value(value);
}

/*
 * Returns -ENOENT if the container asks for nothing, and -ENODATA if its image is gone, so that its
 * own labels cannot be told from the image's.
 */
static int read_labels(const struct cw_containers *containers, const json_t *container,
		       struct cw_pin_spec *spec, struct cw_error *error)
{
	const json_t *inherited =
		json_object_get(containers->listing.images, cw_json_text(container, "ImageID"));
	const char *cpus = own_label(container, inherited, "cpus");
	const char *cpuset = own_label(container, inherited, "cpuset");

	if (!containers->pins->config.reads_labels ||
	    (!own_label(container, NULL, "cpus") && !own_label(container, NULL, "cpuset")))
		return -ENOENT;
	if (json_is_null(inherited))
		return cw_fail(
			error, -ENODATA,
			"its image is gone, so its label may come from that; pin it by name");
	if (!cpus && !cpuset)
		return cw_fail(
			error, -EPERM,
			"its image has the same label, and an image cannot ask for CPUs; pin "
			"it by name");
	for (enum cw_tunable tunable = 0; tunable < CW_TUNING_OPTIONS; tunable++)
		if (cw_tuning_set(&spec->demand.tuning, tunable, "the label " CW_LABEL_PREFIX,
				  own_label(container, inherited, cw_tunables[tunable].name),
				  error) < 0)
			return -EINVAL;
	return cw_pin_spec_read_force(spec, "the label " CW_LABEL_PREFIX,
				      own_label(container, inherited, "force"), error)
		       ?: cw_pin_spec_read_cpus(spec, "the label " CW_LABEL_PREFIX, cpus, cpuset,
						error);
}

/* The container in whose cgroup the pin runs or last ran, if it still exists; else NULL. */
static const json_t *container_of(const struct cw_containers *containers, const struct cw_pin *pin)
{
	char id[CW_ENGINE_ID_SIZE];

	if (!cw_pin_is_in_force(pin) || pin->terms.spec.workload.kind != containers->kind ||
	    !cw_container_cgroup_parse(containers->kind, pin->terms.cgroup, id))
		return NULL;
	return json_object_get(containers->listing.by_id, id);
}

/*
 * A pin by label follows its container through a rename. Once that container is removed, the pin
 * goes to whichever container has the name.
 */
static const json_t *labelled_container(const struct cw_containers *containers,
					const struct cw_pin *pin)
{
	const json_t *own = container_of(containers, pin);
	const json_t *named = json_object_get(containers->listing.by_name,
					      cw_pin_workload_name(&pin->terms.spec.workload));

	cw_pins_foreach(other, pin->pins)
		if (!own && container_of(containers, other) == named)
			return NULL;
	return own ?: named;
}

/* Returns whether the pin is to stay, and if so under which name. */
static bool stays(const struct cw_containers *containers, const struct cw_pin *pin,
		  struct cw_pin_spec *spec)
{
	const json_t *container = labelled_container(containers, pin);
	struct cw_pin_spec label = { .workload = pin->terms.spec.workload };
	int r = read_labels(containers, container, &label, &(struct cw_error){ "" });
	const struct cw_pin *named;

	*spec = pin->terms.spec;
	/* The hook reported this container after the listing was made. */
	if (pin->cgroup_id && containers->listing.is_outdated && !container_of(containers, pin))
		return true;
	if ((r != -ENODATA && (r < 0 || !cw_pin_spec_equal(&label, spec))) ||
	    !cw_container_name(containers->kind, container, &spec->workload))
		return false;
	/* A pin by name comes before a label. */
	named = cw_pins_find(pin->pins, &spec->workload);
	if (named && named->terms.origin != CW_PIN_BY_LABEL)
		return false;
	/* A pin that never had CPUs is dropped while its container is stopped. */
	return !cw_cpuset_is_empty(&pin->terms.cpus) ||
	       json_object_get(containers->cgroups, cw_json_text(container, "Id"));
}

static int review_label_pins(struct cw_containers *containers, struct cw_error *error)
{
	CW_AUTO(cw_pin_change_clear) struct cw_pin_change change = { .pins = containers->pins };

	cw_pins_foreach(pin, containers->pins) {
		struct cw_pin_edit *edit;
		struct cw_pin_spec spec;

		if (!cw_pin_is_in_force(pin) || pin->terms.origin != CW_PIN_BY_LABEL ||
		    pin->terms.spec.workload.kind != containers->kind)
			continue;
		if (!stays(containers, pin, &spec)) {
			cw_pins_set_former(pin->pins, &pin->terms.spec, &pin->terms.cpus);
			(void)cw_pin_change_remove(&change, pin);
		} else if (!cw_pin_spec_equal(&spec, &pin->terms.spec) &&
			   (edit = cw_pin_change_set(&change, pin, &spec, CW_PIN_BY_LABEL, NULL))) {
			edit->may_wait = true;
		}
	}
	return cw_pin_change_commit(&change, error);
}

static void refuse(struct cw_pins *pins, const struct cw_pin_workload *workload, json_t *cgroup,
		   const char *why)
{
	struct cw_incident incident = {
		.kind = CW_KIND_REFUSAL,
		.noticed_ns = cw_now(),
		.container = cw_pin_identity(workload),
		.cpu = -1,
	};

	if (cw_json_at(cgroup, "refused"))
		return;
	(void)json_object_set(cgroup, "refused", json_true());
	cw_incident_set_reported(&incident, why);
	pins->config.report(pins->config.context, &incident);
}

static int pin_by_label(struct cw_pins *pins, const struct cw_pin_spec *spec, const char *path,
			struct cw_error *error)
{
	CW_AUTO(cw_pin_change_clear) struct cw_pin_change change = { .pins = pins };
	struct cw_pin_edit *edit = cw_pin_change_set(&change, NULL, spec, CW_PIN_BY_LABEL, NULL);
	int r;

	if (edit) {
		edit->may_wait = true;
		(void)cw_text_copy(edit->terms.cgroup, CW_CGROUP_PATH_SIZE, path);
	}
	r = cw_pin_change_commit(&change, error);
	if (r == 0)
		cw_pins_set_former(pins, spec, &(struct cw_cpuset){ 0 });
	return r;
}

static bool is_infra_container(const struct cw_pin_workload *workload, const char *path)
{
	char parent[CW_CGROUP_PATH_SIZE];

	return cw_is_infra_name(workload->text) && cw_text_copy(parent, sizeof(parent), path) &&
	       cw_cgroup_path_ascend(parent) && cw_container_cgroup_is_pods(parent);
}

static void refuse_pod_without_cgroup(const struct cw_containers *containers, const json_t *pod)
{
	struct cw_pin_workload workload;
	const json_t *member;
	json_t *cgroup = NULL;
	size_t i;

	json_array_foreach(cw_json_at(pod, "Containers"), i, member)
		cgroup = cgroup ?: json_object_get(containers->cgroups, cw_json_text(member, "Id"));
	if (cgroup && containers->pins->config.reads_labels && cw_container_asks_for_cpus(pod) &&
	    cw_container_name(containers->kind, pod, &workload))
		refuse(containers->pins, &workload, cgroup,
		       "this pod has no cgroup of its own; put the label on each of its "
		       "containers");
}

static void place(struct cw_containers *containers, const json_t *container)
{
	json_t *cgroup = json_object_get(containers->cgroups, cw_json_text(container, "Id"));
	const char *path = cw_json_text(cgroup, "path");
	struct cw_pins *pins = containers->pins;
	struct cw_pin_spec spec = { 0 };
	struct cw_error error;
	struct cw_pin *pin;
	int r;

	if (!cgroup || !cw_container_name(containers->kind, container, &spec.workload))
		return;
	r = is_infra_container(&spec.workload, path)
		    ? -ENOENT
		    : read_labels(containers, container, &spec, &error);
	/*
	 * A container that was pinned by name and then renamed keeps that pin, until another
	 * container starts under the old name.
	 */
	if (!cw_pins_find(pins, &spec.workload) && !cw_pins_find_by_cgroup(pins, path) &&
	    r != -ENOENT && (r < 0 || (r = pin_by_label(pins, &spec, path, &error)) < 0)) {
		refuse(pins, &spec.workload, cgroup, error.message);
		/* A full disk, an I/O error or a shortage may pass, so try again later. */
		containers->must_ask_again |= r == -ENOSPC || r == -EIO || cw_is_shortage(r);
	}

	pin = cw_pins_find(pins, &spec.workload);
	if (pin) {
		pin->has_label = r == 0;
		pin->label = spec;
		if (pin->cgroup_id && strcmp(pin->terms.cgroup, path) != 0)
			cw_log_info("%s is another container now, which takes over CPUs %s from "
				    "the one that had the name",
				    spec.workload.text, CW_CPULIST(&pin->terms.cpus));
		cw_pin_move(pin, path);
		cw_pin_attach(pin, (uint64_t)json_integer_value(cw_json_at(cgroup, "made")));
	}
	/* If the container is pinned later, its delay must not be counted from its creation. */
	(void)json_object_del(cgroup, "made");
}

void cw_labels_review(struct cw_containers *containers)
{
	struct cw_error error;
	json_t *container;
	const char *id;

	if (review_label_pins(containers, &error) < 0) {
		cw_log_warning("cannot follow the containers' labels: %s; will try again",
			       error.message);
		containers->must_ask_again = true;
	}
	json_object_foreach(containers->listing.by_id, id, container)
		if (json_object_get(containers->cgroups, id))
			place(containers, container);
		else
			refuse_pod_without_cgroup(containers, container);
	cw_retry_now(&containers->pins->check);
}

/*
 * The name has been reused, so the earlier container is gone. Drops that container's pin by label,
 * unless the new labels ask for the same.
 */
static void drop_predecessor(struct cw_containers *containers, const json_t *container)
{
	CW_AUTO(cw_pin_change_clear) struct cw_pin_change change = { .pins = containers->pins };
	struct cw_pin_spec spec = { 0 };
	struct cw_error error;
	struct cw_pin *pin = cw_container_name(containers->kind, container, &spec.workload)
				     ? cw_pins_find(containers->pins, &spec.workload)
				     : NULL;

	if (!pin || pin->terms.origin != CW_PIN_BY_LABEL || pin->cgroup_id ||
	    (read_labels(containers, container, &spec, &error) == 0 &&
	     cw_pin_spec_equal(&spec, &pin->terms.spec)))
		return;
	cw_pins_set_former(pin->pins, &pin->terms.spec, &pin->terms.cpus);
	(void)cw_pin_change_remove(&change, pin);
	(void)cw_pin_change_commit(&change, &error);
}

bool cw_pins_place_starting(struct cw_pins *pins, const char *id, json_t *description)
{
	struct cw_containers *containers = pins->containers[CW_PIN_PODMAN];
	const json_t *container = description ?: json_object_get(containers->known, id);
	const char *path = cw_json_text(containers->cgroups, id, "path");

	if (!*path || cw_pins_find_by_cgroup(pins, path))
		return true;
	if (!container)
		return false;
	containers->listing.images = containers->listing.images ?: json_object();
	(void)json_object_set(containers->listing.images, cw_json_text(container, "ImageID"),
			      cw_json_at(container, "ImageLabels"));
	drop_predecessor(containers, container);
	place(containers, container);
	return true;
}

bool cw_pins_need_hook(const struct cw_pins *pins)
{
	cw_pins_foreach(pin, pins)
		if (pin->terms.spec.workload.kind == CW_PIN_PODMAN)
			return true;
	return pins->config.reads_labels;
}
