/* A pin: CPUs for something that another manager runs, in a cgroup of its own. */
#pragma once

#include <jansson.h>

#include "model/container.h"

/* Room for an interface's name or a PCI address. */
#define CW_DEVICE_NAME_SIZE 32

enum cw_pin_kind {
	CW_PIN_UNIT,
	CW_PIN_DOCKER,
	CW_PIN_PODMAN,
	CW_PIN_CGROUP,
	CW_PIN_VM,
	CW_PIN_KIND_COUNT,
};

struct cw_pin_workload {
	enum cw_pin_kind kind;
	char text[CW_NAME_SIZE]; /* in canonical form, such as "unit/redis.service" */
};

/* What the operator asks for. */
struct cw_pin_spec {
	struct cw_pin_workload workload;
	struct cw_demand demand; /* whole CPUs; its devices' nodes are 0 until they are located */
	char devices[CW_MAX_DEVICES][CW_DEVICE_NAME_SIZE];
};

const char *cw_pin_kind_name(enum cw_pin_kind kind);

/* Reads "KIND/NAME". All readers here return 0, or -EINVAL with the cause. */
int cw_pin_workload_parse(const char *text, struct cw_pin_workload *workload,
			  struct cw_error *error);
int cw_pin_workload_make(enum cw_pin_kind kind, const char *name, struct cw_pin_workload *workload,
			 struct cw_error *error);

/* What follows the kind and its slash. */
const char *cw_pin_workload_name(const struct cw_pin_workload *workload);

/* "host/KIND/NAME". The workload's text takes the place of a pod's UID. */
struct cw_identity cw_pin_identity(const struct cw_pin_workload *workload);

/*
 * Reads the request from its two texts, of which one may be NULL. Messages call them "cpus" and
 * "cpuset", after `prefix`.
 */
int cw_pin_spec_read_cpus(struct cw_pin_spec *spec, const char *prefix, const char *cpus,
			  const char *cpuset, struct cw_error *error);
/* Reads the option "force", which messages name after `prefix`. `text` may be NULL. */
int cw_pin_spec_read_force(struct cw_pin_spec *spec, const char *prefix, const char *text,
			   struct cw_error *error);
int cw_pin_spec_add_device(struct cw_pin_spec *spec, const char *device, struct cw_error *error);

bool cw_pin_spec_equal(const struct cw_pin_spec *a, const struct cw_pin_spec *b);

static inline bool cw_pin_spec_idles_siblings(const struct cw_pin_spec *spec)
{
	return spec->demand.tuning.values[CW_TUNABLE_IDLE_SIBLINGS];
}

/* Whether `cpus` are exactly what the spec asks for. */
bool cw_pin_spec_fits(const struct cw_pin_spec *spec, const struct cw_cpuset *cpus);

/* The form that the control socket and pins.json use. */
json_t *cw_pin_spec_to_json(const struct cw_pin_spec *spec);
int cw_pin_spec_from_json(const json_t *object, struct cw_pin_spec *spec, struct cw_error *error);
