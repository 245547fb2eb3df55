/*
 * A container's cgroup gives only its id, and the engine knows its name and labels. The engine is
 * asked only when there is reason to, since a connection can start it.
 */
#include <string.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/json.h"
#include "base/log.h"
#include "cgroup/cgroup.h"
#include "source/pin/container_cgroup.h"
#include "source/pin/internal.h"

#define LABEL_PREFIX "cpuwarden."
/* How many removed containers' CPUs are remembered, should they be made again. */
#define FORMER_LIMIT 256
#define POLL_BACKOFF CW_BACKOFF(CW_SECOND, 60 * CW_SECOND)

static const struct {
	const char *socket;
	const char *cure;
} engines[] = {
	[CW_PIN_DOCKER] = { "/run/docker.sock", "start Docker" },
	[CW_PIN_PODMAN] = { "/run/podman/podman.sock",
			    "run: systemctl enable --now podman.socket" },
};

/* A container that is linked to others also has names such as "/other/alias". */
static json_t *index_by_name(const json_t *containers)
{
	json_t *index = json_object(), *container, *each;
	size_t i, j;

	json_array_foreach(containers, i, container)
		json_array_foreach(cw_json_at(container, "Names"), j, each) {
			const char *name = cw_text_after(json_string_value(each) ?: "", "/");

			if (name && !strchr(name, '/'))
				(void)json_object_set(index, name, container);
		}
	return index;
}

/* Returns 0, -ENOENT if it has none, or -EINVAL. */
static int read_labels(const struct cw_pins *pins, const json_t *container,
		       struct cw_pin_spec *spec, struct cw_error *error)
{
	const char *cpus = json_string_value(cw_json_at(container, "Labels", LABEL_PREFIX "cpus"));
	const char *cpuset =
		json_string_value(cw_json_at(container, "Labels", LABEL_PREFIX "cpuset"));

	if ((!cpus && !cpuset) || !pins->config.reads_labels)
		return -ENOENT;
	for (enum cw_tunable tunable = 0; tunable < CW_TUNING_OPTIONS; tunable++) {
		char key[64];

		snprintf(key, sizeof(key), LABEL_PREFIX "%s", cw_tunables[tunable].name);
		if (cw_tuning_set(&spec->tuning, tunable, "the label " LABEL_PREFIX,
				  json_string_value(cw_json_at(container, "Labels", key)),
				  error) < 0)
			return -EINVAL;
	}
	return cw_pin_spec_read_cpus(spec, "the label " LABEL_PREFIX, cpus, cpuset, error);
}

/* CPUs that were chosen with idle siblings will not do without, nor the other way round. */
static const char *former_key(const struct cw_pin_spec *spec, struct cw_error *key)
{
	cw_error_format(key, "%s%s", spec->workload.text,
			cw_pin_spec_idles_siblings(spec) ? " idle-siblings" : "");
	return key->message;
}

static void remember_cpus(const struct cw_pin *pin)
{
	json_t *former = pin->pins->former;
	struct cw_error key;

	if (cw_cpuset_is_empty(&pin->cpus))
		return;
	if (json_object_size(former) >= FORMER_LIMIT)
		(void)json_object_del(former, json_object_iter_key(json_object_iter(former)));
	(void)json_object_set_new(former, former_key(&pin->spec, &key),
				  cw_json_from_cpuset(&pin->cpus));
}

static bool is_still_labelled(const struct cw_pin *pin, const json_t *container)
{
	struct cw_pin_spec spec = { .workload = pin->spec.workload };

	return read_labels(pin->pins, container, &spec, &(struct cw_error){ "" }) == 0 &&
	       cw_pin_spec_equal(&spec, &pin->spec);
}

/* Lets go of containers that were removed, renamed or made again with other labels. */
static void review_pins(struct cw_containers *containers)
{
	struct cw_pins *pins = containers->pins;
	struct cw_error error;

	cw_pins_foreach(pin, pins) {
		const struct cw_pin_workload *workload = &pin->spec.workload;
		const json_t *container =
			json_object_get(containers->by_name, cw_pin_workload_name(workload));
		char id[CW_ENGINE_ID_SIZE];

		if (workload->kind != containers->kind)
			continue;
		if (pin->origin == CW_PIN_BY_LABEL && !is_still_labelled(pin, container)) {
			remember_cpus(pin);
			pin->is_leaving = true;
		} else if (pin->cgroup_id &&
			   cw_container_cgroup_parse(workload->kind, pin->cgroup, id) &&
			   strcmp(id, cw_json_text(container, "Id")) != 0) {
			cw_pin_detach(pin);
			if (cw_pin_restore_cgroup(pin, &error) == 0)
				cw_pin_move(pin, "");
		}
	}
	if (cw_pins_remove_leaving(pins, &error) < 0)
		cw_log_warning("%s", error.message);
}

