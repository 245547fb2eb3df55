#include "daemon/history_commands.h"

#include <string.h>

#include "base/json.h"
#include "daemon/control.h"
#include "daemon/fleet.h"
#include "daemon/relay.h"
#include "daemon/reports.h"

static void pass_losses_on(void *context, const struct cw_identity *owner,
			   const struct cw_cpuset *cpus, const struct cw_period *losses)
{
	const struct cw_daemon *daemon = context;

	cw_fleet_take_losses(daemon->fleet, owner, cpus, losses);
}

int cw_daemon_start_history(struct cw_daemon *daemon, struct cw_error *error)
{
	const struct cw_intrusions_config intrusions = { daemon->bpf, daemon->allocator,
							 cw_daemon_report, daemon };
	struct cw_authors *authors = &daemon->authors;
	int r = cw_history_new(daemon->settings->data_dir, &daemon->history, error);

	if (r < 0)
		return r;
	*authors = (struct cw_authors){ daemon->bpf, daemon->allocator, &daemon->pins,
					.symbols = calloc(1, sizeof(*authors->symbols)) };
	cw_bpf_set_stall_threshold(daemon->bpf, daemon->settings->stall_threshold_ns);
	daemon->recent = cw_recent_new();
	daemon->intrusions = cw_intrusions_new(&intrusions);
	if (!authors->symbols || !daemon->recent || !daemon->intrusions)
		return cw_fail_oom(error);
	daemon->accounting = cw_accounting_new(&(struct cw_accounting_config){
		authors, daemon->ledger, &daemon->hierarchy, daemon->history, daemon->intrusions,
		pass_losses_on, daemon });
	daemon->sharers = cw_sharers_new(&(struct cw_sharers_config){
		authors, daemon->history, daemon->settings->role == CW_ROLE_REHEARSE });
	return daemon->accounting && daemon->sharers ? 0 : cw_fail_oom(error);
}

void cw_daemon_stop_history(struct cw_daemon *daemon)
{
	cw_accounting_free(&daemon->accounting);
	cw_sharers_free(&daemon->sharers);
	cw_authors_clear(&daemon->authors);
	cw_free(&daemon->intrusions);
	cw_recent_free(&daemon->recent);
	cw_history_free(&daemon->history);
}

void cw_daemon_read_meters(struct cw_daemon *daemon)
{
	cw_accounting_collect(daemon->accounting);
	cw_sharers_collect(daemon->sharers);
	cw_intrusions_report(daemon->intrusions);
}

int cw_daemon_list_events(struct cw_daemon *daemon, const json_t *request, json_t **reply,
			  struct cw_error *error)
{
	const json_t *last = cw_json_at(request, "last");
	bool waits = json_is_true(cw_json_at(request, "wait"));
	json_auto_t *page = NULL;

	/* A single query must see everything so far. A waiting client is woken by each event. */
	if (!waits && cw_daemon_is_ready(daemon)) {
		cw_daemon_drain_channels(daemon);
		cw_daemon_read_meters(daemon);
	}
	page = cw_recent_page(daemon->recent, json_integer_value(cw_json_at(request, "after")),
			      last ? json_integer_value(last) : -1);
	if (!page)
		return cw_fail_oom(error);
	if (waits && !json_array_size(cw_json_at(page, "events")))
		return CW_CONTROL_LATER;
	*reply = CW_TAKE_PTR(page);
	return 0;
}

/*
 * Describes what is not yet on disk. It forces no write, so queries do not use up the history's
 * space, and the client does any waiting for the disk.
 */
static json_t *describe_unwritten(struct cw_daemon *daemon, const char *name)
{
	struct cw_error warning;
	json_t *reply;
	int r;

	cw_daemon_drain_channels(daemon);
	cw_accounting_collect(daemon->accounting);
	cw_sharers_collect(daemon->sharers);
	r = cw_history_result(daemon->history);
	reply = json_pack("{so so sb s[]}", "open", cw_accounting_open_records(daemon->accounting),
			  "open_waits", cw_sharers_open_records(daemon->sharers, name),
			  "is_writing", r == -EINPROGRESS, "warnings");
	if (r < 0) {
		cw_error_format(&warning,
				"the agent cannot write its history (%s), so some of the latest is "
				"missing",
				r == -EINPROGRESS ? "the disk is slow" : strerror(-r));
		(void)json_array_append_new(cw_json_at(reply, "warnings"),
					    json_string(warning.message));
	}
	return reply;
}

/* Clients read the files themselves: a day's worth would hold this thread up. */
int cw_daemon_show_history(struct cw_daemon *daemon, const json_t *request, json_t **reply,
			   struct cw_error *error)
{
	const char *data_dir = daemon->settings->data_dir;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/cwd/%s", getpid(), data_dir);
	*reply = json_pack("{so so}", "data_dir",
			   cw_json_from_text(*data_dir == '/' ? data_dir : path), "root",
			   json_sprintf("/proc/%d/root", getpid()));
	if (json_is_true(cw_json_at(request, "settle")))
		(void)json_object_update_new(
			*reply, describe_unwritten(daemon, cw_json_text(request, "name")));
	return *reply ? 0 : cw_fail_oom(error);
}
