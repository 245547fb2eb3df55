#include "source/pin/containers.h"

#include <string.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/file.h"
#include "base/host.h"
#include "base/json.h"
#include "base/log.h"
#include "source/pin/call.h"
#include "source/pin/container_cgroup.h"
#include "source/pin/pin.h"

/* Unlike inspecting a container, listing is not blocked while the container starts. */
#define LIST_PATH "/containers/json?all=1"
#define IMAGE_ID_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyz:"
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
	const json_t *container = json_object_get(containers->by_name, name);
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
			       containers->info->cure);
}

static void ask(struct cw_containers *containers);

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
	json_object_foreach(containers->by_id, id, container)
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

/* If `code` is a failure, `cause` says why. */
static void end_listing(struct cw_containers *containers, int code, const struct cw_error *cause)
{
	if (code)
		complain(containers, code, cause);
	else
		containers->poll.is_failing = false;
	if (!code)
		remember(containers);
	containers->must_ask_again = code || !cw_pins_may_write(containers->pins);
	if (!containers->must_ask_again)
		containers->listed(containers);

	cw_tailq_foreach_safe(call, &containers->questions, link)
		if (call->begun_ns <= containers->asked_ns)
			cw_pin_call_finish(call,
					   code ? cw_fail(&call->error, -EIO, "%s; %s",
							  cause->message, containers->info->cure)
						: look_up(containers, call));
	json_decref(CW_TAKE_PTR(containers->by_name));
	json_decref(CW_TAKE_PTR(containers->by_id));
	containers->image = NULL;
	containers->lists_pods = false;
	containers->asked_ns = 0;
	if (CW_TAKE(containers->is_outdated, false))
		ask(containers);
	cw_containers_poll(containers);
}

/* A container that is linked to others also has names such as "/other/alias". */
static int index_list(struct cw_containers *containers, const json_t *list)
{
	json_auto_t *known_images = CW_TAKE(containers->images, json_object());
	json_t *container, *each;
	size_t i, j;

	containers->by_name = json_object();
	containers->by_id = json_object();
	if (!containers->by_name || !containers->by_id || !containers->images)
		return -ENOMEM;
	json_array_foreach(list, i, container) {
		const char *image = cw_json_text(container, "ImageID");

		if (json_object_set(containers->by_id, cw_json_text(container, "Id"), container) <
		    0)
			return -ENOMEM;
		(void)json_object_set(containers->images, image,
				      json_object_get(known_images, image));
		json_array_foreach(cw_json_at(container, "Names"), j, each) {
			const char *name = cw_text_after(json_string_value(each) ?: "", "/");

			if (name && !strchr(name, '/') &&
			    json_object_set(containers->by_name, name, container) < 0)
				return -ENOMEM;
		}
	}
	return json_is_array(list) ? 0 : -EPROTO;
}

/* Pods are indexed along with the containers. If the names clash, the container wins. */
static int index_pods(struct cw_containers *containers, const struct cw_engine_answer *answer)
{
	json_t *pod;
	size_t i;

	json_array_foreach(answer->body, i, pod) {
		const char *name = cw_json_text(pod, "Name");

		if (json_object_get(containers->by_name, name))
			continue;
		if (json_object_set_new(pod, "Names", json_pack("[s+]", "/", name)) < 0 ||
		    json_object_set(containers->by_name, name, pod) < 0 ||
		    json_object_set(containers->by_id, cw_json_text(pod, "Id"), pod) < 0)
			return -ENOMEM;
	}
	return answer->failure == -ENODATA ? 0 : answer->failure;
}

