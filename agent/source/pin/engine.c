/* libevent's HTTP client cannot connect to a Unix socket, so http-parser reads the response. */
#include "source/pin/engine.h"

#include <event2/bufferevent.h>
#include <fcntl.h>
#include <http_parser.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/file.h"
#include "base/host.h"
#include "base/json.h"
#include "base/text.h"

#define REQUEST "GET %s%s HTTP/1.0\r\nHost: localhost\r\n\r\n"
#define VERSION_HEADER "\nApi-Version:"
#define TIMEOUT_NS (20 * CW_SECOND)
#define BODY_LIMIT (64 << 20)

struct cw_engine {
	struct event_base *base;
	const char *socket_path;
	cw_engine_callback *answered;
	void *context;
	struct event *begin;
	char prefix[32]; /* such as "/v1.52", once the engine has refused a path without one */

	/* The request that is under way. */
	struct bufferevent *stream;
	struct http_parser parser;
	struct evbuffer *body;
	char path[CW_NAME_SIZE];
	struct cw_error headers; /* of a ping, each as "\nNAME:VALUE" */
	bool is_in_value;
	bool is_complete;
	bool is_pinging, has_pinged;
};

static void hang_up(struct cw_engine *engine)
{
	if (engine->stream)
		bufferevent_free(CW_TAKE_PTR(engine->stream));
	(void)evbuffer_drain(engine->body, SIZE_MAX);
}

static int read_body(struct cw_engine *engine, json_t **body, struct cw_error *cause)
{
	size_t size = evbuffer_get_length(engine->body);
	const char *text = (const char *)evbuffer_pullup(engine->body, -1) ?: "";
	int r = cw_json_parse(text, size, 0, body, NULL), status = engine->parser.status_code;

	if (status != HTTP_STATUS_OK)
		return cw_fail(cause, status == HTTP_STATUS_NOT_FOUND ? -ENODATA : -EPROTO,
			       "HTTP %d: %.200s", status,
			       CW_PRINTABLE(cw_json_text(*body, "message")));
	return r < 0 ? cw_fail(cause, r, "the answer is no JSON") : 0;
}

/*
 * Docker has announced that it will refuse paths without a version. /_ping returns its newest API
 * version.
 */
static bool must_ask_again(struct cw_engine *engine, const json_t *body)
{
	const char *header = strcasestr(engine->headers.message, VERSION_HEADER);
	const char *version = header ? header + strlen(VERSION_HEADER) : "";
	int length = (int)strspn(version, "0123456789.");

	if (CW_TAKE(engine->is_pinging, false)) {
		snprintf(engine->prefix, sizeof(engine->prefix), "%s%.*s", length ? "/v" : "",
			 length, version);
		return true;
	}
	engine->is_pinging = (engine->parser.status_code == HTTP_STATUS_BAD_REQUEST ||
			      strcmp(cw_json_text(body, "message"), "page not found") == 0) &&
			     !CW_TAKE(engine->has_pinged, true);
	return engine->is_pinging;
}

static void finish(struct cw_engine *engine, int failure)
{
	struct cw_engine_answer answer = { .failure = failure };
	json_auto_t *body = NULL;

	if (failure)
		cw_error_format(&answer.error, "%s", strerror(-failure));
	else
		answer.failure = read_body(engine, &body, &answer.error);
	answer.body = answer.failure ? NULL : body;
	hang_up(engine);
	if (!failure && must_ask_again(engine, body))
		event_active(engine->begin, EV_TIMEOUT, 0);
	else
		engine->answered(engine->context, &answer);
}

/* Each name and each value may come in pieces. */
static int add_to_headers(struct cw_engine *engine, bool is_value, const char *bytes, size_t size)
{
	bool is_first = CW_TAKE(engine->is_in_value, is_value) != is_value;

	if (engine->is_pinging)
		cw_error_format(&engine->headers, "%s%s%.*s", engine->headers.message,
				is_first ? (is_value ? ":" : "\n") : "", (int)size, bytes);
	return 0;
}

static int on_name(struct http_parser *parser, const char *bytes, size_t size)
{
	return add_to_headers(parser->data, false, bytes, size);
}

static int on_value(struct http_parser *parser, const char *bytes, size_t size)
{
	return add_to_headers(parser->data, true, bytes, size);
}

