#include "cli/history_client.h"

#include <libgen.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/json.h"
#include "base/log.h"

#define DISK_PATIENCE_NS (500 * CW_MILLISECOND)
#define DISK_POLL_MS 5

/* An agent with another state directory keeps its data there, beside its socket. */
static void guess_data_dir(struct cw_history_client *client)
{
	char socket[PATH_MAX];

	if (client->socket &&
	    strcmp(client->socket, CW_DEFAULT_STATE_DIR "/" CW_SOCKET_NAME) != 0) {
		(void)cw_text_copy(socket, PATH_MAX, client->socket);
		(void)cw_text_copy(client->data_dir, PATH_MAX, dirname(socket));
		return;
	}
	(void)cw_host_enter(&(struct cw_error){ "" });
	(void)cw_text_copy(client->data_dir, PATH_MAX, CW_HOST_PATH(CW_DEFAULT_DATA_DIR));
}

static bool is_same_directory(const char *a, const char *b)
{
	struct stat first, second;

	return strcmp(a, b) == 0 ||
	       (stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
		first.st_ino == second.st_ino);
}

/* An agent in a container reaches the host's directory by a different path. */
static bool is_agents(const char *directory, const json_t *reply)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s", cw_json_text(reply, "root"),
		 cw_json_text(reply, "data_dir"));
	return is_same_directory(directory, cw_json_text(reply, "data_dir")) ||
	       is_same_directory(directory, path);
}

static json_t *ask(struct cw_history_client *client, bool settle)
{
	json_auto_t *request = json_pack("{ss sb so}", "command", "history", "settle", settle,
					 "name", cw_json_from_text(client->name ?: ""));
	json_t *reply = NULL;
	int r = cw_control_ask(client->socket, request, &reply, &client->why_unreachable);

	/* An error reply means that an older agent is there, which lacks this command. */
	client->unreachable = r == -EREMOTEIO ? 0 : r;
	client->is_foreign =
		!client->unreachable && client->typed_dir && !is_agents(client->typed_dir, reply);
	return reply;
}

void cw_history_locate(struct cw_history_client *client, json_t **open)
{
	json_auto_t *reply = ask(client, open);
	uint64_t deadline = cw_now() + DISK_PATIENCE_NS;

	while (!client->is_foreign && json_is_true(cw_json_at(reply, "is_writing")) &&
	       cw_now() < deadline) {
		(void)poll(NULL, 0, DISK_POLL_MS);
		json_decref(CW_TAKE(reply, ask(client, open)));
	}
	if (!client->is_foreign)
		cw_client_warn(reply);
	if (open)
		*open = client->is_foreign ? NULL : json_incref(reply);
	if (*client->data_dir)
		return;
	(void)cw_text_copy(client->data_dir, PATH_MAX,
			   client->typed_dir ?: cw_json_text(reply, "data_dir"));
	if (!*client->data_dir && !client->typed_dir)
		guess_data_dir(client);
}

bool cw_history_has_agent(const struct cw_history_client *client)
{
	return !client->unreachable && !client->is_foreign;
}

int cw_history_check(const struct cw_history_client *client, struct cw_error *error)
{
	CW_AUTO(cw_segments_close) struct cw_segments segments = { 0 };
	int r = 0;

	for (enum cw_stream stream = 0; r == 0 && !segments.count && stream < CW_STREAM_COUNT;
	     stream++)
		r = cw_segments_open(&segments, client->data_dir, stream, error);
	if (client->is_foreign && r == 0 && !segments.count)
		return cw_fail(error, -ENOENT,
			       "found no history in '%.500s'; --data-dir takes the directory that "
			       "holds 'history'",
			       client->data_dir);
	if (client->unreachable && !segments.count && (r == 0 || client->unreachable == -EACCES)) {
		*error = client->why_unreachable;
		return client->unreachable;
	}
	if (r == 0 && client->unreachable)
		cw_log_warning("no agent answers, so this is only what the history in %s has",
			       client->data_dir);
	return r;
}

int cw_history_read(struct cw_timeline *timeline, struct cw_segments *segments,
		    cw_record_handler *take, void *context, struct cw_error *error)
{
	int r = cw_timeline_read(timeline, segments, take, context);
	unsigned int damaged = CW_TAKE(timeline->damaged, 0);

	if (damaged)
		cw_log_warning("lines of the history that are damaged, and left out: %u", damaged);
	return r < 0 ? cw_fail(error, r, "cannot read the history: %s", strerror(-r)) : 0;
}

void cw_history_warn_of_step(const struct cw_timeline *timeline)
{
	double seconds = (double)llabs(timeline->largest_shift_us) / 1e6;

	if (seconds >= 1)
		cw_log_warning("the clock has been set %s by %.0f s since some of this happened; "
			       "times are given as it %s",
			       timeline->largest_shift_us < 0 ? "back" : "forward", seconds,
			       timeline->moves_times ? "is set now" : "was set then");
}
