#include "cli/control_client.h"

#include <string.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/json.h"

#define REPLY_LIMIT (64 * 1024 * 1024)

static int exchange(int fd, const json_t *request, json_t **reply)
{
	CW_AUTO_FREE char *line = json_dumps(request, JSON_COMPACT), *answer = NULL;
	size_t size;
	int r;

	if (!line)
		return -ENOMEM;
	size = strlen(line);
	line[size++] = '\n';
	if (send(fd, line, size, MSG_NOSIGNAL) < 0)
		return cw_errno();
	r = cw_file_read_fd(fd, REPLY_LIMIT, &answer, &size);
	if (r < 0)
		return r == -EAGAIN ? -ETIMEDOUT : r;
	*reply = json_loadb(answer, size, 0, NULL);
	return *reply ? 0 : -ECONNRESET;
}

int cw_control_ask(const char *path, const json_t *request, json_t **result, struct cw_error *error)
{
	CW_AUTO_CLOSE int fd = -1;
	json_auto_t *reply = NULL;
	int r;

	path = path ?: CW_DEFAULT_STATE_DIR "/" CW_SOCKET_NAME;
	fd = cw_control_connect(path);
	if (fd == -EACCES)
		return cw_fail(error, fd, "only root may use %s; use sudo", path);
	if (fd < 0)
		return cw_fail(
			error, fd,
			"no agent at %s: %s; start the service cpuwarden or 'cpuwarden agent', or "
			"give its --socket",
			path, strerror(-fd));
	r = exchange(fd, request, &reply);
	if (r < 0)
		return cw_fail(error, r, "the agent at %s did not answer: %s; see its log", path,
			       strerror(-r));
	if (cw_json_at(reply, "error"))
		return cw_fail(error, -EREMOTEIO, "%s", cw_json_text(reply, "error"));
	if (result)
		*result = CW_TAKE_PTR(reply);
	return 0;
}
