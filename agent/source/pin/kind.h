/* What differs between the kinds of pin. docs/dev/architecture.md says how to add one. */
#pragma once

#include "source/pin/state.h"

/* A container engine with Docker's API. */
struct cw_engine_info {
	const char *socket;
	const char *cure;
	const char *pods_path; /* where it lists its pods, or NULL */
	/* For an engine that a connection to its socket would start again; otherwise NULL. */
	const char *title, *pid_file, *socket_unit, *service_unit;
};

/* Each function that takes a call ends it with cw_pin_call_finish(), at once or later. */
struct cw_pin_kind_ops {
	/* Fills in the call's findings. The result is -ENOENT if a required workload is missing. */
	void (*find)(struct cw_pin_call *call);
	/* Whether a new cgroup is the workload's. NULL where only the engine can say. */
	bool (*has_cgroup)(const struct cw_pin *pin, const char *path);
	const struct cw_engine_info *engine;
	bool has_scope; /* if its cgroup is a scope, systemd is told the cpuset, as for a pod */

	/*
	 * Updates the manager's own files to match the pin in force, if there is one. Returns 1 for
	 * a change, 0 for none, or -errno. `record` and `tell` may be NULL.
	 */
	int (*record)(const struct cw_pins *pins, const struct cw_pin_workload *workload,
		      struct cw_error *error);
	/* Makes the manager load those files, and then looks the workload up again. */
	void (*tell)(struct cw_pin_call *call);
	/* Puts back all that was changed for a pin that is leaving. */
	void (*restore)(struct cw_pin_call *call);
};

extern const struct cw_pin_kind_ops cw_pin_units, cw_pin_docker, cw_pin_podman, cw_pin_cgroups,
	cw_pin_vms, cw_pin_proxmox_scopes;

const struct cw_pin_kind_ops *cw_pin_kind_of(enum cw_pin_kind kind);

const struct cw_pin_kind_ops *cw_pin_ops_of(const struct cw_pin_workload *workload);

static inline const struct cw_pin_kind_ops *cw_pin_ops(const struct cw_pin *pin)
{
	return cw_pin_ops_of(&pin->terms.spec.workload);
}
