#include "kube/grpc/server.h"

#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

#include "base/file.h"
#include "base/listener.h"
#include "base/log.h"
#include "base/socket.h"

struct connection {
	struct cw_grpc_server *server;
	uint64_t number; /* 0 while the slot is free */
	struct bufferevent *socket;
	struct cw_grpc_session *session;
};

struct cw_grpc_server {
	struct cw_grpc_server_config config;
	struct event_base *base;
	struct evconnlistener *listener;
	char path[PATH_MAX];
	struct cw_file_stamp stamp; /* of our socket */
	struct connection connections[CW_GRPC_MAX_CONNECTIONS];
	uint64_t last_number;
};

static struct connection *find(struct cw_grpc_server *server, uint64_t number)
{
	for (size_t i = 0; i < CW_GRPC_MAX_CONNECTIONS; i++)
		if (server->connections[i].number == number)
			return &server->connections[i];
	return NULL;
}

static void hang_up(struct connection *connection)
{
	cw_grpc_session_free(&connection->session);
	if (connection->socket)
		bufferevent_free(connection->socket);
	*connection = (struct connection){ 0 };
}

static void receive(void *context, const struct cw_grpc_message *request)
{
	const struct connection *connection = context;
	struct cw_grpc_server *server = connection->server;

	server->config.serve(server->config.context,
			     (struct cw_grpc_caller){ server, connection->number, request->stream },
			     request);
}

static void on_readable(struct bufferevent *socket, void *context)
{
	struct connection *connection = context;
	struct cw_error error;

	if (cw_grpc_session_read(connection->session, bufferevent_get_input(socket), &error) == 0)
		return;
	cw_log_debug("closing a connection to %s: %s", connection->server->path, error.message);
	hang_up(connection);
}

static void on_closed(CW_UNUSED struct bufferevent *socket, CW_UNUSED short what, void *connection)
{
	hang_up(connection);
}

static void on_accepted(CW_UNUSED struct evconnlistener *listener, int accepted,
			CW_UNUSED struct sockaddr *address, CW_UNUSED int size, void *context)
{
	struct cw_grpc_server *server = context;
	struct connection *connection = find(server, 0);
	struct cw_grpc_session_config config = { CW_GRPC_SERVER, NULL, receive, connection };
	CW_AUTO_CLOSE int fd = accepted;

	if (!connection)
		return;
	connection->socket = bufferevent_socket_new(server->base, fd, BEV_OPT_CLOSE_ON_FREE);
	if (!connection->socket)
		return;
	(void)CW_TAKE_FD(fd);
	config.output = bufferevent_get_output(connection->socket);
	connection->server = server;
	connection->number = ++server->last_number;
	connection->session = cw_grpc_session_new(&config);
	bufferevent_setcb(connection->socket, on_readable, NULL, on_closed, connection);
	if (!connection->session || bufferevent_enable(connection->socket, EV_READ) < 0)
		hang_up(connection);
}

static bool is_listening(const struct cw_grpc_server *server)
{
	return server->listener && !cw_file_has_changed(server->path, &server->stamp);
}

int cw_grpc_server_keep_listening(struct cw_grpc_server *server, struct cw_error *error)
{
	CW_AUTO_CLOSE int fd = -1;

	if (is_listening(server))
		return 0;
	fd = cw_socket_listen(server->config.directory, server->config.name);
	if (fd < 0)
		return cw_fail(error, fd, "cannot listen on %s: %s", server->path, strerror(-fd));

	if (server->listener) {
		/*
		 * Keep the listener, since the timer of cw_listener_pause_on_failure() may refer to
		 * it.
		 */
		(void)evconnlistener_disable(server->listener);
		(void)dup3(fd, evconnlistener_get_fd(server->listener), O_CLOEXEC);
		(void)evconnlistener_enable(server->listener);
	} else {
		server->listener =
			evconnlistener_new(server->base, on_accepted, server,
					   LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
		if (!server->listener)
			return cw_fail_oom(error);
		(void)CW_TAKE_FD(fd);
		cw_listener_pause_on_failure(server->listener);
	}
	server->stamp = cw_file_stamp(server->path);
	return 0;
}

bool cw_grpc_server_has_clients(const struct cw_grpc_server *server)
{
	for (size_t i = 0; i < CW_GRPC_MAX_CONNECTIONS; i++)
		if (server->connections[i].number)
			return true;
	return false;
}

void cw_grpc_reply(struct cw_grpc_caller caller, const ProtobufCMessage *response)
{
	const struct connection *connection = find(caller.server, caller.connection);

	if (connection)
		cw_grpc_session_reply(connection->session, caller.stream, response);
}

void cw_grpc_refuse(struct cw_grpc_caller caller, enum cw_grpc_status status, const char *cause)
{
	const struct connection *connection = find(caller.server, caller.connection);

	if (connection)
		cw_grpc_session_refuse(connection->session, caller.stream, status, cause);
}

struct cw_grpc_server *cw_grpc_server_new(struct event_base *base,
					  const struct cw_grpc_server_config *config)
{
	struct cw_grpc_server *server = calloc(1, sizeof(*server));

	if (!server)
		return NULL;
	server->config = *config;
	server->base = base;
	snprintf(server->path, sizeof(server->path), "%s/%s", config->directory, config->name);
	return server;
}

void cw_grpc_server_free(struct cw_grpc_server **pointer)
{
	struct cw_grpc_server *server = *pointer;
	CW_AUTO_CLOSE int dir_fd = -1;

	if (!server)
		return;
	for (size_t i = 0; i < CW_GRPC_MAX_CONNECTIONS; i++)
		hang_up(&server->connections[i]);
	dir_fd = cw_file_open(AT_FDCWD, server->config.directory, O_PATH);
	if (is_listening(server))
		(void)unlinkat(dir_fd, server->config.name, 0);
	if (server->listener)
		evconnlistener_free(server->listener);
	cw_free(pointer);
}
