#include "report/http.h"

#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/listener.h"
#include "base/log.h"
#include "base/retry.h"
#include "base/text.h"

/*
 * How long a client may leave a reply unread. The kernel keeps this time, because libevent's
 * timeout would also drop a client that has only been waiting for a busy agent.
 */
#define CLIENT_TIMEOUT_MS 10000
#define HEADER_LIMIT 8192
/* A further client displaces the oldest, so that stalled scrapers cannot lock a probe out. */
#define MAX_CLIENTS 64
#define BIND_BACKOFF CW_BACKOFF(100 * CW_MILLISECOND, 5 * CW_SECOND)

/* libevent 2.1 neither limits its connections nor tells of their end. */
struct client {
	int fd;
	uint64_t cookie; /* tells the socket from a later one with the same descriptor */
};

struct cw_http {
	struct evhttp *server;
	struct evconnlistener *listener;
	struct bufferevent *newcomer;
	struct event *newcomer_event;
	struct client clients[MAX_CLIENTS]; /* oldest first */
	size_t client_count;
	struct cw_http_handlers handlers;
	char address[NI_MAXHOST + NI_MAXSERV + 3];

	/* As asked for. `host` may point into `parts`. */
	char parts[NI_MAXHOST + NI_MAXSERV + 3];
	const char *host;
	uint16_t port;
	struct cw_retry binding;
};

#define TEXT "text/plain"

/* libevent would send the body after the headers of a reply to HEAD too. */
static void reply(struct evhttp_request *request, int status, const char *type)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
	struct evbuffer *body = evhttp_request_get_output_buffer(request);
	char length[24];

	(void)evhttp_add_header(headers, "Content-Type", type);
	if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD) {
		snprintf(length, sizeof(length), "%zu", evbuffer_get_length(body));
		(void)evhttp_add_header(headers, "Content-Length", length);
		(void)evbuffer_drain(body, evbuffer_get_length(body));
	}
	evhttp_send_reply(request, status, NULL, NULL);
}

static void reply_line(struct evhttp_request *request, int status, const char *line)
{
	struct evbuffer *body = evhttp_request_get_output_buffer(request);

	(void)evbuffer_drain(body, evbuffer_get_length(body));
	evbuffer_add_printf(body, "%s\n", line);
	reply(request, status, TEXT);
}

static void serve_metrics(struct evhttp_request *request, void *context)
{
	const struct cw_http_handlers *handlers = context;
	int r = handlers->metrics(handlers->context, evhttp_request_get_output_buffer(request));

	if (r < 0)
		reply_line(request, HTTP_INTERNAL, strerror(-r));
	else
		reply(request, HTTP_OK, TEXT "; version=0.0.4; charset=utf-8");
}

static void serve_health(struct evhttp_request *request, void *context)
{
	const struct cw_http_handlers *handlers = context;
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
	bool asks_readiness = strcmp(path, "/readyz") == 0;

	if (!handlers->is_ready(handlers->context) && asks_readiness)
		reply_line(request, HTTP_SERVUNAVAIL, "not ready");
	else if (handlers->has_bad_settings(handlers->context) && asks_readiness)
		reply_line(request, HTTP_SERVUNAVAIL, "not ready: bad settings");
	else
		reply_line(request, HTTP_OK, "ok");
}

static void serve_others(struct evhttp_request *request, CW_UNUSED void *context)
{
	reply_line(request, HTTP_NOTFOUND, "not found; try /metrics, /healthz or /readyz");
}

static uint64_t cookie_of(int fd)
{
	uint64_t cookie = 0;

	(void)getsockopt(fd, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){ sizeof(cookie) });
	return cookie;
}

static void make_room(struct cw_http *http)
{
	size_t open = 0;

	for (size_t i = 0; i < http->client_count; i++)
		if (cookie_of(http->clients[i].fd) == http->clients[i].cookie)
			http->clients[open++] = http->clients[i];
	if (open == MAX_CLIENTS) {
		/* libevent sees the end of the stream, and frees the connection. */
		(void)shutdown(http->clients[0].fd, SHUT_RDWR);
		memmove(http->clients, http->clients + 1, --open * sizeof(*http->clients));
	}
	http->client_count = open;
}

static CW_CALLBACK(enrol_newcomer, context)
{
	struct cw_http *http = context;
	int socket_fd = bufferevent_getfd(http->newcomer);
	struct client client = { socket_fd, cookie_of(socket_fd) };

	make_room(http);
	if (client.cookie)
		http->clients[http->client_count++] = client;
	(void)bufferevent_decref(CW_TAKE_PTR(http->newcomer));
	(void)evconnlistener_enable(http->listener);
}

/*
 * libevent gives the bufferevent its socket only after this returns, so enrol_newcomer() runs
 * later. No other connection is accepted until then.
 */
static struct bufferevent *new_stream(struct event_base *base, void *context)
{
	struct cw_http *http = context;

