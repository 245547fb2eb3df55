#include "daemon/evictions.h"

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

struct cw_evictions {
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
	struct cw_evictions *evictions = context;

	/* Those of kubelet's slices that have AllowedCPUs= have it from us. */
	if (!strstr(name, "kubepods"))
		(void)json_object_set(evictions->waiting, name, json_null());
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

static void report(struct cw_evictions *evictions, const char *name, const char *setting,
		   const struct cw_cpuset *own, json_t *warnings)
{
	struct cw_incident incident = { CW_KIND_EVICTION, .noticed_ns = cw_now(), .cpu = -1 };
	struct cw_cpuset lost = cw_cpuset_and(own, &evictions->exclusive);
	bool cannot_start = strcmp(setting, "CPUAffinity") == 0 && cw_cpuset_equal(own, &lost);
	struct cw_pin_target target;
	struct cw_error text;

	if (strcmp(cw_json_text(evictions->reported, name), CW_CPULIST(&lost)) == 0)
		return;
	(void)json_object_set_new(evictions->reported, name, cw_json_from_cpuset(&lost));
	cw_error_format(&text,
			"%.100s has %s=%.50s, but CPUs %.50s are exclusive and the shield keeps it "
			"off them%s; pin it, or leave its CPUs out of --exclusive-cpus",
			name, setting, CW_CPULIST(own), CW_CPULIST(&lost),
			cannot_start ? ", so it will fail to start" : "");
	if (cw_pin_target_make(CW_PIN_UNIT, name, &target, &(struct cw_error){ "" }) == 0)
		incident.container = cw_pin_identity(&target);
	cw_incident_set_reported(&incident, text.message);
	cw_channels_post(&evictions->daemon->channels, &incident);
	(void)json_array_append_new(warnings, cw_json_from_text(text.message));
}

static int look_at(struct cw_evictions *evictions, sd_bus *bus, const char *name, json_t *warnings)
{
	struct cw_unit_cpus own;
	int r = is_pinned(evictions->daemon, name) ? -EEXIST : cw_unit_read_cpus(bus, name, &own);

	if (r < 0)
		return r;
	/* On v1 AllowedCPUs= has no effect to lose. */
	if (cw_cpuset_overlaps(&own.affinity, &evictions->exclusive))
		report(evictions, name, "CPUAffinity", &own.affinity, warnings);
	else if (cw_cpuset_overlaps(&own.allowed, &evictions->exclusive) &&
		 cw_hierarchy_is_v2(&evictions->daemon->hierarchy))
		report(evictions, name, "AllowedCPUs", &own.allowed, warnings);
	else
		(void)json_object_del(evictions->reported, name);
	return 0;
}

static void look(struct cw_evictions *evictions, size_t most, json_t *warnings)
{
	CW_AUTO(sd_bus_close_unrefp) sd_bus *bus = NULL;
	int r = cw_system_bus_open(TIMEOUT_NS, &bus);
	const char *name;

	if (r == 0 && evictions->must_list)
		r = cw_units_list(bus, patterns, add_waiting, evictions);
	evictions->must_list &= r == -ETIMEDOUT;
	while (r >= 0 && most-- > 0 &&
	       (name = json_object_iter_key(json_object_iter(evictions->waiting)))) {
		r = look_at(evictions, bus, name, warnings) == -ETIMEDOUT ? -ETIMEDOUT : 0;
		if (r == 0)
			(void)json_object_del(evictions->waiting, name);
	}
	/* A systemd that is busy is asked again. Without one, there are no units. */
	if (r < 0 && r != -ETIMEDOUT)
		(void)json_object_clear(evictions->waiting);
	else if (evictions->must_list || json_object_size(evictions->waiting))
		(void)event_add(evictions->timer, CW_TIMEVAL(r < 0 ? 10 * TIMEOUT_NS : PAUSE_NS));
}

static CW_CALLBACK(look_at_some, evictions)
{
	look(evictions, UNITS_AT_A_TIME, NULL);
}

static void look_soon(struct cw_evictions *evictions)
{
	if (!evtimer_pending(evictions->timer, NULL))
		(void)event_add(evictions->timer, CW_TIMEVAL(PAUSE_NS));
}

void cw_evictions_finish(struct cw_evictions *evictions, json_t *warnings)
{
	if (evictions && evtimer_pending(evictions->timer, NULL))
		look(evictions, SIZE_MAX, warnings);
}

void cw_evictions_follow(struct cw_evictions *evictions, const struct cw_cpuset *exclusive)
{
	if (!evictions)
		return;
	if (cw_cpuset_is_empty(exclusive))
		(void)json_object_clear(evictions->reported);
	if (!cw_cpuset_is_subset(exclusive, &evictions->exclusive)) {
		evictions->must_list = true;
		look_soon(evictions);
	}
	evictions->exclusive = *exclusive;
}

void cw_evictions_note_cgroup(struct cw_evictions *evictions, const char *path)
{
	const char *name = cw_unit_of_cgroup(path);

	if (!evictions || !name || cw_cpuset_is_empty(&evictions->exclusive))
		return;
	for (char **pattern = patterns; *pattern; pattern++)
		if (fnmatch(*pattern, name, FNM_NOESCAPE) == 0)
			add_waiting(name, evictions);
	if (json_object_size(evictions->waiting))
		look_soon(evictions);
}

struct cw_evictions *cw_evictions_new(struct cw_daemon *daemon)
{
	CW_AUTO(cw_evictions_free) struct cw_evictions *evictions = malloc(sizeof(*evictions));

	if (!evictions)
		return NULL;
	*evictions = (struct cw_evictions){
		.daemon = daemon,
		.timer = evtimer_new(daemon->base, look_at_some, evictions),
		.waiting = json_object(),
		.reported = json_object(),
	};
	if (!evictions->timer || !evictions->waiting || !evictions->reported)
		return NULL;
	return CW_TAKE_PTR(evictions);
}

void cw_evictions_free(struct cw_evictions **evictions)
{
	if (!*evictions)
		return;
	cw_event_free(&(*evictions)->timer);
	json_decref((*evictions)->waiting);
	json_decref((*evictions)->reported);
	cw_free(evictions);
}
