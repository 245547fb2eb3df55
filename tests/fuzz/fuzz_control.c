/* The input is what a client writes to the control socket before it stops writing. */
#include "fuzz.h"

#include <limits.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/json.h"
#include "daemon/control.h"
#include "settings/node_settings.h"
#include "source/run/request.h"

/* Far more than it takes to accept, read, answer and close. */
#define MAX_TURNS 64

static char path[PATH_MAX];
static struct event_base *base;
static struct cw_control_server *server;
static int requests_handled;

static int handle(CW_UNUSED void *context, const json_t *request,
		  const struct cw_control_caller *caller, json_t **reply, struct cw_error *error)
{
	struct cw_run_request run;
	int r;

	requests_handled++;
	REQUIRE(json_is_object(request) && caller->pid == getpid());
	*error = (struct cw_error){ "" };
	r = cw_control_read_run(request, &run, error);
	/* The agent's refusals quote the request too. */
	if (fuzz_refused(r, error))
		return cw_fail(error, r, "%s: %s", cw_json_text(request, "name"), error->message);

	REQUIRE(run.pod && run.name && cw_qos_name(run.qos));
	REQUIRE(run.demand.cpu_milli >= 0 && run.demand.cpu_milli <= CW_RUN_MAX_MILLI &&
		run.memory >= 0);
	REQUIRE(run.demand.device_count <= CW_MAX_DEVICES);
	*reply = json_pack("{sO}", "request", request);
	return 0;
}

static void start_server(void)
{
	struct cw_error error;

	/* Anyone else would be refused before a request is looked at. */
	REQUIRE(geteuid() == 0);
	snprintf(path, sizeof(path), "%s/" CW_SOCKET_NAME, fuzz_folder());
	base = event_base_new();
	REQUIRE(base && cw_control_listen(base, path, handle, NULL, &server, &error) == 0);
}

/* Runs the server until it has hung up, and returns all that it said. */
static char *exchange(const char *input, size_t size)
{
	CW_AUTO_CLOSE int fd = cw_control_connect(path);
	int idle = event_base_get_num_events(base, EVENT_BASE_COUNT_ADDED), turns = 0;
	char *answer;

	REQUIRE(fd >= 0 && send(fd, input, size, MSG_NOSIGNAL) == (ssize_t)size);
	REQUIRE(shutdown(fd, SHUT_WR) == 0);
	do
		REQUIRE(turns++ < MAX_TURNS && event_base_loop(base, EVLOOP_NONBLOCK) == 0);
	while (event_base_get_num_events(base, EVENT_BASE_COUNT_ADDED) > idle);
	REQUIRE(cw_file_read_fd(fd, SIZE_MAX, &answer, NULL) == 0);
	return answer;
}

void fuzz_one(char *input, size_t size)
{
	const char *line_end = memchr(input, '\n', size);
	size_t length = line_end ? (size_t)(line_end - input) : 0;
	json_auto_t *request = json_loadb(input, length, 0, NULL);
	CW_AUTO_FREE char *answer = NULL;
	json_auto_t *reply = NULL;

	if (!server)
		start_server();
	requests_handled = 0;
	answer = exchange(input, size);
	REQUIRE(requests_handled == json_is_object(request));
	if (!line_end) {
		REQUIRE(!*answer);
		return;
	}

	reply = json_loads(answer, 0, NULL);
	REQUIRE(reply && strchr(answer, '\n') == answer + strlen(answer) - 1);
	if (cw_json_at(reply, "error"))
		REQUIRE(*cw_json_text(reply, "error") &&
			fuzz_is_printable(cw_json_text(reply, "error")));
	else
		REQUIRE(json_equal(cw_json_at(reply, "request"), request));
}
