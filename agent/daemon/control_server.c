#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/index.h"
#include "base/listener.h"
#include "base/socket.h"
#include "base/text.h"
#include "daemon/control.h"

#define REQUEST_LIMIT (64 * 1024)
#define LONG_REPLY (16 * 1024)
#define CLIENT_TIMEOUT_NS (30 * CW_SECOND)
/* More wait in the kernel's backlog. */
#define MAX_CLIENTS 256
/* Limits the clients that wait for a later answer, so that they cannot lock others out. */
#define MAX_WAITING 64

struct client {
	struct cw_control_server *server;
	TAILQ_ENTRY(client) link;
	struct bufferevent *stream;
	struct ucred peer;
	uint64_t ticket;
	json_t *request;
	bool is_waiting;
	bool is_deferred;
	size_t reply_size;
};

struct cw_control_server {
	struct evconnlistener *listener;
	struct sockaddr_un address;
	cw_control_handler *handler;
	void *context;
	TAILQ_HEAD(, client) clients;
	size_t client_count;
	size_t waiting_count;
	uint64_t tickets;
};

static void drop(struct client *client)
{
	struct cw_control_server *server = client->server;
	bool had_long_reply = client->reply_size >= LONG_REPLY;

	TAILQ_REMOVE(&server->clients, client, link);
	if (server->client_count-- == MAX_CLIENTS)
		(void)evconnlistener_enable(server->listener);
	server->waiting_count -= client->is_waiting;
	json_decref(client->request);
	bufferevent_free(client->stream);
	free(client);
	/* A reply's JSON takes ten times the memory of its text, which malloc would keep. */
	if (had_long_reply)
		(void)malloc_trim(0);
}

static void on_sent(CW_UNUSED struct bufferevent *stream, void *client)
{
	drop(client);
}

static void on_closed(struct bufferevent *stream, short what, void *context);

static int append(const char *text, size_t size, void *buffer)
{
	return evbuffer_add(buffer, text, size);
}

static void set_waiting(struct client *client, bool is_waiting)
{
	client->server->waiting_count -= client->is_waiting;
	client->server->waiting_count += is_waiting;
	client->is_waiting = is_waiting;
}

/* Consumes `reply`. */
static void send_reply(struct client *client, json_t *reply)
{
	struct evbuffer *output = bufferevent_get_output(client->stream);
	json_auto_t *owned = reply;

	set_waiting(client, false);
	client->is_deferred = false;
	(void)bufferevent_disable(client->stream, EV_READ);
	bufferevent_setcb(client->stream, NULL, on_sent, on_closed, client);
	if (json_dump_callback(owned, append, output, JSON_COMPACT) < 0 ||
	    append("\n", 1, output) < 0)
		drop(client);
	else
		client->reply_size = evbuffer_get_length(output);
}

static void on_closed(CW_UNUSED struct bufferevent *stream, short what, void *context)
{
	struct client *client = context;

	if (client->is_waiting && (what & BEV_EVENT_TIMEOUT))
		send_reply(client, json_object());
	else
		drop(client);
}

static void send_error(struct client *client, const struct cw_error *error)
{
	struct cw_error printable;

	cw_text_escape(printable.message, sizeof(printable.message), error->message);
	send_reply(client, json_pack("{ss}", "error", printable.message));
}

/* A deferred command has deadlines of its own. */
static void defer(struct client *client)
{
	client->is_deferred = true;
	(void)bufferevent_set_timeouts(client->stream, NULL, CW_TIMEVAL(CLIENT_TIMEOUT_NS));
}

