/* What the files of the pin source share. */
#pragma once

#include "base/backoff.h"
#include "cgroup/unit.h"
#include "kernel/affinities.h"
#include "source/pin/engine.h"
#include "source/pin/pins.h"

enum cw_pin_origin {
	CW_PIN_BY_COMMAND,
	CW_PIN_BY_FILE,
	CW_PIN_BY_LABEL,
	CW_PIN_ORIGIN_COUNT,
};

struct cw_pin {
	TAILQ_ENTRY(cw_pin) link;
	struct cw_pins *pins;

	/* On record. */
	struct cw_pin_spec spec;
	enum cw_pin_origin origin;
	struct cw_cpuset cpus; /* the last that were all it asked for */
	uint64_t device_nodes[CW_MAX_DEVICES];
	char cgroup[CW_CGROUP_PATH_SIZE]; /* where it runs or last ran; empty if not known */
	bool delegates;                   /* a unit that may move its tasks elsewhere */

	uint64_t cgroup_id;    /* 0 unless its cgroup is tracked */
	uint64_t set_up_by_ns; /* until then its manager may write the cpuset; else 0 */
	bool is_described;     /* systemd has been asked about its unit */
	bool is_leaving;       /* marks it for cw_pins_remove_leaving() */

	/* Each is empty while all is well. */
	struct cw_error shortage;
	struct cw_error trouble;    /* with its cgroup */
	struct cw_error inquiry;    /* why systemd has not described its unit */
	struct cw_cpuset available; /* what was free at the time of the shortage */
};

/* What is known of Docker, or of Podman. */
struct cw_containers {
	struct cw_pins *pins;
	enum cw_pin_kind kind;
	struct cw_engine *engine;
	json_t *cgroups; /* by container id: its cgroup, and when that was made */
	struct event *poll_timer;
	struct cw_backoff poll_backoff;
	bool is_failing;
	bool must_ask_again; /* some of `cgroups` have not been looked up */

	/* Only while the engine's answer is being handled. */
	const struct cw_engine_answer *answer;
	json_t *by_name;
};

struct cw_pins {
	struct cw_pins_config config;
	TAILQ_HEAD(, cw_pin) list; /* oldest first */
	json_t *former;            /* by target: the CPUs of labelled containers that are gone */
	json_t *saved;             /* what the record holds, or NULL */
	struct cw_containers docker, podman;
	struct cw_cgroup_listener listener;
	struct cw_backoff check_backoff;
	struct event *check_timer, *set_up_timer, *period_timer;
	bool must_read_workloads;
	bool must_reload_systemd;
	bool is_reloading;
	bool is_failing;
};

#define cw_pins_foreach(pin, pins)                                                                 \
	for (struct cw_pin * (pin) = TAILQ_FIRST(&(pins)->list); (pin);                            \
	     (pin) = TAILQ_NEXT(pin, link))

static inline bool cw_pins_may_write(const struct cw_pins *pins)
{
	return pins->config.may_write(pins->config.context);
}

static inline void cw_pins_announce_cgroups(const struct cw_pins *pins)
{
	pins->config.cgroups_changed(pins->config.context);
}

/* pins.c */
/* An empty list, with no timers. Returns NULL for want of memory. */
struct cw_pins *cw_pins_make(const struct cw_pins_config *config);
/* Saves the record, and then tells systemd. */
int cw_pins_persist(struct cw_pins *pins, struct cw_error *error);

/* pin.c: one pin, and its CPUs. */
const char *cw_pin_origin_name(enum cw_pin_origin origin);
struct cw_pin *cw_pin_new(struct cw_pins *pins, const struct cw_pin_spec *spec,
			  enum cw_pin_origin origin);
void cw_pin_free(struct cw_pin **pin);
struct cw_pin *cw_pins_find(const struct cw_pins *pins, const struct cw_pin_workload *workload);
/* Whether it is a container that its engine has had systemd make a scope for. */
bool cw_pin_is_scope(const struct cw_pin *pin);
struct cw_container_info cw_pin_info(const struct cw_pin *pin);
/* What the ledger has for it now. */
struct cw_cpuset cw_pin_held(const struct cw_pin *pin);
struct cw_owner_cpus cw_pin_owner_cpus(const struct cw_pin *pin);
/* Whether the CPUs on record would do for another request, and giving it one. */
bool cw_pin_keeps_cpus(const struct cw_pin *pin, const struct cw_pin_spec *spec);
void cw_pin_set_spec(struct cw_pin *pin, const struct cw_pin_spec *spec);
int cw_pin_reclaim(struct cw_pin *pin);
/* Gets it `cpus` again if they fit and are free, else others. */
int cw_pin_acquire(struct cw_pin *pin, struct cw_error *error);
/* Notes what it holds, and tries again for what it lacks. */
void cw_pin_settle(struct cw_pin *pin);
/* Stops tracking it, and gives its CPUs up. */
void cw_pin_release(struct cw_pin *pin);
/* Looks up where the devices are. */
int cw_pin_locate_devices(const struct cw_pin_spec *spec, uint64_t nodes[CW_MAX_DEVICES],
			  struct cw_error *error);
