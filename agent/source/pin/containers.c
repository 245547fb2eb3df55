#include "source/pin/containers.h"

#include <string.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/json.h"
#include "base/log.h"
#include "source/pin/call.h"
#include "source/pin/container_cgroup.h"
#include "source/pin/pin.h"

#define POLL_BACKOFF CW_BACKOFF(CW_SECOND, 20 * CW_SECOND)

static bool has_pin(const struct cw_containers *containers, bool only_stopped_labels)
{
	cw_pins_foreach(pin, containers->pins)
		if (cw_pin_is_in_force(pin) && pin->terms.spec.workload.kind == containers->kind &&
		    (!only_stopped_labels ||
		     (pin->terms.origin == CW_PIN_BY_LABEL && !pin->cgroup_id)))
			return true;
	return false;
}

static int look_up(const struct cw_containers *containers, struct cw_pin_call *call)
{
	const char *name = cw_pin_workload_name(&call->found.workload);
	const json_t *container = json_object_get(containers->listing.by_name, name);
	char *path = call->found.cgroup;

	if (!container && !call->may_be_absent)
		return cw_fail(&call->error, -ENOENT,
			       "'sudo %s ps -a' lists no container named %s; a rootless one cannot "
			       "be pinned, because its cgroup belongs to its user",
			       cw_pin_kind_name(containers->kind), name);
	(void)cw_text_copy(
		path, CW_CGROUP_PATH_SIZE,
		cw_json_text(containers->cgroups, cw_json_text(container, "Id"), "path"));
	if (!*path && !call->may_be_absent && cw_json_at(container, "Containers"))
		return cw_fail(
			&call->error, -EPERM,
			"pod %s has no cgroup of its own; pin each of its containers, as in: "
			"cpuwarden pin podman/%.200s",
			name,
			json_string_value(cw_json_at(
				json_array_get(cw_json_at(container, "Containers"), 0), "Names"))
				?: "NAME");
	if (!*path && !call->may_be_absent &&
	    strcmp(cw_json_text(container, "State"), "running") == 0)
		return cw_fail(
			&call->error, -EPERM,
			"container %s runs in no cgroup of its own that can be pinned: it is "
			"kubelet's or an ordinary user's, or has its cgroups disabled",
			name);
	return 0;
}

static void complain(struct cw_containers *containers, int code, const struct cw_error *cause)
{
	/* Runtimes other than Docker also name a cgroup by a bare id. */
	bool may_be_others =
		containers->kind == CW_PIN_DOCKER && code == -ENOENT && !has_pin(containers, false);

	if (code == -ESHUTDOWN)
		cw_log_debug("%s", cause->message);
	else if (!CW_TAKE(containers->poll.is_failing, true) &&
		 json_object_size(containers->cgroups) && !may_be_others)
		cw_log_warning("%s, so those that start are not pinned; %s", cause->message,
			       containers->listing.info->cure);
}

bool cw_container_name(enum cw_pin_kind kind, const json_t *container,
		       struct cw_pin_workload *workload)
{
	const json_t *each;
	size_t i;

	json_array_foreach(cw_json_at(container, "Names"), i, each) {
		const char *name = cw_text_after(json_string_value(each) ?: "", "/") ?: "";

		if (cw_pin_workload_make(kind, name, workload, &(struct cw_error){ "" }) == 0)
			return true;
	}
	return false;
}

/* Keeps only what pins need, because a full listing takes tens of kilobytes per container. */
static void remember(struct cw_containers *containers)
{
	struct cw_pin_workload workload;
	json_t *container;
	const char *id;

	(void)json_object_clear(containers->known);
	json_object_foreach(containers->listing.by_id, id, container)
		if (cw_container_name(containers->kind, container, &workload))
			(void)json_object_set_new(
				containers->known, id,
				json_pack("{ss ss sO* sO* sO*}", "Id", id, "target", workload.text,
					  "Names", cw_json_at(container, "Names"), "ImageID",
					  cw_json_at(container, "ImageID"), "Labels",
					  cw_container_asks_for_cpus(container)
						  ? cw_json_at(container, "Labels")
						  : NULL));
}

const char *cw_pins_name_container(const struct cw_pins *pins, const char *cgroup)
{
	char id[CW_ENGINE_ID_SIZE];

	cw_containers_foreach(containers, pins)
		if (cw_container_cgroup_parse(containers->kind, cgroup, id))
			return json_string_value(cw_json_at(containers->known, id, "target"));
	return NULL;
}

static void on_listing_ended(void *context, int code, const struct cw_error *cause)
{
	struct cw_containers *containers = context;

	if (code) {
		complain(containers, code, cause);
	} else {
		containers->poll.is_failing = false;
		remember(containers);
	}
	containers->must_ask_again = code || !cw_pins_may_write(containers->pins);
	if (!containers->must_ask_again)
		containers->listed(containers);

	cw_tailq_foreach_safe(call, &containers->questions, link)
		if (call->begun_ns <= containers->listing.asked_ns)
			cw_pin_call_finish(call, code ? cw_fail(&call->error, -EIO, "%s; %s",
								cause->message,
								containers->listing.info->cure)
						      : look_up(containers, call));
	cw_containers_poll(containers);
}

static bool may_concern_pod(void *context)
{
	const struct cw_containers *containers = context;
	const struct cw_pin_call *call;
	const json_t *cgroup;
	const char *id;

	TAILQ_FOREACH(call, &containers->questions, link)
		if (!json_object_get(containers->listing.by_name,
				     cw_pin_workload_name(&call->found.workload)))
			return true;
	/* A new container does not show whether it is in a pod without a cgroup, so ask. */
	json_object_foreach(containers->cgroups, id, cgroup)
		if (cw_container_cgroup_is_pods(cw_json_text(cgroup, "path")) ||
		    (containers->pins->config.reads_labels &&
		     !json_object_get(containers->known, id)))
			return true;
	return false;
}

