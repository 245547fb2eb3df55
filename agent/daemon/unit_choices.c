#include "daemon/unit_choices.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/host.h"
#include "base/json.h"
#include "kernel/choices.h"

#define RETRY_BACKOFF CW_BACKOFF(CW_SECOND, 60 * CW_SECOND)
/* How long callers wait for one answer from systemd, and for all the answers. */
#define ANSWER_PATIENCE_NS (3 * CW_SECOND)
#define TOTAL_PATIENCE_NS (15 * CW_SECOND)

/* Scopes are left out: a scope cannot be restarted, and the kernel shows all of its choices. */
static char *patterns[] = { "*.service", "*.slice", NULL };

static void add_waiting(const char *name, void *context)
{
	struct cw_unit_choices *units = context;

	/* Those of kubelet's slices that have AllowedCPUs= have it from us. */
	if (strstr(name, "kubepods") || strstr(name, "@.") || strlen(name) >= CW_UNIT_NAME_SIZE)
		return;
	for (char **pattern = patterns; *pattern; pattern++)
		if (fnmatch(*pattern, name, FNM_NOESCAPE) == 0)
			(void)json_object_set(units->waiting, name, json_null());
}

/* systemd forgets a unit that is stopped and not enabled, though someone may start it. */
static void add_administrators_units(struct cw_unit_choices *units)
{
	CW_AUTO_CLOSE int fd = cw_file_open(AT_FDCWD, CW_HOST_PATH(CW_UNIT_DIR), O_PATH);
	CW_AUTO_CLOSEDIR DIR *dir = fd < 0 ? NULL : opendir(CW_FD_PATH(fd));

	units->stamp = cw_file_stamp(CW_HOST_PATH(CW_UNIT_DIR));
	for (struct dirent *entry; dir && (entry = readdir(dir));) {
		char *suffix = strrchr(entry->d_name, '.');

		if (suffix && strcmp(suffix, ".d") == 0)
			*suffix = '\0';
		add_waiting(entry->d_name, units);
	}
}

static void wait_patiently(struct cw_unit_choices *units)
{
	uint64_t now = cw_now(), end_ns = units->busy_since_ns + TOTAL_PATIENCE_NS;

	if (now < end_ns)
		(void)event_add(units->patience, CW_TIMEVAL(MIN(ANSWER_PATIENCE_NS, end_ns - now)));
}

static CW_CALLBACK(stop_waiting, context)
{
	struct cw_unit_choices *units = context;

	(void)event_del(units->patience);
	units->caught_up(units->context);
}

static bool has_failed(int result)
{
	return result == -ETIMEDOUT || result == -ECONNRESET || result == -EHOSTUNREACH;
}

/* If systemd is busy, ask again later. If there is no systemd, there are no units. */
static void go_on(struct cw_unit_choices *units, int result)
{
	if (has_failed(result)) {
		(void)cw_retry_failed(&units->step);
		stop_waiting(-1, 0, units);
		return;
	}
	if (result == -ENOTCONN)
		(void)json_object_clear(units->waiting);
	(void)cw_retry_succeeded(&units->step);
	cw_retry_now(&units->step);
	wait_patiently(units);
}

static void on_listed(void *context, int result)
{
	struct cw_unit_choices *units = context;

	units->must_list |= has_failed(result);
	/* Nothing announces a bus that starts after us. */
	units->has_begun &= result != -ENOTCONN;
	go_on(units, result);
}

static bool names_cpus(const struct cw_unit_cpus *cpus)
{
	return !cw_cpuset_is_empty(&cpus->allowed) || !cw_cpuset_is_empty(&cpus->affinity) ||
	       cpus->command.launcher;
}

/* Few units name any CPUs, and only those are asked for their other properties. */
static void on_described(void *context, int result)
{
	struct cw_unit_choices *units = context;
	const struct cw_unit *unit = &units->query.unit;
	bool is_whole = units->query.topics & CW_UNIT_CGROUP;
	char name[CW_UNIT_NAME_SIZE];

	(void)cw_text_copy(name, sizeof(name), unit->name);
	if (has_failed(result)) {
		add_waiting(name, units);
	} else if (result == 0 && !is_whole && names_cpus(&unit->cpus)) {
		cw_unit_describe(&units->query, units->bus, name,
				 CW_UNIT_NAME | CW_UNIT_CPUS | CW_UNIT_CGROUP, on_described, units);
		return;
	} else {
		(void)cw_choices_remove(&units->choices, name);
	}
	if (result == 0 && is_whole)
		(void)cw_choices_add_unit(&units->choices, name, unit->cgroup, &unit->cpus);
	go_on(units, result);
}

static CW_CALLBACK(step, context)
{
	struct cw_unit_choices *units = context;
	const char *name = json_object_iter_key(json_object_iter(units->waiting));

	if (CW_TAKE(units->must_list, false)) {
		add_administrators_units(units);
		cw_units_list(&units->query, units->bus, patterns, add_waiting, on_listed, units);
	} else if (name) {
		cw_unit_describe(&units->query, units->bus, name, CW_UNIT_CPUS, on_described,
				 units);
		(void)json_object_del(units->waiting, name);
	} else {
		stop_waiting(-1, 0, units);
	}
}

static void look_soon(struct cw_unit_choices *units)
{
	if (cw_retry_is_due(&units->step) || cw_bus_call_is_pending(&units->query.call) ||
	    (!units->must_list && !json_object_size(units->waiting)))
		return;
	units->busy_since_ns = cw_now();
	cw_retry_now(&units->step);
	wait_patiently(units);
}

/* A transient unit may have gone since. */
static void doubt_known(struct cw_unit_choices *units)
{
	cw_choices_foreach(choice, &units->choices)
		add_waiting(choice->who, units);
}

static void list_again(void *context)
{
	struct cw_unit_choices *units = context;

	units->must_list = true;
	doubt_known(units);
	look_soon(units);
}

void cw_unit_choices_refresh(struct cw_unit_choices *units)
{
	if (!CW_TAKE(units->has_begun, true)) {
		cw_bus_watch_reloads(units->bus, list_again, units);
		units->must_list = true;
	} else if (cw_file_has_changed(CW_HOST_PATH(CW_UNIT_DIR), &units->stamp)) {
		add_administrators_units(units);
	}
	doubt_known(units);
	look_soon(units);
}

void cw_unit_choices_note_cgroup(struct cw_unit_choices *units, const char *path)
{
	const char *name = cw_unit_of_cgroup(path);

	if (!name || !units->has_begun)
		return;
	add_waiting(name, units);
	look_soon(units);
}

bool cw_unit_choices_is_busy(const struct cw_unit_choices *units)
{
	return evtimer_pending(units->patience, NULL);
}

int cw_unit_choices_init(struct cw_unit_choices *units, struct event_base *base)
{
	units->waiting = json_object();
	units->patience = evtimer_new(base, stop_waiting, units);
	if (!units->waiting || !units->patience)
		return -ENOMEM;
	return cw_retry_init(&units->step, base, RETRY_BACKOFF, step, units);
}

void cw_unit_choices_clear(struct cw_unit_choices *units)
{
	if (units->bus)
		cw_bus_watch_reloads(units->bus, NULL, NULL);
	cw_retry_clear(&units->step);
	cw_event_free(&units->patience);
	cw_bus_call_cancel(&units->query.call);
	json_decref(CW_TAKE_PTR(units->waiting));
	cw_choices_clear(&units->choices);
}
