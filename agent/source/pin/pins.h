/*
 * Pins: the units, containers and cgroups that get CPUs where their own manager runs them. A pin
 * holds its CPUs whether or not it runs, and is on record in the data directory.
 */
#pragma once

#include "cgroup/trees.h"
#include "model/incident.h"
#include "model/pin.h"
#include "model/request.h"
#include "source/cgroup_events.h"

struct cw_pins;

/* What is pointed to must outlive the source. */
struct cw_pins_config {
	const struct cw_hierarchy *hierarchy;
	const struct cw_trees *trees;
	const struct cw_ledger *ledger;
	struct cw_sink sink;
	const char *data_dir;
	const char *workloads;
	bool workloads_may_be_missing;
	bool tolerates_bad_workloads; /* at its start, as it always does later */
	bool reads_labels;
	uint64_t period_ns;

	bool (*may_write)(void *context);
	void (*cgroups_changed)(void *context); /* those of cw_pins_cgroups(), or their cpusets */
	void (*engine_answered)(void *context); /* time to call cw_pins_pin() again */
	void (*report)(void *context, const struct cw_incident *incident);
	void *context;
};

/* Reads the record and the workloads files, and changes nothing. A bad file gives -CW_EUSAGE. */
int cw_pins_new(struct event_base *base, const struct cw_pins_config *config, struct cw_pins **pins,
		struct cw_error *error);
void cw_pins_free(struct cw_pins **pins);

/* Takes back the CPUs that are on record. It comes before the other sources. */
void cw_pins_adopt(struct cw_pins *pins, struct cw_cgroup_events *events);

/* Brings systemd, the cgroups and the record in step with the ledger, as is done each period. */
void cw_pins_check(struct cw_pins *pins);
void cw_pins_check_soon(struct cw_pins *pins);

/* The same, but only if the ledger's change may concern a pin. */
void cw_pins_follow_ledger(struct cw_pins *pins);

/*
 * A failure of these three leaves all as it was. The first returns -EINPROGRESS until the engine
 * has been heard from since `asked_ns`. Each reply describes the pin.
 */
int cw_pins_pin(struct cw_pins *pins, const struct cw_pin_spec *spec, uint64_t asked_ns,
		json_t **reply, struct cw_error *error);
int cw_pins_unpin(struct cw_pins *pins, const struct cw_pin_workload *workload, json_t **reply,
		  struct cw_error *error);
int cw_pins_reload(struct cw_pins *pins, struct cw_error *error);

/* Has the next check that may write do a reload. */
void cw_pins_reload_later(struct cw_pins *pins);

/* A list, for `status`. */
json_t *cw_pins_json(const struct cw_pins *pins);

/* Of the pin that has that target; 0 unless it is tracked. */
uint64_t cw_pins_cgroup_id(const struct cw_pins *pins, const char *workload);

/* Where each runs, or last ran. The list ends with NULL; the caller frees it, but not the paths. */
const char **cw_pins_cgroups(const struct cw_pins *pins);

/* With no agent running: undoes and forgets every pin on record. Returns how many, or -errno. */
int cw_pins_uninstall(const struct cw_hierarchy *hierarchy, const char *data_dir,
		      struct cw_error *error);
