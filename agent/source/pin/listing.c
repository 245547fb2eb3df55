#include "source/pin/listing.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/host.h"
#include "base/json.h"

/* Unlike inspecting a container, listing is not blocked while the container starts. */
#define LIST_PATH "/containers/json?all=1"
#define IMAGE_ID_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyz:"

static void end(struct cw_listing *listing, int code, const struct cw_error *cause)
{
	listing->ended(listing->context, code, cause);
	json_decref(CW_TAKE_PTR(listing->by_name));
	json_decref(CW_TAKE_PTR(listing->by_id));
	listing->image = NULL;
	listing->lists_pods = false;
	listing->asked_ns = 0;
	if (listing->is_outdated)
		cw_listing_begin(listing);
}

/* A container that is linked to others also has names such as "/other/alias". */
static int index_list(struct cw_listing *listing, const json_t *list)
{
	json_auto_t *known_images = CW_TAKE(listing->images, json_object());
	json_t *container, *each;
	size_t i, j;

	listing->by_name = json_object();
	listing->by_id = json_object();
	if (!listing->by_name || !listing->by_id || !listing->images)
		return -ENOMEM;
	json_array_foreach(list, i, container) {
		const char *image = cw_json_text(container, "ImageID");

		if (json_object_set(listing->by_id, cw_json_text(container, "Id"), container) < 0)
			return -ENOMEM;
		(void)json_object_set(listing->images, image, json_object_get(known_images, image));
		json_array_foreach(cw_json_at(container, "Names"), j, each) {
			const char *name = cw_text_after(json_string_value(each) ?: "", "/");

			if (name && !strchr(name, '/') &&
			    json_object_set(listing->by_name, name, container) < 0)
				return -ENOMEM;
		}
	}
	return json_is_array(list) ? 0 : -EPROTO;
}

/* Pods are indexed along with the containers. If the names clash, the container wins. */
static int index_pods(struct cw_listing *listing, const struct cw_engine_answer *answer)
{
	json_t *pod;
	size_t i;

	json_array_foreach(answer->body, i, pod) {
		const char *name = cw_json_text(pod, "Name");

		if (json_object_get(listing->by_name, name))
			continue;
		if (json_object_set_new(pod, "Names", json_pack("[s+]", "/", name)) < 0 ||
		    json_object_set(listing->by_name, name, pod) < 0 ||
		    json_object_set(listing->by_id, cw_json_text(pod, "Id"), pod) < 0)
			return -ENOMEM;
	}
	return answer->failure == -ENODATA ? 0 : answer->failure;
}

/* Returns false if the pods need not be listed. */
static bool ask_for_pods(struct cw_listing *listing)
{
	if (!listing->info->pods_path || CW_TAKE(listing->lists_pods, true) ||
	    !listing->wants_pods(listing->context))
		return false;
	cw_engine_get(listing->engine, listing->info->pods_path);
	return true;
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
static bool ask_for_next_image(struct cw_listing *listing)
{
	char path[CW_NAME_SIZE];
	json_t *container;
	const char *id;

	json_object_foreach(listing->by_id, id, container) {
		const char *image = cw_json_text(container, "ImageID");

		if (!listing->config->reads_labels || !cw_container_asks_for_cpus(container) ||
		    !*image || image[strspn(image, IMAGE_ID_CHARACTERS)] ||
		    json_object_get(listing->images, image))
			continue;
		snprintf(path, sizeof(path), "/images/%.200s/json", image);
		listing->image = image;
		cw_engine_get(listing->engine, path);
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
static int take_image(struct cw_listing *listing, const struct cw_engine_answer *answer)
{
	if (answer->failure && answer->failure != -ENODATA)
		return answer->failure;
	return json_object_set_new(listing->images, listing->image,
				   answer->body ? cw_image_labels(answer->body) : json_null()) < 0
		       ? -ENOMEM
		       : 0;
}

static void on_answer(void *context, const struct cw_engine_answer *answer)
{
	struct cw_listing *listing = context;
	int r = listing->image ? take_image(listing, answer)
		: listing->lists_pods ? index_pods(listing, answer)
				  : answer->failure ?: index_list(listing, answer->body);
	struct cw_error cause = { "" };

	if (r < 0)
		cw_error_format(&cause, "cannot list the containers at %s: %s",
				listing->info->socket,
				answer->failure ? answer->error.message : strerror(-r));
	if (r < 0 || !(ask_for_pods(listing) || ask_for_next_image(listing)))
		end(listing, r, &cause);
}

static bool has_pid_file(const struct cw_engine_info *info)
{
	return cw_file_exists(CW_HOST_PATH(info->pid_file));
}

/* If the operator has stopped the engine, a connection must not start it by socket activation. */
static void on_unit_state(void *context, int result)
{
	struct cw_listing *listing = context;
	const struct cw_engine_info *info = listing->info;
	const struct cw_unit *unit = &listing->query.unit;
	bool is_socket = strcmp(unit->name, info->socket_unit) == 0;
	struct cw_error cause;

	if (result == 0 && is_socket && unit->is_up) {
		cw_unit_describe(&listing->query, listing->config->bus, info->service_unit,
				 CW_UNIT_STATE, on_unit_state, listing);
	} else if (result == -ETIMEDOUT && !has_pid_file(info)) {
		cw_error_format(&cause, "%s has no %s, and systemd does not say whether it runs",
				info->title, info->pid_file);
		end(listing, result, &cause);
	} else if (result == 0 && !is_socket && !unit->is_up) {
		cw_error_format(&cause, "%s is stopped, and is not asked for its containers",
				info->title);
		end(listing, -ESHUTDOWN, &cause);
	} else {
		cw_engine_get(listing->engine, LIST_PATH);
	}
}

void cw_listing_begin(struct cw_listing *listing)
{
	const struct cw_engine_info *info = listing->info;

	listing->is_outdated = listing->asked_ns;
	if (listing->is_outdated)
		return;
	listing->asked_ns = cw_now();
	/* The pid file alone proves nothing, because an engine keeps it while it shuts down. */
	if (!info->pid_file || (CW_TAKE(listing->has_new_container, false) && has_pid_file(info)))
		cw_engine_get(listing->engine, LIST_PATH);
	else
		cw_unit_describe(&listing->query, listing->config->bus, info->socket_unit,
				 CW_UNIT_STATE, on_unit_state, listing);
}

void cw_listing_begin_for_new_container(struct cw_listing *listing)
{
	listing->has_new_container = true;
	cw_listing_begin(listing);
}

int cw_listing_init(struct cw_listing *listing, struct event_base *base)
{
	listing->engine = cw_engine_new(base, listing->info->socket, on_answer, listing);
	return listing->engine ? 0 : -ENOMEM;
}

void cw_listing_clear(struct cw_listing *listing)
{
	cw_engine_free(&listing->engine);
	cw_bus_call_cancel(&listing->query.call);
	json_decref(listing->images);
	json_decref(listing->by_name);
	json_decref(listing->by_id);
}
