#include "kube/api/request.h"

#include <event2/bufferevent.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "kube/api/text.h"
#include "kube/api/tls.h"

#define MAX_HEADERS (64 << 10)
#define MAX_BODY (64 << 20)

struct cw_api_request {
	const struct cw_api_server *server;
	struct cw_api_call call;
	struct cw_api_request **slot;
	struct evhttp_connection *connection;
	struct evbuffer *body;

	/*
	 * An evhttp connection must not be freed inside its own callbacks. So the callbacks only
	 * record the outcome, and fire this deadline timer early.
	 */
	struct event *end;
	int status; /* 0 until the outcome is known */
	struct cw_error error;
};

static void end_with(struct cw_api_request *request, int status, const char *reason)
{
	if (request->status != 0)
		return;
	request->status = status;
	cw_error_format(&request->error, "%s", reason);
	event_active(request->end, EV_TIMEOUT, 0);
}

/* Does not change the verification's result. It only saves the reason, which evhttp would lose. */
static int on_certificate(int trusted, X509_STORE_CTX *chain)
{
	SSL *tls = cw_tls.X509_STORE_CTX_get_ex_data(chain,
						     cw_tls.SSL_get_ex_data_X509_STORE_CTX_idx());
	struct cw_api_request *request = cw_tls.SSL_get_ex_data(tls, 0);
	struct cw_error error;

	if (!trusted && request) {
		cw_error_format(&error, "the server's certificate is not valid: %s",
				cw_tls.X509_verify_cert_error_string(
					cw_tls.X509_STORE_CTX_get_error(chain)));
		end_with(request, -EKEYREJECTED, error.message);
	}
	return trusted;
}

static struct bufferevent *socket_of(const struct cw_api_request *request)
{
	return evhttp_connection_get_bufferevent(request->connection);
}

/* A watch can be silent for minutes. TCP keep-alive detects a dead peer within one minute. */
static void keep_alive(int fd)
{
	(void)setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
	(void)setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ 30 }, sizeof(int));
	(void)setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){ 10 }, sizeof(int));
	(void)setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){ 3 }, sizeof(int));
}

static bool is_wanted(const struct cw_api_request *request, const struct evhttp_request *http)
{
	return request->status == 0 && evhttp_request_get_response_code(http) == HTTP_OK;
}

static int on_headers(struct evhttp_request *http, void *context)
{
	struct cw_api_request *request = context;
	uint64_t allowed = request->call.duration + request->server->patience;

	if (!is_wanted(request, http))
		return 0;
	keep_alive(bufferevent_getfd(socket_of(request)));
	(void)evtimer_add(request->end, CW_TIMEVAL(allowed));
	if (request->call.accepted)
		request->call.accepted(request->call.context);
	return 0;
}

static void on_body(struct evhttp_request *http, void *context)
{
	struct cw_api_request *request = context;
	struct cw_error error;
	int r = 0;

	if (evbuffer_add_buffer(request->body, evhttp_request_get_input_buffer(http)) < 0)
		r = cw_fail_oom(&error);
	else if (is_wanted(request, http) && request->call.received)
		r = request->call.received(request->call.context, request->body, &error);
	if (r < 0)
		end_with(request, r, error.message);
}

static void on_http_error(enum evhttp_request_error kind, void *context)
{
	if (kind == EVREQ_HTTP_DATA_TOO_LONG)
		end_with(context, -EMSGSIZE, "the response is too long or malformed");
	else if (kind == EVREQ_HTTP_INVALID_HEADER)
		end_with(context, -EPROTO, "the response is not HTTP");
}

/* A refusal comes with a Status object, whose message names what RBAC lacks. */
static void end_with_refusal(struct cw_api_request *request, int status)
{
	json_auto_t *refusal = cw_api_parse(request->body, evbuffer_get_length(request->body));
	const char *message = cw_json_text(refusal, "message");
	struct cw_error error;

	cw_error_format(&error, "HTTP %d%s%s", status, *message ? ": " : "", message);
	end_with(request, status, error.message);
}

static void on_response(struct evhttp_request *http, void *context)
{
	struct cw_api_request *request = context;
	int status = http ? evhttp_request_get_response_code(http) : 0;

	if (cw_api_succeeded(status))
		end_with(request, status, "");
	else if (status > 0)
		end_with_refusal(request, status);
	else if (bufferevent_socket_get_dns_error(socket_of(request)))
		end_with(request, -EHOSTUNREACH, "the server's name does not resolve");
	else
		end_with(request, -ECONNRESET, "the connection was refused or cut");
}

static void hang_up(struct cw_api_request *request)
{
	if (!request->connection)
		return;
	/* The socket is freed later, by the event loop. */
	(void)cw_tls.SSL_set_ex_data(cw_tls.bufferevent_openssl_get_ssl(socket_of(request)), 0,
				     NULL);
	evhttp_connection_free(CW_TAKE_PTR(request->connection));
}

void cw_api_request_cancel(struct cw_api_request **slot)
{
	if (!*slot)
		return;
	hang_up(*slot);
	cw_event_free(&(*slot)->end);
	cw_evbuffer_free(&(*slot)->body);
	cw_free(slot);
}

