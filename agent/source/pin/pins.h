/*
 * Pins: the units, containers and cgroups that get CPUs where their own manager runs them. A pin
 * holds its CPUs whether or not it runs, and is on record in the data directory.
 */
#pragma once

#include "cgroup/system_bus.h"
#include "cgroup/trees.h"
#include "model/incident.h"
#include "model/pin.h"
#include "model/request.h"
#include "model/subject.h"
#include "source/cgroup_events.h"

struct cw_pins;

/* How a command has ended. */
struct cw_pins_result {
	uint64_t ticket; /* as it was given with the command */
	int code;        /* 0, or -errno if nothing has changed */
	struct cw_error error;
	json_t *reply; /* has `warnings`, unless the command has failed */
	bool is_pin;
	uint64_t cgroup_id; /* of the pinned workload, if it is running */
};

/* What is pointed to must outlive the source. */
struct cw_pins_config {
	const struct cw_hierarchy *hierarchy;
	const struct cw_trees *trees;
	const struct cw_topology *topology;
	struct cw_bus *bus;
	struct cw_sink sink;
	const char *data_dir;
	const char *workloads;
	bool workloads_may_be_missing;
	bool tolerates_bad_workloads; /* even at the start; later they are always tolerated */
	bool reads_labels;
	bool only_tries; /* for trials only: nothing is updated or written */
	uint64_t period_ns;

	bool (*may_write)(void *context);
	struct cw_cpuset (*shielded_cpus)(void *context); /* what the host is kept off */
	void (*cgroups_changed)(void *context);           /* the pins' cgroups, or their cpusets */
	void (*report)(void *context, const struct cw_incident *incident);
	void (*started)(void *context);
	/* While this returns true, changes wait. cw_pins_go_on() resumes them. */
	bool (*is_surveying)(void *context);
	bool (*is_awaited)(void *context, uint64_t ticket);
	void (*finished)(void *context, const struct cw_pins_result *result);
	void *context;
};

/*
 * Reads the record and the workloads files, and changes nothing. A bad file gives -CW_EUSAGE,
 * unless there are pins on record.
 */
int cw_pins_new(struct event_base *base, const struct cw_pins_config *config, struct cw_pins **pins,
		struct cw_error *error);
void cw_pins_free(struct cw_pins **pins);

/*
 * Claims the CPUs that are on record. Call it before the other sources start. If `events` is NULL,
 * the cgroups are scanned only once.
 */
int cw_pins_adopt(struct cw_pins *pins, struct cw_cgroup_events *events, struct cw_error *error);
/* Call once all that runs is known: applies the workloads files, and then calls `started`. */
void cw_pins_start(struct cw_pins *pins);

/* Brings the managers, the cgroups and the record in step, as is done each period. */
void cw_pins_check_soon(struct cw_pins *pins);
/* The allocator has given a pin CPUs, or it has lost some. */
void cw_pins_follow(struct cw_pins *pins, const struct cw_identity *identity,
		    const struct cw_holding *outcome);
/* The cgroup had to be repaired, so its manager may have stored different CPUs for it. */
void cw_pins_doubt(struct cw_pins *pins, uint64_t cgroup_id);

/*
 * Each begins a command, whose result goes to `finished` from the event loop, or fails at once. A
 * command whose client has gone is not carried out. Ticket 0 means that there is no client.
 */
int cw_pins_pin(struct cw_pins *pins, const struct cw_pin_spec *spec, bool is_trial,
		uint64_t ticket, struct cw_error *error);
int cw_pins_unpin(struct cw_pins *pins, const struct cw_pin_workload *workload, uint64_t ticket,
		  struct cw_error *error);
int cw_pins_reload(struct cw_pins *pins, uint64_t ticket, struct cw_error *error);
/* Says what a reload of the files at `path` would do. The reply also has `pins` and `refusals`. */
int cw_pins_try_workloads(struct cw_pins *pins, const char *path, uint64_t ticket,
			  struct cw_error *error);
void cw_pins_go_on(struct cw_pins *pins);

/* Whether any Podman container might have to be pinned. */
bool cw_pins_need_hook(const struct cw_pins *pins);
/*
 * Places a Podman container whose program is about to start, if it is to be pinned. `description`
 * may be NULL; false is returned if one is needed.
 */
bool cw_pins_place_starting(struct cw_pins *pins, const char *id, json_t *description);

/* Whether systemd is reloading, and so may apply drop-ins that a change would make stale. */
bool cw_pins_are_being_told(const struct cw_pins *pins);

/* Reloads the workloads files at the next check in which the agent may write. */
void cw_pins_reload_later(struct cw_pins *pins);

/* A list, for `status`. */
json_t *cw_pins_json(const struct cw_pins *pins);
/* The subjects borrow from the pins. Returns 0 or -ENOMEM. */
int cw_pins_add_subjects(const struct cw_pins *pins, struct cw_subjects *subjects);
/*
 * The workload name, such as "docker/db", of the container that has this cgroup, or NULL. The
 * string lasts until the next event.
 */
const char *cw_pins_name_container(const struct cw_pins *pins, const char *cgroup);
/* Why the workloads files were not all taken up when they were last read, or NULL. */
const char *cw_pins_workloads_problem(const struct cw_pins *pins);

/* The cgroups that pins govern, up to a NULL. The caller frees the list, but not the paths. */
const char **cw_pins_cgroups(const struct cw_pins *pins);

/* With no agent running: undoes every pin, on record or not. Returns how many, or -errno. */
int cw_pins_uninstall(const struct cw_hierarchy *hierarchy, const struct cw_trees *trees,
		      const char *data_dir, struct cw_error *error);

/* Adds the shared CPUs that pinned machines have chosen for their emulators and I/O threads. */
int cw_pins_add_choices(const struct cw_pins *pins, struct cw_choices *choices);
