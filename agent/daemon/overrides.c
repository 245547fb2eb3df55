#include "daemon/overrides.h"

#include <fnmatch.h>
#include <string.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/json.h"
#include "cgroup/unit.h"
#include "daemon/state.h"

/* Each costs two calls to systemd, for which the main thread waits. */
#define UNITS_AT_A_TIME 8
#define PAUSE_NS (10 * CW_MILLISECOND)
#define TIMEOUT_NS CW_SECOND

struct cw_overrides {
	struct cw_daemon *daemon;
	struct event *timer;
	struct cw_cpuset exclusive;
	bool must_list;
	json_t *waiting;  /* a set of units' names */
	json_t *reported; /* by unit: the CPUs that it was last said to have lost */
};

/* Other scopes are logins and pods, which are many and never set these. */
static char *patterns[] = { "*.service", "*.slice", "docker-*.scope", "libpod-*.scope", NULL };

static void add_waiting(const char *name, void *context)
{
	struct cw_overrides *overrides = context;

	/* Those of kubelet's slices that have AllowedCPUs= have it from us. */
	if (!strstr(name, "kubepods"))
		(void)json_object_set(overrides->waiting, name, json_null());
}

/* A pin's settings are ours, or are overridden with a warning of their own. */
static bool is_pinned(const struct cw_daemon *daemon, const char *name)
{
	CW_AUTO_FREE const char **paths = daemon->pins ? cw_pins_cgroups(daemon->pins) : NULL;

	for (const char **path = paths; path && *path; path++)
		if (strcmp(cw_unit_of_cgroup(*path) ?: "", name) == 0)
			return true;
	return false;
}

static void report(struct cw_overrides *overrides, const char *name, const char *setting,
		   const struct cw_cpuset *own, json_t *warnings)
{
	struct cw_incident incident = { CW_KIND_OVERRIDE, .noticed_ns = cw_now(), .cpu = -1 };
	struct cw_cpuset lost = cw_cpuset_and(own, &overrides->exclusive);
	bool cannot_start = strcmp(setting, "CPUAffinity") == 0 && cw_cpuset_equal(own, &lost);
	struct cw_pin_workload workload;
	struct cw_error text;

	if (strcmp(cw_json_text(overrides->reported, name), CW_CPULIST(&lost)) == 0)
		return;
	(void)json_object_set_new(overrides->reported, name, cw_json_from_cpuset(&lost));
	cw_error_format(&text,
			"%.100s has %s=%.50s, but CPUs %.50s are exclusive and the shield keeps it "
			"off them%s; pin it, or leave its CPUs out of --exclusive-cpus",
			name, setting, CW_CPULIST(own), CW_CPULIST(&lost),
			cannot_start ? ", so it will fail to start" : "");
	if (cw_pin_workload_make(CW_PIN_UNIT, name, &workload, &(struct cw_error){ "" }) == 0)
		incident.container = cw_pin_identity(&workload);
	cw_incident_set_reported(&incident, text.message);
	cw_channels_post(&overrides->daemon->channels, &incident);
	(void)json_array_append_new(warnings, cw_json_from_text(text.message));
}

static int look_at(struct cw_overrides *overrides, sd_bus *bus, const char *name, json_t *warnings)
{
	struct cw_unit_cpus own;
	int r = is_pinned(overrides->daemon, name) ? -EEXIST : cw_unit_read_cpus(bus, name, &own);

	if (r < 0)
		return r;
	/* On v1 AllowedCPUs= has no effect to lose. */
	if (cw_cpuset_overlaps(&own.affinity, &overrides->exclusive))
		report(overrides, name, "CPUAffinity", &own.affinity, warnings);
	else if (cw_cpuset_overlaps(&own.allowed, &overrides->exclusive) &&
		 cw_hierarchy_is_v2(&overrides->daemon->hierarchy))
		report(overrides, name, "AllowedCPUs", &own.allowed, warnings);
	else
		(void)json_object_del(overrides->reported, name);
	return 0;
}

static void look(struct cw_overrides *overrides, size_t most, json_t *warnings)
{
	CW_AUTO(sd_bus_close_unrefp) sd_bus *bus = NULL;
	int r = cw_system_bus_open(TIMEOUT_NS, &bus);
	const char *name;

	if (r == 0 && overrides->must_list)
		r = cw_units_list(bus, patterns, add_waiting, overrides);
	overrides->must_list &= r == -ETIMEDOUT;
	while (r >= 0 && most-- > 0 &&
	       (name = json_object_iter_key(json_object_iter(overrides->waiting)))) {
		r = look_at(overrides, bus, name, warnings) == -ETIMEDOUT ? -ETIMEDOUT : 0;
		if (r == 0)
			(void)json_object_del(overrides->waiting, name);
	}
	/* A systemd that is busy is asked again. Without one, there are no units. */
	if (r < 0 && r != -ETIMEDOUT)
		(void)json_object_clear(overrides->waiting);
	else if (overrides->must_list || json_object_size(overrides->waiting))
		(void)event_add(overrides->timer, CW_TIMEVAL(r < 0 ? 10 * TIMEOUT_NS : PAUSE_NS));
}

static CW_CALLBACK(look_at_some, overrides)
{
	look(overrides, UNITS_AT_A_TIME, NULL);
}

static void look_soon(struct cw_overrides *overrides)
{
	if (!evtimer_pending(overrides->timer, NULL))
		(void)event_add(overrides->timer, CW_TIMEVAL(PAUSE_NS));
}

void cw_overrides_finish(struct cw_overrides *overrides, json_t *warnings)
{
	if (overrides && evtimer_pending(overrides->timer, NULL))
		look(overrides, SIZE_MAX, warnings);
}

void cw_overrides_follow(struct cw_overrides *overrides, const struct cw_cpuset *exclusive)
{
	if (!overrides)
		return;
	if (cw_cpuset_is_empty(exclusive))
		(void)json_object_clear(overrides->reported);
	if (!cw_cpuset_is_subset(exclusive, &overrides->exclusive)) {
		overrides->must_list = true;
		look_soon(overrides);
	}
	overrides->exclusive = *exclusive;
}

void cw_overrides_note_cgroup(struct cw_overrides *overrides, const char *path)
{
	const char *name = cw_unit_of_cgroup(path);

	if (!overrides || !name || cw_cpuset_is_empty(&overrides->exclusive))
		return;
	for (char **pattern = patterns; *pattern; pattern++)
		if (fnmatch(*pattern, name, FNM_NOESCAPE) == 0)
			add_waiting(name, overrides);
	if (json_object_size(overrides->waiting))
		look_soon(overrides);
}

struct cw_overrides *cw_overrides_new(struct cw_daemon *daemon)
{
	CW_AUTO(cw_overrides_free) struct cw_overrides *overrides = malloc(sizeof(*overrides));

	if (!overrides)
		return NULL;
	*overrides = (struct cw_overrides){
		.daemon = daemon,
		.timer = evtimer_new(daemon->base, look_at_some, overrides),
		.waiting = json_object(),
		.reported = json_object(),
	};
	if (!overrides->timer || !overrides->waiting || !overrides->reported)
		return NULL;
	return CW_TAKE_PTR(overrides);
}

void cw_overrides_free(struct cw_overrides **overrides)
{
	if (!*overrides)
		return;
	cw_event_free(&(*overrides)->timer);
	json_decref((*overrides)->waiting);
	json_decref((*overrides)->reported);
	cw_free(overrides);
}
