#include "cpuwarden/report/http.h"

#include <event2/http.h>
#include <netdb.h>
#include <string.h>

#include "cpuwarden/base/text.h"

#define CLIENT_TIMEOUT_S 10
#define HEADER_LIMIT 8192

struct cw_http {
	struct evhttp *server;
	struct cw_http_handlers handlers;
	char address[NI_MAXHOST + NI_MAXSERV + 3];
};

static void reply(struct evhttp_request *request, const char *type)
{
	(void)evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", type);
	evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static void serve_metrics(struct evhttp_request *request, void *context)
{
	const struct cw_http_handlers *handlers = context;

	if (handlers->metrics(handlers->context, evhttp_request_get_output_buffer(request)) < 0)
		evhttp_send_error(request, HTTP_INTERNAL, NULL);
	else
		reply(request, "text/plain; version=0.0.4; charset=utf-8");
}

static void serve_health(struct evhttp_request *request, void *context)
{
	const struct cw_http_handlers *handlers = context;
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));

	if (!handlers->is_ready(handlers->context) && strcmp(path, "/readyz") == 0) {
		evhttp_send_error(request, HTTP_SERVUNAVAIL, NULL);
		return;
	}
	evbuffer_add_printf(evhttp_request_get_output_buffer(request), "ok\n");
	reply(request, "text/plain");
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

int cw_http_listen(struct event_base *base, const char *address,
		   const struct cw_http_handlers *handlers, struct cw_http **result,
		   struct cw_error *error)
{
	CW_AUTO(cw_http_free) struct cw_http *http = calloc(1, sizeof(*http));
	struct evhttp_bound_socket *bound;
	const char *host;
	uint16_t port;

	if (!http)
		return cw_fail_oom(error);
	if (!cw_text_copy(http->address, sizeof(http->address), address) ||
	    !split_address(http->address, &host, &port))
		return cw_fail(error, -EINVAL, "--metrics-address '%s' is not HOST:PORT", address);
	http->handlers = *handlers;
	http->server = evhttp_new(base);
	if (!http->server ||
	    evhttp_set_cb(http->server, "/metrics", serve_metrics, &http->handlers) ||
	    evhttp_set_cb(http->server, "/healthz", serve_health, &http->handlers) ||
	    evhttp_set_cb(http->server, "/readyz", serve_health, &http->handlers))
		return cw_fail_oom(error);
	evhttp_set_allowed_methods(http->server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_timeout(http->server, CLIENT_TIMEOUT_S);
	evhttp_set_max_headers_size(http->server, HEADER_LIMIT);
	evhttp_set_max_body_size(http->server, 0);

	/* A name that does not resolve sets no errno. */
	errno = EADDRNOTAVAIL;
	bound = evhttp_bind_socket_with_handle(http->server, host, port);
	if (!bound)
		return cw_fail(error, -EADDRNOTAVAIL,
			       "cannot serve metrics on %s: %m; choose another --metrics-address",
			       address);
	name_socket(http, evhttp_bound_socket_get_fd(bound));
	*result = CW_TAKE_PTR(http);
	return 0;
}

void cw_http_free(struct cw_http **http)
{
	if (*http && (*http)->server)
		evhttp_free((*http)->server);
	cw_free(http);
}

const char *cw_http_address(const struct cw_http *http)
{
	return http->address;
}
