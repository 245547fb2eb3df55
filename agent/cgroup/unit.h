/* What systemd knows of a unit. Calls wait for its answer, and return 0 or -errno. */
#pragma once

#include "base/cpuset.h"
#include "base/text.h"
#include "cgroup/system_bus.h"

#define CW_UNIT_NAME_SIZE 256

/* The CPUs that a unit's settings name. Each is empty if it is not set. */
struct cw_unit_cpus {
	struct cw_cpuset allowed;  /* AllowedCPUs= */
	struct cw_cpuset affinity; /* CPUAffinity= */
};

struct cw_unit {
	char name[CW_UNIT_NAME_SIZE];     /* its own, if it was asked for by an alias */
	char cgroup[CW_CGROUP_PATH_SIZE]; /* where it runs, or will */
	bool delegates;
	struct cw_unit_cpus cpus;
};

/* For a service, a scope or a slice. Returns -ENOENT if there is none such, or if it is masked. */
int cw_unit_describe(sd_bus *bus, const char *name, struct cw_unit *unit);
int cw_unit_read_cpus(sd_bus *bus, const char *name, struct cw_unit_cpus *cpus);

/* Whether it is running or starting. In doubt it is not. */
bool cw_unit_is_up(sd_bus *bus, const char *name);

/* Calls `found` with the name of each loaded unit that one of the patterns matches. */
int cw_units_list(sd_bus *bus, char **patterns, void (*found)(const char *name, void *context),
		  void *context);

/* As systemctl daemon-reload. */
int cw_units_reload(sd_bus *bus);

/* The name of the system's unit that has this cgroup, or NULL. It points into `cgroup`. */
const char *cw_unit_of_cgroup(const char *cgroup);
