/* What systemd knows of a unit. Each question is answered from the event loop. */
#pragma once

#include "base/cpuset.h"
#include "base/text.h"
#include "cgroup/system_bus.h"
#include "model/command.h"

#define CW_UNIT_NAME_SIZE 256
/* The administrator's units and drop-ins. */
#define CW_UNIT_DIR "/etc/systemd/system"

/* `result` is 0 or -errno. */
typedef void cw_unit_callback(void *context, int result);

/* The CPUs that a unit's settings name. Each is empty if it is not set. */
struct cw_unit_cpus {
	struct cw_cpuset allowed;       /* AllowedCPUs= */
	struct cw_cpuset affinity;      /* CPUAffinity= */
	struct cw_command command;      /* ExecStart= */
	struct cw_cpuset memory_nodes;  /* NUMAMask=, if NUMAPolicy= is bind or preferred */
	struct cw_cpuset allowed_nodes; /* AllowedMemoryNodes= */
	uint64_t quota_milli;           /* CPUQuota=, in thousandths of a CPU */
	uint64_t memory_max;            /* MemoryMax=, or 0 */
};

static inline bool cw_unit_binds_memory(const struct cw_unit_cpus *settings)
{
	return !cw_cpuset_is_empty(&settings->memory_nodes) ||
	       !cw_cpuset_is_empty(&settings->command.memory_nodes) ||
	       !cw_cpuset_is_empty(&settings->allowed_nodes);
}

struct cw_unit {
	char name[CW_UNIT_NAME_SIZE];     /* the real name, even if the query used an alias */
	char cgroup[CW_CGROUP_PATH_SIZE]; /* where it runs, or will */
	bool delegates;
	bool is_up; /* it is running or starting */
	struct cw_unit_cpus cpus;

	/* Of a service. */
	bool has_exited; /* but systemd still counts it as active */
	bool opens_session;
	pid_t main_pid;
	char part[CW_UNIT_NAME_SIZE]; /* the first unit that is PartOf= this one */
	/* ExecStart=, if it has a launcher and variables; and the assignments that it may use. */
	char line[512], variables[512];
};

enum cw_unit_topic {
	CW_UNIT_NAME = 1 << 0, /* fails with -ENOENT if the unit is missing or masked */
	CW_UNIT_STATE = 1 << 1,
	/* These are for a service, a scope or a slice. */
	CW_UNIT_CPUS = 1 << 2,
	CW_UNIT_CGROUP = 1 << 3,
	CW_UNIT_DETAILS = 1 << 4, /* its memory, its quota and what it runs */
	CW_UNIT_ALL = CW_UNIT_NAME | CW_UNIT_CPUS | CW_UNIT_CGROUP | CW_UNIT_DETAILS,
};

/* { 0 } is idle. Cancel it through its `call`. */
struct cw_unit_query {
	struct cw_unit unit; /* the answer */
	struct cw_bus *bus;
	struct cw_bus_call call;
	unsigned int topics;
	size_t next; /* index of the next property to ask for */
	void (*found)(const char *name, void *context);
	cw_unit_callback *done;
	void *context;
};

void cw_unit_describe(struct cw_unit_query *query, struct cw_bus *bus, const char *name,
		      unsigned int topics, cw_unit_callback *done, void *context);

/* Calls `found` with the name of each loaded unit that one of the patterns matches. */
void cw_units_list(struct cw_unit_query *query, struct cw_bus *bus, char **patterns,
		   void (*found)(const char *name, void *context), cw_unit_callback *done,
		   void *context);

/* As systemctl daemon-reload. Guard the containers' devices around it: see device_filter.h. */
void cw_units_reload(struct cw_unit_query *query, struct cw_bus *bus, cw_unit_callback *done,
		     void *context);

/* The name of the system unit whose cgroup this is, or NULL. It points into `cgroup`. */
const char *cw_unit_of_cgroup(const char *cgroup);

/* Whether the cgroup is named as a slice's or a scope's. */
bool cw_systemd_is_unit(const char *cgroup);