static void refuse(struct cw_pins *pins, const struct cw_pin_workload *workload, const char *why)
{
	struct cw_incident incident = {
		.kind = CW_KIND_REFUSAL,
		.noticed_ns = cw_now(),
		.container = cw_pin_identity(workload),
		.cpu = -1,
	};

	cw_incident_set_reported(&incident, why);
	pins->config.report(pins->config.context, &incident);
}

static struct cw_pin *pin_by_label(struct cw_pins *pins, struct cw_pin_spec *spec,
				   const json_t *container, json_t *cgroup)
{
	struct cw_error error, key;
	struct cw_pin *pin;
	int r = read_labels(pins, container, spec, &error);

	if (r == 0)
		r = cw_pins_check_cgroup(pins, &spec->workload, cw_json_text(cgroup, "path"),
					 &error);
	if (r < 0 && r != -ENOENT && !cw_json_at(cgroup, "refused")) {
		(void)json_object_set(cgroup, "refused", json_true());
		refuse(pins, &spec->workload, error.message);
	}
	pin = r < 0 ? NULL : cw_pin_new(pins, spec, CW_PIN_BY_LABEL);
	if (!pin)
		return NULL;
	(void)cw_json_to_cpuset(json_object_get(pins->former, former_key(spec, &key)), &pin->cpus);
	(void)json_object_del(pins->former, key.message);
	return pin;
}

static void place(struct cw_containers *containers, const char *name, const json_t *container)
{
	json_t *cgroup = json_object_get(containers->cgroups, cw_json_text(container, "Id"));
	struct cw_pin_spec spec = { 0 };
	struct cw_pin *pin;

	if (!cgroup || cw_pin_workload_make(containers->kind, name, &spec.workload,
					    &(struct cw_error){ "" }) < 0)
		return;
	pin = cw_pins_find(containers->pins, &spec.workload)
		      ?: pin_by_label(containers->pins, &spec, container, cgroup);
	if (pin) {
		cw_pin_move(pin, cw_json_text(cgroup, "path"));
		cw_pin_settle(pin);
		cw_pin_follow(pin, (uint64_t)json_integer_value(cw_json_at(cgroup, "made")));
	}
	/* One that is pinned later has not been waiting since then. */
	(void)json_object_del(cgroup, "made");
}

static bool has_pin(const struct cw_containers *containers, bool only_stopped_labels)
{
	cw_pins_foreach(pin, containers->pins)
		if (pin->spec.workload.kind == containers->kind &&
		    (!only_stopped_labels || (pin->origin == CW_PIN_BY_LABEL && !pin->cgroup_id)))
			return true;
	return false;
}

static void complain(const struct cw_containers *containers, const struct cw_engine_answer *answer)
{
	/* Other runtimes too name a cgroup by a bare id. */
	bool may_be_others = containers->kind == CW_PIN_DOCKER && answer->failure == -ENOENT &&
			     !has_pin(containers, false);

	if (!containers->is_failing && json_object_size(containers->cgroups) && !may_be_others)
		cw_log_warning("%s, so those that start are not pinned; %s", answer->error.message,
			       engines[containers->kind].cure);
}

static void on_answer(void *context, const struct cw_engine_answer *answer)
{
	json_auto_t *by_name = answer->failure ? NULL : index_by_name(answer->containers);
	struct cw_containers *containers = context;
	struct cw_pins *pins = containers->pins;
	const json_t *container;
	const char *name;

	if (!by_name)
		complain(containers, answer);
	containers->is_failing = !by_name;
	containers->must_ask_again = !by_name || !cw_pins_may_write(pins);
	containers->answer = answer;
	containers->by_name = by_name;
	if (!containers->must_ask_again) {
		review_pins(containers);
		json_object_foreach(by_name, name, container)
			place(containers, name, container);
	}
	pins->config.engine_answered(pins->config.context);
	containers->answer = NULL;
	containers->by_name = NULL;
	cw_containers_poll(containers);
}

/* An operator who has stopped Docker does not want its socket to start it again. */
static bool would_start_docker(void)
{
	CW_AUTO(sd_bus_close_unrefp) sd_bus *bus = NULL;

	return cw_system_bus_open(CW_SECOND, &bus) == 0 && cw_unit_is_up(bus, "docker.socket") &&
	       !cw_unit_is_up(bus, "docker.service");
}

/* No cgroup tells of the removal of a container that is stopped. */
static bool needs_polling(const struct cw_containers *containers)
{
	return cw_pins_may_write(containers->pins) &&
	       (has_pin(containers, true) ||
		(containers->must_ask_again && json_object_size(containers->cgroups)));
}

