#include "cli/history_client.h"

#include <libgen.h>
#include <string.h>

#include "base/host.h"
#include "base/json.h"
#include "base/log.h"

/* An agent with another state directory keeps its data there, beside its socket. */
static const char *guess_data_dir(struct cw_history_client *client)
{
	if (client->socket &&
	    strcmp(client->socket, CW_DEFAULT_STATE_DIR "/" CW_SOCKET_NAME) != 0) {
		(void)cw_text_copy(client->path, PATH_MAX, client->socket);
		return dirname(client->path);
	}
	(void)cw_host_enter(&(struct cw_error){ "" });
	(void)cw_text_copy(client->path, PATH_MAX, CW_HOST_PATH(CW_DEFAULT_DATA_DIR));
	return client->path;
}

void cw_history_locate(struct cw_history_client *client, bool settle)
{
	json_auto_t *request = json_pack("{ss sb}", "command", "history", "settle", settle);
	json_auto_t *reply = NULL;
	int r = cw_control_ask(client->socket, request, &reply, &client->why_unreachable);

	/* An older agent is there, and only lacks the command. */
	client->unreachable = r == -EREMOTEIO ? 0 : r;
	cw_client_warn(reply);
	if (client->data_dir)
		return;
	(void)cw_text_copy(client->path, PATH_MAX, cw_json_text(reply, "data_dir"));
	client->data_dir = *client->path ? client->path : guess_data_dir(client);
}

int cw_history_open(const struct cw_history_client *client, enum cw_stream stream,
		    struct cw_segments *segments, struct cw_error *error)
{
	int r = cw_segments_open(segments, client->data_dir, stream, error);

	if (client->unreachable && !segments->count && (r == 0 || client->unreachable == -EACCES)) {
		*error = client->why_unreachable;
		return client->unreachable;
	}
	if (r == 0 && client->unreachable)
		cw_log_warning("no agent answers, so this is only what the history in %s has",
			       client->data_dir);
	return r;
}

void cw_history_read(struct cw_segments *segments, void (*take)(void *context, json_t *record),
		     void *context)
{
	unsigned int damaged = cw_segments_read(segments, take, context);

	if (damaged)
		cw_log_warning("lines of the history that are damaged, and left out: %u", damaged);
}