static bool may_concern_pod(const struct cw_containers *containers)
{
	const struct cw_pin_call *call;
	const json_t *cgroup;
	const char *id;

	TAILQ_FOREACH(call, &containers->questions, link)
		if (!json_object_get(containers->by_name,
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

/* Returns false if the pods need not be listed. */
static bool ask_for_pods(struct cw_containers *containers)
{
	if (!containers->info->pods_path || CW_TAKE(containers->lists_pods, true) ||
	    !may_concern_pod(containers))
		return false;
	cw_engine_get(containers->engine, containers->info->pods_path);
	return true;
}

bool cw_is_infra_name(const char *name)
{
	return strcmp(strrchr(name, '-') ?: "", "-infra") == 0;
}

bool cw_container_asks_for_cpus(const json_t *container)
{
	return cw_json_at(container, "Labels", CW_LABEL_PREFIX "cpus") ||
	       cw_json_at(container, "Labels", CW_LABEL_PREFIX "cpuset");
}

/*
 * The listing merges an image's labels into its containers', so each image is inspected to tell
 * them apart. Returns false if all images are known.
 */
static bool ask_for_next_image(struct cw_containers *containers)
{
	char path[CW_NAME_SIZE];
	json_t *container;
	const char *id;

	json_object_foreach(containers->by_id, id, container) {
		const char *image = cw_json_text(container, "ImageID");

		if (!containers->pins->config.reads_labels ||
		    !cw_container_asks_for_cpus(container) || !*image ||
		    image[strspn(image, IMAGE_ID_CHARACTERS)] ||
		    json_object_get(containers->images, image))
			continue;
		snprintf(path, sizeof(path), "/images/%.200s/json", image);
		containers->image = image;
		cw_engine_get(containers->engine, path);
		return true;
	}
	return false;
}

json_t *cw_image_labels(const json_t *image)
{
	json_t *labels = cw_json_at(image, "Config", "Labels");

	return json_is_object(labels) ? json_incref(labels) : json_object();
}

/* If an image is gone, only its own containers' labels are ignored; the listing goes on. */
static int take_image(struct cw_containers *containers, const struct cw_engine_answer *answer)
{
	if (answer->failure && answer->failure != -ENODATA)
		return answer->failure;
	return json_object_set_new(containers->images, containers->image,
				   answer->body ? cw_image_labels(answer->body) : json_null()) < 0
		       ? -ENOMEM
		       : 0;
}

static void on_answer(void *context, const struct cw_engine_answer *answer)
{
	struct cw_containers *containers = context;
	int r = containers->image ? take_image(containers, answer)
		: containers->lists_pods ? index_pods(containers, answer)
				  : answer->failure ?: index_list(containers, answer->body);
	struct cw_error cause = { "" };

	if (r < 0)
		cw_error_format(&cause, "cannot list the containers at %s: %s",
				containers->info->socket,
				answer->failure ? answer->error.message : strerror(-r));
	if (r < 0 || !(ask_for_pods(containers) || ask_for_next_image(containers)))
		end_listing(containers, r, &cause);
}

static bool has_pid_file(const struct cw_engine_info *info)
{
	return cw_file_exists(CW_HOST_PATH(info->pid_file));
}

/* If the operator has stopped the engine, a connection must not start it by socket activation. */
static void on_unit_state(void *context, int result)
{
	struct cw_containers *containers = context;
	const struct cw_engine_info *info = containers->info;
	const struct cw_unit *unit = &containers->query.unit;
	bool is_socket = strcmp(unit->name, info->socket_unit) == 0;
	struct cw_error cause;

	if (result == 0 && is_socket && unit->is_up) {
		cw_unit_describe(&containers->query, containers->pins->config.bus,
				 info->service_unit, CW_UNIT_STATE, on_unit_state, containers);
	} else if (result == -ETIMEDOUT && !has_pid_file(info)) {
		cw_error_format(&cause, "%s has no %s, and systemd does not say whether it runs",
				info->title, info->pid_file);
		end_listing(containers, result, &cause);
	} else if (result == 0 && !is_socket && !unit->is_up) {
		cw_error_format(&cause, "%s is stopped, and is not asked for its containers",
				info->title);
		end_listing(containers, -ESHUTDOWN, &cause);
	} else {
		cw_engine_get(containers->engine, LIST_PATH);
	}
}

static void begin_listing(struct cw_containers *containers, bool trusts_pid_file)
{
	const struct cw_engine_info *info = containers->info;

	containers->is_outdated = containers->asked_ns;
	if (containers->is_outdated)
		return;
	containers->asked_ns = cw_now();
	if (!info->pid_file || (trusts_pid_file && has_pid_file(info)))
		cw_engine_get(containers->engine, LIST_PATH);
	else
		cw_unit_describe(&containers->query, containers->pins->config.bus,
				 info->socket_unit, CW_UNIT_STATE, on_unit_state, containers);
}

/* For a container or a caller that is waiting, so it skips systemd if it can. */
static void ask(struct cw_containers *containers)
{
	begin_listing(containers, true);
}

void cw_containers_find(struct cw_containers *containers, struct cw_pin_call *call)
{
	cw_pin_call_enqueue(call, &containers->questions);
	ask(containers);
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

/* An engine that is shutting down still has its pid file, and a connection would start it again. */
static CW_CALLBACK(on_poll_time, containers)
{
	if (needs_polling(containers))
		begin_listing(containers, false);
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
		ask(containers);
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
		info,
		listed,
		.cgroups = json_object(),
		.known = json_object(),
		.engine = cw_engine_new(pins->base, info->socket, on_answer, containers),
	};
	TAILQ_INIT(&containers->questions);
	if (!containers->engine || !containers->cgroups || !containers->known ||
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
	cw_engine_free(&containers->engine);
	cw_bus_call_cancel(&containers->query.call);
	cw_retry_clear(&containers->poll);
	json_decref(containers->cgroups);
	json_decref(containers->known);
	json_decref(containers->images);
	json_decref(containers->by_name);
	json_decref(containers->by_id);
	cw_free(pointer);
}