/* Sets one of its problems, and logs it if it is new. With a NULL `cause` it is over. */
void cw_pin_set_problem(const struct cw_pin *pin, struct cw_error *problem,
			const struct cw_error *cause);
json_t *cw_pin_json(const struct cw_pin *pin);

/* cgroups.c: which cgroup is whose. */
/* Fails if one of the two cgroups is in the other. `other_path` may be empty. */
int cw_pin_check_apart(const char *path, const char *other_path,
		       const struct cw_pin_workload *other, struct cw_error *error);
/* Whether `target` could have that cgroup. Pins that are leaving do not count. */
int cw_pins_check_cgroup(const struct cw_pins *pins, const struct cw_pin_workload *workload,
			 const char *path, struct cw_error *error);
/* Fails if a cgroup above it lacks some of its CPUs. */
int cw_pin_check_ancestors(const struct cw_pin *pin, struct cw_error *error);
/* Makes that its cgroup. If it cannot be, it has none, and a trouble. */
void cw_pin_move(struct cw_pin *pin, const char *path);
/* Tracks its cgroup if that exists. `made_ns` is 0 unless it was seen being made. */
int cw_pin_attach(struct cw_pin *pin, uint64_t made_ns, struct cw_error *error);
/* The same, for a caller that has nobody to tell of a failure. */
void cw_pin_follow(struct cw_pin *pin, uint64_t made_ns);
void cw_pin_detach(struct cw_pin *pin);
void cw_pins_take_event(const struct cw_cgroup_event *event, void *pins);
void cw_pins_scan(void *pins);

/* units.c */
/* Returns -ENOENT if systemd has no such unit. */
int cw_pins_describe_unit(const struct cw_pins *pins, const struct cw_pin_workload *workload,
			  struct cw_unit *unit, struct cw_error *error);
/* Gives each unit the drop-in that fits its CPUs, and has systemd read those that changed. */
int cw_pins_tell_systemd(struct cw_pins *pins, struct cw_error *error);

/* containers.c */
int cw_containers_init(struct cw_containers *containers, struct cw_pins *pins,
		       enum cw_pin_kind kind, struct event_base *base);
void cw_containers_clear(struct cw_containers *containers);
/* Each returns whether the cgroup is a container's of this engine. */
bool cw_containers_note_made(struct cw_containers *containers, const char *path, uint64_t made_ns);
bool cw_containers_note_removed(struct cw_containers *containers, const char *path);
/* For when events have been lost. */
void cw_containers_forget_removed(struct cw_containers *containers);

/* Has the containers that run looked up again, for a pin that is new. */
void cw_containers_review(struct cw_containers *containers);
/* Has the engine asked from time to time, for as long as there is reason to. */
void cw_containers_poll(struct cw_containers *containers);
/* Gives the cgroup of a container that exists, or an empty path if it is stopped. */
int cw_containers_look_up(struct cw_containers *containers, const struct cw_pin_workload *workload,
			  uint64_t asked_ns, char path[CW_CGROUP_PATH_SIZE],
			  struct cw_error *error);

static inline struct cw_containers *cw_pins_containers(struct cw_pins *pins, enum cw_pin_kind kind)
{
	return kind == CW_PIN_DOCKER ? &pins->docker : kind == CW_PIN_PODMAN ? &pins->podman : NULL;
}

/* record.c */
int cw_pins_load(struct cw_pins *pins, struct cw_error *error);
/* Writes only a change. With nothing to keep, it removes the file. */
int cw_pins_save(struct cw_pins *pins, struct cw_error *error);
int cw_pins_remove_record(const char *data_dir, struct cw_error *error);

/* undo.c */
/* Notes where the enforcer is about to enable the cpuset controller. Returns whether it is. */
bool cw_pin_note_controllers(const struct cw_pin *pin);
/* Gives its cgroup, which must not be tracked, the cpuset that it had. */
int cw_pin_restore_cgroup(const struct cw_pin *pin, struct cw_error *error);
/* Undoes, releases and frees each pin that is leaving. After a failure they all stay. */
int cw_pins_remove_leaving(struct cw_pins *pins, struct cw_error *error);
