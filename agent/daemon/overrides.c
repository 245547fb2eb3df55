#include "daemon/overrides.h"

#include <fnmatch.h>
#include <string.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/json.h"
#include "base/retry.h"
#include "cgroup/unit.h"

#define RETRY_BACKOFF CW_BACKOFF(CW_SECOND, 60 * CW_SECOND)

struct cw_overrides {
	struct cw_overrides_config config;
	struct cw_retry step;
	struct cw_unit_query query;
	struct cw_cpuset exclusive;
	bool must_list;
	json_t *waiting;  /* a set of units' names */
	json_t *reported; /* by unit: the CPUs that it was last said to have lost, when, and how */
};

/* Other scopes are logins and pods, which are many and never set these. */
static char *patterns[] = { "*.service", "*.slice", "docker-*.scope", "libpod-*.scope", NULL };

static void add_waiting(const char *name, void *context)
{
	struct cw_overrides *overrides = context;

	/* Those of kubelet's slices that have AllowedCPUs= have it from us. */
	if (!strstr(name, "kubepods") && strlen(name) < CW_UNIT_NAME_SIZE)
		(void)json_object_set(overrides->waiting, name, json_null());
}

/* A pin's settings are ours, or are overridden with a warning of their own. */
static bool is_pinned(const struct cw_pins *pins, const char *name)
{
	CW_AUTO_FREE const char **paths = pins ? cw_pins_cgroups(pins) : NULL;

	for (const char **path = paths; path && *path; path++)
		if (strcmp(cw_unit_of_cgroup(*path) ?: "", name) == 0)
			return true;
	return false;
}

static void report(struct cw_overrides *overrides, const char *name, const char *setting,
		   const struct cw_cpuset *own)
{
	struct cw_incident incident = { CW_KIND_OVERRIDE, .noticed_ns = cw_now(), .cpu = -1 };
	struct cw_cpuset lost = cw_cpuset_and(own, &overrides->exclusive);
	bool cannot_start = strcmp(setting, "CPUAffinity") == 0 && cw_cpuset_equal(own, &lost);
	struct cw_pin_workload workload;
	struct cw_error text;

	if (strcmp(cw_json_text(overrides->reported, name, "lost"), CW_CPULIST(&lost)) == 0)
		return;
	cw_error_format(&text,
			"%.100s has %s=%.50s, but CPUs %.50s are exclusive and the shield keeps it "
			"off them%s; pin it, or leave its CPUs out of --exclusive-cpus",
			name, setting, CW_CPULIST(own), CW_CPULIST(&lost),
			cannot_start ? ", so it will fail to start" : "");
	if (cw_pin_workload_make(CW_PIN_UNIT, name, &workload, &(struct cw_error){ "" }) == 0)
		incident.container = cw_pin_identity(&workload);
	cw_incident_set_reported(&incident, text.message);
	cw_channels_post(overrides->config.channels, &incident);
	(void)json_object_set_new(overrides->reported, name,
				  json_pack("{so sI so}", "lost", cw_json_from_cpuset(&lost),
					    "time", (json_int_t)incident.noticed_ns, "text",
					    cw_json_from_text(text.message)));
}

static void judge(struct cw_overrides *overrides, const struct cw_unit *unit)
{
	const struct cw_unit_cpus *own = &unit->cpus;

	if (is_pinned(overrides->config.pins, unit->name))
		return;
	if (cw_cpuset_overlaps(&own->affinity, &overrides->exclusive))
		report(overrides, unit->name, "CPUAffinity", &own->affinity);
	else if (cw_cpuset_overlaps(&own->allowed, &overrides->exclusive) &&
		 overrides->config.has_allowed_cpus)
		report(overrides, unit->name, "AllowedCPUs", &own->allowed);
	else
		(void)json_object_del(overrides->reported, unit->name);
}

/* A systemd that is busy is asked again. Without one, there are no units. */
static void go_on(struct cw_overrides *overrides, int result)
{
	if (result == -ETIMEDOUT) {
		(void)cw_retry_failed(&overrides->step);
		overrides->config.caught_up(overrides->config.context);
		return;
	}
	if (result == -ENOTCONN)
		(void)json_object_clear(overrides->waiting);
	(void)cw_retry_succeeded(&overrides->step);
	cw_retry_now(&overrides->step);
}

static void on_listed(void *context, int result)
{
	struct cw_overrides *overrides = context;

	overrides->must_list |= result == -ETIMEDOUT;
	go_on(overrides, result);
}

static void on_described(void *context, int result)
{
	struct cw_overrides *overrides = context;

	if (result == 0)
		judge(overrides, &overrides->query.unit);
	if (result != -ETIMEDOUT)
		(void)json_object_del(overrides->waiting, overrides->query.unit.name);
	go_on(overrides, result);
}

static CW_CALLBACK(step, context)
{
	struct cw_overrides *overrides = context;
	const char *name = json_object_iter_key(json_object_iter(overrides->waiting));
	struct cw_bus *bus = overrides->config.bus;

	if (CW_TAKE(overrides->must_list, false))
		cw_units_list(&overrides->query, bus, patterns, add_waiting, on_listed, overrides);
	else if (name)
		cw_unit_describe(&overrides->query, bus, name, CW_UNIT_CPUS, on_described,
				 overrides);
	else
		overrides->config.caught_up(overrides->config.context);
}

static bool is_under_way(const struct cw_overrides *overrides)
{
	return cw_retry_is_due(&overrides->step) || cw_bus_call_is_pending(&overrides->query.call);
}

static void look_soon(struct cw_overrides *overrides)
{
	if (!is_under_way(overrides))
		cw_retry_now(&overrides->step);
}

bool cw_overrides_is_busy(const struct cw_overrides *overrides)
{
	return overrides && is_under_way(overrides) && !overrides->step.is_failing;
}

void cw_overrides_list(const struct cw_overrides *overrides, uint64_t since_ns, json_t *warnings)
{
	const char *name;
	json_t *each;

	json_object_foreach(overrides ? overrides->reported : NULL, name, each)
		if ((uint64_t)json_integer_value(cw_json_at(each, "time")) >= since_ns)
			(void)json_array_append(warnings, cw_json_at(each, "text"));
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

struct cw_overrides *cw_overrides_new(struct event_base *base,
				      const struct cw_overrides_config *config)
{
	CW_AUTO(cw_overrides_free) struct cw_overrides *overrides = malloc(sizeof(*overrides));

	if (!overrides)
		return NULL;
	*overrides = (struct cw_overrides){
		.config = *config,
		.waiting = json_object(),
		.reported = json_object(),
	};
	if (!overrides->waiting || !overrides->reported ||
	    cw_retry_init(&overrides->step, base, RETRY_BACKOFF, step, overrides) < 0)
		return NULL;
	return CW_TAKE_PTR(overrides);
}

void cw_overrides_free(struct cw_overrides **overrides)
{
	if (!*overrides)
		return;
	cw_retry_clear(&(*overrides)->step);
	cw_bus_call_cancel(&(*overrides)->query.call);
	json_decref((*overrides)->waiting);
	json_decref((*overrides)->reported);
	cw_free(overrides);
}