bool cw_is_infra_name(const char *name)
{
	return strcmp(strrchr(name, '-') ?: "", "-infra") == 0;
}

void cw_containers_find(struct cw_containers *containers, struct cw_pin_call *call)
{
	cw_pin_call_enqueue(call, &containers->questions);
	cw_listing_begin(&containers->listing);
}

/* Whether a running container could be renamed to the name of a pin. */
static bool may_be_renamed(const struct cw_containers *containers)
{
	size_t pinned = 0;
	bool is_by_name = false;

	cw_pins_foreach(pin, containers->pins) {
		if (!cw_pin_is_in_force(pin) || pin->terms.spec.workload.kind != containers->kind)
			continue;
		is_by_name |= pin->terms.origin != CW_PIN_BY_LABEL;
		pinned += pin->terms.origin != CW_PIN_BY_LABEL && pin->cgroup_id;
	}
	return is_by_name && json_object_size(containers->cgroups) > pinned;
}

/* No cgroup event shows a rename, or the removal of a stopped container. */
static bool needs_polling(const struct cw_containers *containers)
{
	return cw_pins_may_write(containers->pins) &&
	       (has_pin(containers, true) || may_be_renamed(containers) ||
		(containers->must_ask_again && json_object_size(containers->cgroups)));
}

void cw_containers_poll(struct cw_containers *containers)
{
	if (needs_polling(containers))
		cw_retry_later(&containers->poll);
}

static CW_CALLBACK(on_poll_time, context)
{
	struct cw_containers *containers = context;

	if (needs_polling(containers))
		cw_listing_begin(&containers->listing);
}

static void poll_afresh(struct cw_containers *containers)
{
	cw_retry_cancel(&containers->poll);
	cw_backoff_reset(&containers->poll.backoff);
}

void cw_containers_review(struct cw_containers *containers)
{
	containers->must_ask_again = true;
	poll_afresh(containers);
	cw_retry_now(&containers->poll);
}

static bool exists(const struct cw_containers *containers, const char *path)
{
	CW_AUTO_CLOSE int fd =
		cw_hierarchy_open(containers->pins->config.hierarchy, CW_CONTROLLER_CPUSET, path);

	return *path && fd != -ENOENT && fd != -ENODEV;
}

/* Whether `path` merely reuses the id of a container whose real cgroup still exists. */
static bool is_namesake(const struct cw_containers *containers, const char *id, const char *path)
{
	const char *known = cw_json_text(containers->cgroups, id, "path");

	return strcmp(known, path) != 0 && exists(containers, known) &&
	       !cw_pins_find_by_cgroup(containers->pins, path);
}

bool cw_containers_note_made(struct cw_containers *containers, const char *path, uint64_t made_ns)
{
	char id[CW_ENGINE_ID_SIZE];

	if (!cw_container_cgroup_parse(containers->kind, path, id))
		return false;
	if ((!made_ns && strcmp(cw_json_text(containers->cgroups, id, "path"), path) == 0) ||
	    is_namesake(containers, id, path) ||
	    !cw_container_cgroup_is_roots(containers->pins->config.hierarchy, path))
		return true;
	(void)json_object_set_new(containers->cgroups, id,
				  json_pack("{ss sI}", "path", path, "made", (json_int_t)made_ns));
	if (!containers->pins->config.reads_labels && !has_pin(containers, false))
		return true;
	/* A cgroup that was found by a scan may have outlived its engine. */
	if (made_ns)
		cw_listing_begin_for_new_container(&containers->listing);
	else
		cw_containers_review(containers);
	return true;
}

void cw_containers_note_removed(struct cw_containers *containers, const char *path)
{
	char id[CW_ENGINE_ID_SIZE];

	if (!cw_container_cgroup_parse(containers->kind, path, id) ||
	    strcmp(cw_json_text(containers->cgroups, id, "path"), path) != 0)
		return;
	(void)json_object_del(containers->cgroups, id);
	poll_afresh(containers);
	cw_containers_poll(containers);
}

void cw_containers_forget_removed(struct cw_containers *containers)
{
	const json_t *cgroup;
	const char *id;
	void *next;

	json_object_foreach_safe(containers->cgroups, next, id, cgroup)
		if (!exists(containers, cw_json_text(cgroup, "path")))
			(void)json_object_del(containers->cgroups, id);
}

struct cw_containers *cw_containers_new(struct cw_pins *pins, enum cw_pin_kind kind,
					const struct cw_engine_info *info,
					void (*listed)(struct cw_containers *containers))
{
	CW_AUTO(cw_containers_free) struct cw_containers *containers = malloc(sizeof(*containers));

	if (!containers)
		return NULL;
	*containers = (struct cw_containers){
		pins,
		kind,
		.listing = { info, &pins->config, may_concern_pod, on_listing_ended,
			     .context = containers },
		.listed = listed,
		.cgroups = json_object(),
		.known = json_object(),
	};
	TAILQ_INIT(&containers->questions);
	if (!containers->cgroups || !containers->known ||
	    cw_listing_init(&containers->listing, pins->base) < 0 ||
	    cw_retry_init(&containers->poll, pins->base, POLL_BACKOFF, on_poll_time, containers) <
		    0)
		return NULL;
	return CW_TAKE_PTR(containers);
}

void cw_containers_free(struct cw_containers **pointer)
{
	struct cw_containers *containers = *pointer;

	if (!containers)
		return;
	cw_listing_clear(&containers->listing);
	cw_retry_clear(&containers->poll);
	json_decref(containers->cgroups);
	json_decref(containers->known);
	cw_free(pointer);
}