static void answer(struct client *client)
{
	struct cw_control_server *server = client->server;
	const struct cw_control_caller caller = { client->peer.pid, client->ticket,
						  client->is_waiting,
						  client->is_waiting ||
							  server->waiting_count < MAX_WAITING };
	struct cw_error error;
	json_t *reply = NULL;
	int r;

	if (client->peer.uid != 0)
		r = cw_fail(&error, -EPERM, "only root may use the control socket; use sudo");
	else if (!json_is_object(client->request))
		r = cw_fail(&error, -EINVAL, "a request is one line of JSON, of at most %d bytes",
			    REQUEST_LIMIT);
	else
		r = server->handler(server->context, client->request, &caller, &reply, &error);
	if (r == CW_CONTROL_LATER && !caller.may_wait)
		r = cw_fail(&error, -EBUSY, "%d clients are following already; end one",
			    MAX_WAITING);

	if (r == CW_CONTROL_LATER)
		set_waiting(client, true);
	else if (r == CW_CONTROL_DEFERRED)
		defer(client);
	else if (r == 0)
		send_reply(client, reply ?: json_object());
	else
		send_error(client, &error);
}

void cw_control_wake(struct cw_control_server *server)
{
	if (!server || !server->waiting_count)
		return;
	cw_tailq_foreach_safe(client, &server->clients, link)
		if (client->is_waiting)
			answer(client);
}

/* The command of a client that has given up waiting must not be carried out. */
static bool has_hung_up(struct bufferevent *stream)
{
	return poll(&(struct pollfd){ .fd = bufferevent_getfd(stream) }, 1, 0) > 0;
}

static struct client *find_deferred(struct cw_control_server *server, uint64_t ticket)
{
	struct client *client;

	TAILQ_FOREACH(client, &server->clients, link)
		if (client->is_deferred && client->ticket == ticket)
			return client;
	return NULL;
}

bool cw_control_is_awaited(struct cw_control_server *server, uint64_t ticket)
{
	struct client *client = find_deferred(server, ticket);

	return client && !has_hung_up(client->stream);
}

void cw_control_reply(struct cw_control_server *server, uint64_t ticket, json_t *reply,
		      const struct cw_error *error)
{
	struct client *client = find_deferred(server, ticket);

	if (client && error)
		send_error(client, error);
	else if (client)
		send_reply(client, json_incref(reply));
}

static void on_readable(struct bufferevent *stream, void *context)
{
	struct evbuffer *input = bufferevent_get_input(stream);
	size_t length = 0;
	CW_AUTO_FREE char *line = evbuffer_readln(input, &length, EVBUFFER_EOL_LF);
	struct client *client = context;

	if (!line && evbuffer_get_length(input) < REQUEST_LIMIT)
		return;
	/* A client may send only one line. */
	if (client->is_waiting || client->is_deferred || has_hung_up(stream)) {
		drop(client);
		return;
	}
	client->ticket = ++client->server->tickets;
	client->request = line ? json_loadb(line, length, 0, NULL) : NULL;
	answer(client);
}

static void on_accepted(struct evconnlistener *listener, int accepted,
			CW_UNUSED struct sockaddr *address, CW_UNUSED int length, void *context)
{
	struct cw_control_server *server = context;
	CW_AUTO_FREE struct client *client = calloc(1, sizeof(*client));
	socklen_t size = sizeof(client->peer);
	CW_AUTO_CLOSE int fd = accepted;

	if (!client || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &client->peer, &size) < 0)
		return;
	client->server = server;
	client->stream = bufferevent_socket_new(evconnlistener_get_base(listener), fd,
						BEV_OPT_CLOSE_ON_FREE);
	if (!client->stream)
		return;
	(void)CW_TAKE_FD(fd);
	bufferevent_setcb(client->stream, on_readable, NULL, on_closed, client);
	bufferevent_setwatermark(client->stream, EV_READ, 0, REQUEST_LIMIT);
	(void)bufferevent_set_timeouts(client->stream, CW_TIMEVAL(CLIENT_TIMEOUT_NS),
				       CW_TIMEVAL(CLIENT_TIMEOUT_NS));
	(void)bufferevent_enable(client->stream, EV_READ);
	TAILQ_INSERT_TAIL(&server->clients, client, link);
	(void)CW_TAKE_PTR(client);
	if (++server->client_count == MAX_CLIENTS)
		(void)evconnlistener_disable(listener);
}

