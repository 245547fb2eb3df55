/* What the files of the pin source share. */
#pragma once

#include "base/index.h"
#include "base/retry.h"
#include "cgroup/device_filter.h"
#include "cgroup/unit_settings.h"
#include "kernel/affinities.h"
#include "source/pin/libvirt.h"
#include "source/pin/pins.h"
#include "source/pin/workloads.h"

enum cw_pin_origin {
	CW_PIN_BY_COMMAND,
	CW_PIN_BY_FILE,
	CW_PIN_BY_LABEL,
	CW_PIN_ORIGIN_COUNT,
};

enum cw_pin_state {
	CW_PIN_ABSENT, /* only while the change that adds it is under way */
	CW_PIN_IN_FORCE,
	CW_PIN_LEAVING, /* it has no CPUs or record, but its cgroup has yet to be restored */
};

/* All that a change can replace. */
struct cw_pin_terms {
	enum cw_pin_state state;
	struct cw_pin_spec spec;
	enum cw_pin_origin origin;
	struct cw_cpuset cpus;              /* the last set of CPUs that fully met the spec */
	char cgroup[CW_CGROUP_PATH_SIZE];   /* where it runs or last ran; empty if not known */
	bool delegates;                     /* a unit that may move its tasks elsewhere */
	struct cw_cpuset managers_affinity; /* the affinity that it would get without the pin */
	bool chooses_affinity;   /* it sets affinities itself, so a narrow one is deliberate */
	bool binds_memory;       /* by settings of its own */
	struct cw_memory memory; /* the memory that its manager will give it */
	struct cw_vm vm;
	struct cw_holding outcome;
};

/* What a manager says of a workload. */
struct cw_pin_findings {
	struct cw_pin_workload workload; /* the real name, even if the question used an alias */
	char cgroup[CW_CGROUP_PATH_SIZE];
	bool delegates;
	struct cw_unit_cpus own_cpus;
	bool is_vm; /* it is a libvirt machine, which `vm` describes */
	struct cw_vm vm;
	struct cw_error why_elsewhere; /* its real processes are not in its cgroup; else empty */
	bool may_leave;                /* its processes may leave the cgroup at any time */
};

TAILQ_HEAD(cw_pin_calls, cw_pin_call);

/* A question or an order to a manager. { 0 } is idle. */
struct cw_pin_call {
	struct cw_pins *pins;
	struct cw_pin *pin; /* NULL for a question */
	bool may_be_absent; /* the workload need not exist yet */
	bool is_optional;   /* without an answer, nothing is found and nothing fails */
	uint64_t begun_ns;

	bool is_pending;
	int result;
	struct cw_error error;
	struct cw_pin_findings found;

	/* The remaining fields are for the kind's functions. */
	struct cw_pin_calls *queue; /* the calls that wait for the same answer, or NULL */
	TAILQ_ENTRY(cw_pin_call) link;
	struct cw_unit_query query;
	struct cw_unit_change change;
	bool has_reloaded;
};

struct cw_pin {
	TAILQ_ENTRY(cw_pin) link;
	struct cw_pins *pins;
	struct cw_pin_terms terms;
	uint64_t change_id; /* of the last change to it */

	uint64_t cgroup_id;    /* 0 unless its cgroup is tracked */
	uint64_t set_up_by_ns; /* until then its manager may write the cpuset; else 0 */
	bool is_being_started; /* libvirt is starting it, and sets the affinity of each thread */
	bool is_unmarked;      /* it was tracked while nothing could be written */
	bool is_spared;        /* the shields know of its cgroup */
	uint64_t placed_id;    /* the last cgroup that its manager created on the pin's CPUs */
	struct cw_cpuset inherited; /* an inherited affinity that is to be widened; or empty */
	struct cw_error cgroup_problem;

	struct cw_pin_call call;
	bool is_calling; /* the result of `call` has yet to be taken */
	bool is_untold;  /* its manager must be told its CPUs, or asked to help restore it */
	bool must_reload;
	bool is_overridden; /* even after a reload, its manager has `overriding_cpus` for it */
	struct cw_cpuset overriding_cpus;
	struct cw_error manager_problem;
	struct cw_error why_elsewhere;
	bool may_leave;

	bool has_label; /* the container is pinned by name, but also has the spec `label` */
	struct cw_pin_spec label;
};

/* One reload of systemd serves all the pins that wait for it. */
struct cw_pin_reloader {
	struct cw_pin_calls waiting, included;
	struct event *timer;
	struct cw_unit_query query;
	struct cw_affinities affinities;
	struct cw_device_filters filters;
};

struct cw_pins {
	struct cw_pins_config config;
	struct event_base *base;
	TAILQ_HEAD(, cw_pin) list; /* oldest first */
	json_t *former;            /* by workload: the CPUs of labelled containers that are gone */
	json_t *saved;             /* what the record holds, or NULL */
	uint64_t changes;

	struct cw_containers *containers[CW_PIN_KIND_COUNT]; /* for the kinds that have an engine */
	struct cw_pin_reloader reloader;
	struct cw_cgroup_listener listener;

	TAILQ_HEAD(, cw_pin_job) jobs;
	struct cw_workloads
		declared;     /* the last ones applied, including those that are set aside */
	uint64_t declared_ns; /* when they were read */
	bool keeps_unlisted;  /* some of the files could not be read */
	struct cw_error workloads_problem;
	bool has_failed_removals;
	bool must_read_workloads;
	bool is_synced; /* until then a pin may lack CPUs that it is about to be given */
	bool has_started, has_read_workloads;

	struct event *step; /* takes the results of calls, and goes on with the jobs */
	struct cw_retry check;
	struct event *set_up_timer, *period_timer;
};

#define cw_pins_foreach(pin, pins)                                                                 \
	for (struct cw_pin * (pin) = TAILQ_FIRST(&(pins)->list); (pin);                            \
	     (pin) = TAILQ_NEXT(pin, link))

static inline bool cw_pin_is_in_force(const struct cw_pin *pin)
{
	return pin->terms.state == CW_PIN_IN_FORCE;
}

static inline bool cw_pins_may_write(const struct cw_pins *pins)
{
	return pins->config.may_write(pins->config.context);
}

static inline void cw_pins_step_soon(const struct cw_pins *pins)
{
	event_active(pins->step, EV_TIMEOUT, 0);
}