	http->newcomer = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
	if (!http->newcomer)
		return NULL;
	/* libevent reads on, without limit, while a reply waits to be sent. */
	bufferevent_setwatermark(http->newcomer, EV_READ, 0, 2 * (size_t)HEADER_LIMIT);
	bufferevent_incref(http->newcomer);
	(void)evconnlistener_disable(http->listener);
	event_active(http->newcomer_event, 0, 0);
	return http->newcomer;
}

static bool split_address(char *address, const char **host, uint16_t *port)
{
	char *colon = strrchr(address, ':'), *end;
	unsigned long number;

	if (!colon || colon[1] < '0' || colon[1] > '9')
		return false;
	number = strtoul(colon + 1, &end, 10);
	*colon = '\0';
	if (address[0] == '[' && colon[-1] == ']') {
		colon[-1] = '\0';
		address++;
	}
	*host = *address ? address : "0.0.0.0";
	*port = (uint16_t)number;
	return !*end && number <= UINT16_MAX;
}

static void name_socket(struct cw_http *http, int fd)
{
	char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
	struct sockaddr_storage address;
	socklen_t size = sizeof(address);
	bool is_v6;

	if (getsockname(fd, (struct sockaddr *)&address, &size) == 0)
		(void)getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port,
				  sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
	is_v6 = strchr(host, ':');
	snprintf(http->address, sizeof(http->address), "%s%s%s:%s", is_v6 ? "[" : "", host,
		 is_v6 ? "]" : "", port);
}

static int bind_port(struct cw_http *http, struct cw_error *error)
{
	struct evhttp_bound_socket *bound;
	int fd;

	/* A name that does not resolve sets no errno. */
	errno = EADDRNOTAVAIL;
	bound = evhttp_bind_socket_with_handle(http->server, http->host, http->port);
	if (!bound)
		return cw_fail(error, cw_errno(), "cannot serve metrics at %s: %m", http->address);
	http->listener = evhttp_bound_socket_get_listener(bound);
	cw_listener_pause_on_failure(http->listener);
	fd = evhttp_bound_socket_get_fd(bound);
	(void)setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){ CLIENT_TIMEOUT_MS },
			 sizeof(int));
	name_socket(http, fd);
	return 0;
}

static CW_CALLBACK(bind_again, context)
{
	struct cw_http *http = context;

	if (bind_port(http, &(struct cw_error){ "" }) < 0)
		cw_retry_later(&http->binding);
	else
		cw_log_info("serving metrics at %s now", http->address);
}

int cw_http_listen(struct event_base *base, const char *address,
		   const struct cw_http_handlers *handlers, struct cw_http **result,
		   struct cw_error *error)
{
	CW_AUTO(cw_http_free) struct cw_http *http = calloc(1, sizeof(*http));
	int r;

	if (!http)
		return cw_fail_oom(error);
	if (!cw_text_copy(http->address, sizeof(http->address), address) ||
	    !cw_text_copy(http->parts, sizeof(http->parts), address) ||
	    !split_address(http->parts, &http->host, &http->port))
		return cw_fail(error, -CW_EUSAGE, "--metrics-address '%s' is not HOST:PORT",
			       address);
	http->handlers = *handlers;
	http->server = evhttp_new(base);
	http->newcomer_event = evtimer_new(base, enrol_newcomer, http);
	if (!http->server || !http->newcomer_event ||
	    cw_retry_init(&http->binding, base, BIND_BACKOFF, bind_again, http) < 0 ||
	    evhttp_set_cb(http->server, "/metrics", serve_metrics, &http->handlers) ||
	    evhttp_set_cb(http->server, "/healthz", serve_health, &http->handlers) ||
	    evhttp_set_cb(http->server, "/readyz", serve_health, &http->handlers))
		return cw_fail_oom(error);
	evhttp_set_gencb(http->server, serve_others, NULL);
	evhttp_set_allowed_methods(http->server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_bevcb(http->server, new_stream, http);
	evhttp_set_max_headers_size(http->server, HEADER_LIMIT);
	evhttp_set_max_body_size(http->server, 0);

	r = bind_port(http, error);
	if (r < 0 && r != -EADDRINUSE)
		return cw_fail(error, -EADDRNOTAVAIL, "%s; choose another --metrics-address",
			       error->message);
	/* Any user can take the port, so the agent has to work without it. */
	if (r < 0 && cw_retry_failed(&http->binding))
		cw_log_warning("%s; will keep trying", error->message);
	*result = CW_TAKE_PTR(http);
	return 0;
}

void cw_http_free(struct cw_http **http)
{
	if (!*http)
		return;
	if ((*http)->newcomer)
		(void)bufferevent_decref((*http)->newcomer);
	cw_event_free(&(*http)->newcomer_event);
	cw_retry_clear(&(*http)->binding);
	if ((*http)->server)
		evhttp_free((*http)->server);
	cw_free(http);
}

const char *cw_http_address(const struct cw_http *http)
{
	return http->address;
}