static bool is_our_socket(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && S_ISSOCK(status.st_mode) && status.st_uid == geteuid();
}

int cw_control_check_path(const char *path, struct cw_error *error)
{
	CW_AUTO_CLOSE int fd = is_our_socket(path) ? cw_socket_connect(path) : -ENOENT;
	struct sockaddr_un address;
	struct stat status;

	/* -EAGAIN means a full backlog, as when the other agent is frozen. */
	if (fd >= 0 || fd == -EAGAIN)
		return cw_fail(error, -EBUSY,
			       "another agent listens on %s; stop it, or choose another --socket",
			       path);
	if (strlen(path) >= sizeof(address.sun_path))
		return cw_fail(error, -CW_EUSAGE,
			       "%s is too long for a socket; give a shorter --socket", path);
	if (lstat(path, &status) == 0 && !S_ISSOCK(status.st_mode))
		return cw_fail(error, -CW_EUSAGE,
			       "%s exists and is no socket; choose another --socket", path);
	return 0;
}

static int make_socket(const struct sockaddr_un *address, struct cw_error *error)
{
	CW_AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	mode_t mask = umask(0177);
	bool is_bound =
		fd >= 0 && bind(fd, (const struct sockaddr *)address, sizeof(*address)) == 0;

	umask(mask);
	if (!is_bound || listen(fd, SOMAXCONN) < 0)
		return cw_fail(error, cw_errno(),
			       "cannot listen on %s: %m; choose another --socket",
			       address->sun_path);
	return CW_TAKE_FD(fd);
}

int cw_control_keep_listening(struct cw_control_server *server, struct cw_error *error)
{
	const char *path = server->address.sun_path;
	CW_AUTO_CLOSE int fd = -1;
	int r;

	if (is_our_socket(path))
		return 0;
	r = cw_control_check_path(path, error);
	if (r < 0)
		return r;
	(void)unlink(path);
	fd = make_socket(&server->address, error);
	if (fd < 0)
		return fd;
	/* Keep the listener, since the timer of cw_listener_pause_on_failure() may refer to it. */
	(void)evconnlistener_disable(server->listener);
	(void)dup3(fd, evconnlistener_get_fd(server->listener), O_CLOEXEC);
	if (server->client_count < MAX_CLIENTS)
		(void)evconnlistener_enable(server->listener);
	return 0;
}

int cw_control_listen(struct event_base *base, const char *path, cw_control_handler *handler,
		      void *context, struct cw_control_server **result, struct cw_error *error)
{
	CW_AUTO_FREE struct cw_control_server *server = calloc(1, sizeof(*server));
	int r = cw_control_check_path(path, error);
	CW_AUTO_CLOSE int fd = -1;

	if (r < 0)
		return r;
	if (!server)
		return cw_fail_oom(error);
	server->handler = handler;
	server->context = context;
	server->address.sun_family = AF_UNIX;
	(void)cw_text_copy(server->address.sun_path, sizeof(server->address.sun_path), path);
	TAILQ_INIT(&server->clients);

	(void)unlink(path);
	fd = make_socket(&server->address, error);
	if (fd < 0)
		return fd;
	server->listener = evconnlistener_new(base, on_accepted, server,
					      LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
	if (!server->listener)
		return cw_fail_oom(error);
	(void)CW_TAKE_FD(fd);
	cw_listener_pause_on_failure(server->listener);
	*result = CW_TAKE_PTR(server);
	return 0;
}

void cw_control_server_free(struct cw_control_server **server)
{
	if (!*server)
		return;
	cw_tailq_foreach_safe(client, &(*server)->clients, link)
		drop(client);
	evconnlistener_free((*server)->listener);
	(void)unlink((*server)->address.sun_path);
	cw_free(server);
}