static int on_body(struct http_parser *parser, const char *bytes, size_t size)
{
	struct cw_engine *engine = parser->data;

	return evbuffer_get_length(engine->body) > BODY_LIMIT ||
	       evbuffer_add(engine->body, bytes, size) < 0;
}

static int on_complete(struct http_parser *parser)
{
	struct cw_engine *engine = parser->data;

	engine->is_complete = true;
	return 0;
}

/* A `size` of 0 marks the end of the stream. */
static void parse(struct cw_engine *engine, const char *bytes, size_t size)
{
	static const struct http_parser_settings settings = { .on_header_field = on_name,
							      .on_header_value = on_value,
							      .on_body = on_body,
							      .on_message_complete = on_complete };

	(void)http_parser_execute(&engine->parser, &settings, bytes, size);
	if (engine->is_complete)
		finish(engine, 0);
	else if (engine->parser.http_errno == HPE_CB_body)
		finish(engine, -EMSGSIZE);
	else if (engine->parser.http_errno != HPE_OK || size == 0)
		finish(engine, -EPROTO);
}

static void on_readable(struct bufferevent *stream, void *engine)
{
	char bytes[16384];
	size_t size;

	while (((struct cw_engine *)engine)->stream &&
	       (size = bufferevent_read(stream, bytes, sizeof(bytes))) > 0)
		parse(engine, bytes, size);
}

static void on_ended(CW_UNUSED struct bufferevent *stream, short what, void *engine)
{
	if (what & BEV_EVENT_EOF)
		parse(engine, NULL, 0);
	else
		finish(engine, what & BEV_EVENT_TIMEOUT ? -ETIMEDOUT : cw_errno());
}

static int send_request(struct cw_engine *engine)
{
	CW_AUTO_CLOSE int path_fd =
		cw_file_open(AT_FDCWD, CW_HOST_PATH(engine->socket_path), O_PATH);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	CW_AUTO_CLOSE int fd = -1;

	if (path_fd < 0)
		return path_fd;
	(void)cw_text_copy(address.sun_path, sizeof(address.sun_path), CW_FD_PATH(path_fd));
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return cw_errno();
	engine->stream = bufferevent_socket_new(engine->base, fd, BEV_OPT_CLOSE_ON_FREE);
	if (!engine->stream)
		return -ENOMEM;
	(void)CW_TAKE_FD(fd);
	bufferevent_setcb(engine->stream, on_readable, NULL, on_ended, engine);
	if (bufferevent_set_timeouts(engine->stream, CW_TIMEVAL(TIMEOUT_NS), NULL) < 0 ||
	    evbuffer_add_printf(bufferevent_get_output(engine->stream), REQUEST,
				engine->is_pinging ? "" : engine->prefix,
				engine->is_pinging ? "/_ping" : engine->path) < 0 ||
	    bufferevent_enable(engine->stream, EV_READ) < 0)
		return -ENOMEM;
	return 0;
}

static CW_CALLBACK(begin, context)
{
	struct cw_engine *engine = context;
	int r;

	http_parser_init(&engine->parser, HTTP_RESPONSE);
	engine->parser.data = engine;
	engine->is_complete = false;
	engine->headers = (struct cw_error){ "" };
	engine->is_in_value = true;
	r = send_request(engine);
	if (r < 0)
		finish(engine, r);
}

void cw_engine_get(struct cw_engine *engine, const char *path)
{
	(void)cw_text_copy(engine->path, sizeof(engine->path), path);
	engine->is_pinging = engine->has_pinged = false;
	event_active(engine->begin, EV_TIMEOUT, 0);
}

struct cw_engine *cw_engine_new(struct event_base *base, const char *socket_path,
				cw_engine_callback *answered, void *context)
{
	CW_AUTO(cw_engine_free) struct cw_engine *engine = malloc(sizeof(*engine));

	if (!engine)
		return NULL;
	*engine = (struct cw_engine){
		.base = base,
		.socket_path = socket_path,
		.answered = answered,
		.context = context,
		.begin = evtimer_new(base, begin, engine),
		.body = evbuffer_new(),
	};
	return engine->begin && engine->body ? CW_TAKE_PTR(engine) : NULL;
}

void cw_engine_free(struct cw_engine **engine)
{
	if (!*engine)
		return;
	if ((*engine)->stream)
		bufferevent_free((*engine)->stream);
	cw_event_free(&(*engine)->begin);
	cw_evbuffer_free(&(*engine)->body);
	cw_free(engine);
}