void cw_containers_poll(struct cw_containers *containers)
{
	uint64_t delay_ns;

	if (!needs_polling(containers) || evtimer_pending(containers->poll_timer, NULL))
		return;
	delay_ns = cw_backoff_next(&containers->poll_backoff);
	(void)event_add(containers->poll_timer, CW_TIMEVAL(delay_ns));
}

static CW_CALLBACK(on_poll_time, context)
{
	struct cw_containers *containers = context;

	if (!needs_polling(containers))
		return;
	if (containers->kind != CW_PIN_DOCKER || !would_start_docker()) {
		cw_engine_ask(containers->engine);
		return;
	}
	cw_log_debug("Docker is stopped, and is not asked for its containers");
	cw_containers_poll(containers);
}

void cw_containers_review(struct cw_containers *containers)
{
	containers->must_ask_again = true;
	cw_backoff_reset(&containers->poll_backoff);
	event_active(containers->poll_timer, EV_TIMEOUT, 0);
}

bool cw_containers_note_made(struct cw_containers *containers, const char *path, uint64_t made_ns)
{
	char id[CW_ENGINE_ID_SIZE];

	if (!cw_container_cgroup_parse(containers->kind, path, id))
		return false;
	if (!made_ns && json_object_get(containers->cgroups, id))
		return true;
	(void)json_object_set_new(containers->cgroups, id,
				  json_pack("{ss sI}", "path", path, "made", (json_int_t)made_ns));
	/* One that is only found may have outlived its engine. */
	if (!containers->pins->config.reads_labels && !has_pin(containers, false))
		return true;
	if (made_ns)
		cw_engine_ask(containers->engine);
	else
		cw_containers_review(containers);
	return true;
}

bool cw_containers_note_removed(struct cw_containers *containers, const char *path)
{
	char id[CW_ENGINE_ID_SIZE];

	if (!cw_container_cgroup_parse(containers->kind, path, id))
		return false;
	if (strcmp(cw_json_text(containers->cgroups, id, "path"), path) == 0) {
		(void)json_object_del(containers->cgroups, id);
		(void)event_del(containers->poll_timer);
		cw_backoff_reset(&containers->poll_backoff);
		cw_containers_poll(containers);
	}
	return true;
}

void cw_containers_forget_removed(struct cw_containers *containers)
{
	const json_t *cgroup;
	const char *id;
	void *next;

	json_object_foreach_safe(containers->cgroups, next, id, cgroup) {
		CW_AUTO_CLOSE int fd =
			cw_hierarchy_open(containers->pins->config.hierarchy, CW_CONTROLLER_CPUSET,
					  cw_json_text(cgroup, "path"));

		if (cw_cgroup_is_gone(fd))
			(void)json_object_del(containers->cgroups, id);
	}
}

int cw_containers_look_up(struct cw_containers *containers, const struct cw_pin_workload *workload,
			  uint64_t asked_ns, char path[CW_CGROUP_PATH_SIZE], struct cw_error *error)
{
	const struct cw_engine_answer *answer = containers->answer;
	const char *name = cw_pin_workload_name(workload),
		   *engine = cw_pin_kind_name(workload->kind);
	const json_t *container = json_object_get(containers->by_name, name);

	if (!answer || answer->asked_ns < asked_ns) {
		cw_engine_ask(containers->engine);
		return -EINPROGRESS;
	}
	if (answer->failure)
		return cw_fail(error, -EIO, "%s; %s", answer->error.message,
			       engines[workload->kind].cure);
	if (!container)
		return cw_fail(error, -ENOENT,
			       "'sudo %s ps -a' lists no container named %s; a rootless one cannot "
			       "be pinned, because its cgroup belongs to its user",
			       engine, name);
	(void)cw_text_copy(
		path, CW_CGROUP_PATH_SIZE,
		cw_json_text(containers->cgroups, cw_json_text(container, "Id"), "path"));
	if (!*path && strcmp(cw_json_text(container, "State"), "running") == 0)
		return cw_fail(
			error, -EPERM,
			"container %s runs in no cgroup of its own that can be pinned: it is "
			"kubelet's, or has its cgroups disabled",
			name);
	return 0;
}

int cw_containers_init(struct cw_containers *containers, struct cw_pins *pins,
		       enum cw_pin_kind kind, struct event_base *base)
{
	*containers = (struct cw_containers){
		.pins = pins,
		.kind = kind,
		.engine = cw_engine_new(base, engines[kind].socket, on_answer, containers),
		.cgroups = json_object(),
		.poll_timer = evtimer_new(base, on_poll_time, containers),
		.poll_backoff = POLL_BACKOFF,
	};
	return containers->engine && containers->cgroups && containers->poll_timer ? 0 : -ENOMEM;
}

void cw_containers_clear(struct cw_containers *containers)
{
	cw_engine_free(&containers->engine);
	cw_event_free(&containers->poll_timer);
	json_decref(containers->cgroups);
}