static CW_CALLBACK(on_end, context)
{
	CW_AUTO(cw_api_request_cancel) struct cw_api_request *request = context;

	end_with(request, -ETIMEDOUT, "the server does not answer");
	*request->slot = NULL;
	hang_up(request);
	request->call.finished(request->call.context, request->status, request->body,
			       &request->error);
}

static int open_connection(struct cw_api_request *request)
{
	const struct cw_api_server *server = request->server;
	uint64_t beyond_deadline = request->call.duration + 2 * server->patience;
	SSL *tls = cw_tls.SSL_new(server->tls);
	struct bufferevent *socket;

	if (!tls || cw_tls.SSL_set_ex_data(tls, 0, request) != 1 ||
	    (server->dns && cw_tls.SSL_set_tlsext_host_name(tls, server->host) != 1)) {
		cw_tls.SSL_free(tls);
		return -ENOMEM;
	}
	cw_tls.SSL_set_verify(tls, SSL_VERIFY_PEER, on_certificate);

	/* Unless callbacks are deferred, the end of the stream can overtake its last bytes. */
	socket = cw_tls.bufferevent_openssl_socket_new(
		server->base, -1, tls, BUFFEREVENT_SSL_CONNECTING,
		BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS);
	if (!socket)
		return -ENOMEM;
	request->connection = evhttp_connection_base_bufferevent_new(
		server->base, server->dns, socket, server->host, server->port);
	if (!request->connection) {
		bufferevent_free(socket);
		return -ENOMEM;
	}
	evhttp_connection_set_max_headers_size(request->connection, MAX_HEADERS);
	evhttp_connection_set_max_body_size(request->connection, MAX_BODY);
	evhttp_connection_set_timeout_tv(request->connection, CW_TIMEVAL(beyond_deadline));
	return 0;
}

static int fill_in(struct evhttp_request *http, const struct cw_api_request *request,
		   const char *authorization)
{
	const struct cw_api_server *server = request->server;
	const struct cw_api_call *call = &request->call;
	struct evkeyvalq *headers = evhttp_request_get_output_headers(http);
	CW_AUTO_FREE char *host = strchr(server->host, ':')
					  ? cw_api_format("[%s]:%u", server->host, server->port)
					  : cw_api_format("%s:%u", server->host, server->port);
	CW_AUTO_FREE char *body = call->body ? json_dumps(call->body, JSON_COMPACT) : strdup("");
	CW_AUTO_FREE char *length = body ? cw_api_format("%zu", strlen(body)) : NULL;

	if (!host || !length || evhttp_add_header(headers, "Host", host) < 0 ||
	    evhttp_add_header(headers, "Authorization", authorization) < 0 ||
	    evhttp_add_header(headers, "User-Agent", "cpuwarden") < 0 ||
	    evhttp_add_header(headers, "Accept", "application/json") < 0)
		return -ENOMEM;
	if (!call->body)
		return 0;

	/* evhttp 2.1 leaves out the length of a PATCH. */
	if (evhttp_add_header(headers, "Content-Length", length) < 0 ||
	    evhttp_add_header(headers, "Content-Type",
			      call->method == EVHTTP_REQ_PATCH ? "application/merge-patch+json"
							       : "application/json") < 0 ||
	    evbuffer_add(evhttp_request_get_output_buffer(http), body, strlen(body)) < 0)
		return -ENOMEM;
	return 0;
}

static int send_request(struct cw_api_request *request, struct cw_error *error)
{
	CW_AUTO_FREE char *authorization = NULL;
	struct evhttp_request *http;
	int r;

	r = cw_api_server_read_account(request->server, &authorization, error);
	if (r < 0)
		return r;

	http = open_connection(request) == 0 ? evhttp_request_new(on_response, request) : NULL;
	if (!http)
		return cw_fail_oom(error);
	evhttp_request_set_header_cb(http, on_headers);
	evhttp_request_set_chunked_cb(http, on_body);
	evhttp_request_set_error_cb(http, on_http_error);
	if (fill_in(http, request, authorization) < 0) {
		evhttp_request_free(http);
		return cw_fail_oom(error);
	}
	if (evhttp_make_request(request->connection, http, request->call.method,
				request->call.path) < 0)
		return cw_fail(error, -EIO, "cannot open a connection");
	return 0;
}

int cw_api_request_start(const struct cw_api_server *server, const struct cw_api_call *call,
			 struct cw_api_request **slot)
{
	CW_AUTO(cw_api_request_cancel) struct cw_api_request *request = calloc(1, sizeof(*request));
	struct cw_error error;
	int r;

	if (!request)
		return -ENOMEM;
	request->server = server;
	request->call = *call;
	request->slot = slot;
	request->body = evbuffer_new();
	request->end = evtimer_new(server->base, on_end, request);
	if (!request->body || !request->end ||
	    evtimer_add(request->end, CW_TIMEVAL(server->patience)) < 0)
		return -ENOMEM;

	r = send_request(request, &error);
	if (r < 0)
		end_with(request, r, error.message);
	*slot = CW_TAKE_PTR(request);
	return 0;
}
