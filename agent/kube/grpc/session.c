/*
 * nghttp2's callbacks only collect data. Complete messages are delivered after they have returned.
 */
#include "kube/grpc/session.h"

#include <endian.h>
#include <event2/http.h>
#include <limits.h>
#include <string.h>

#include "base/events.h"
#include "base/index.h"
#include "base/log.h"
#include "kube/grpc/http2.h"

#define HEADER(name, value)                                                                        \
	((nghttp2_nv){ (uint8_t *)(name), (uint8_t *)(value), strlen(name), strlen(value), 0 })
#define CONTENT_TYPE HEADER("content-type", "application/grpc")
#define NO_STATUS (-1)
/* How much nghttp2 is given at once. This bounds the streams that are closed and not yet freed. */
#define PIECE_SIZE 16384

/* What comes before each message. */
struct prefix {
	uint8_t is_compressed;
	uint32_t length;
} __attribute__((packed));

struct stream {
	TAILQ_ENTRY(stream) link;
	int32_t id;
	char method[128];
	int status;
	char cause[256];
	struct evbuffer *received, *unsent;
	bool is_too_long;
	bool is_complete;
	bool is_delivered;
	bool is_closed;
};

struct cw_grpc_session {
	struct cw_grpc_session_config config;
	nghttp2_session *http;
	TAILQ_HEAD(, stream) streams;
};

static bool is_server(const struct cw_grpc_session *session)
{
	return session->config.role == CW_GRPC_SERVER;
}

static void stream_free(struct stream **stream)
{
	if (!*stream)
		return;
	cw_evbuffer_free(&(*stream)->received);
	cw_evbuffer_free(&(*stream)->unsent);
	cw_free(stream);
}

static struct stream *add_stream(struct cw_grpc_session *session, int32_t id)
{
	CW_AUTO(stream_free) struct stream *stream = malloc(sizeof(*stream));

	if (!stream)
		return NULL;
	*stream = (struct stream){
		.id = id, .status = NO_STATUS, .received = evbuffer_new(), .unsent = evbuffer_new()
	};
	if (!stream->received || !stream->unsent)
		return NULL;
	TAILQ_INSERT_TAIL(&session->streams, stream, link);
	return CW_TAKE_PTR(stream);
}

static struct stream *find_open(const struct cw_grpc_session *session, int32_t id)
{
	struct stream *stream;

	TAILQ_FOREACH(stream, &session->streams, link)
		if (stream->id == id && !stream->is_closed)
			return stream;
	return NULL;
}

static int on_begin_headers(CW_UNUSED nghttp2_session *http, const nghttp2_frame *frame,
			    void *session)
{
	if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
		return 0;
	return add_stream(session, frame->hd.stream_id) ? 0 : NGHTTP2_ERR_CALLBACK_FAILURE;
}

/* nghttp2 terminates both strings. */
static int on_header(CW_UNUSED nghttp2_session *http, const nghttp2_frame *frame,
		     const uint8_t *name, CW_UNUSED size_t name_length, const uint8_t *value,
		     CW_UNUSED size_t value_length, CW_UNUSED uint8_t flags, void *session)
{
	struct stream *stream = find_open(session, frame->hd.stream_id);
	const char *key = (const char *)name, *text = (const char *)value;

	if (!stream)
		return 0;
	if (strcmp(key, ":path") == 0) {
		snprintf(stream->method, sizeof(stream->method), "%s", text);
	} else if (strcmp(key, "grpc-status") == 0) {
		char *end;
		long status = strtol(text, &end, 10);

		stream->status = *end || end == text || status < 0 || status > INT_MAX
					 ? NO_STATUS
					 : (int)status;
	} else if (strcmp(key, "grpc-message") == 0) {
		CW_AUTO_FREE char *decoded = evhttp_uridecode(text, false, NULL);

		snprintf(stream->cause, sizeof(stream->cause), "%s", decoded ?: text);
	}
	return 0;
}

static int on_data(CW_UNUSED nghttp2_session *http, CW_UNUSED uint8_t flags, int32_t id,
		   const uint8_t *data, size_t size, void *session)
{
	size_t limit = is_server(session) ? CW_GRPC_MAX_REQUEST : CW_GRPC_MAX_RESPONSE;
	struct stream *stream = find_open(session, id);

	if (!stream || stream->is_too_long)
		return 0;
	stream->is_too_long =
		evbuffer_get_length(stream->received) + size > sizeof(struct prefix) + limit;
	stream->is_complete |= stream->is_too_long;
	if (!stream->is_too_long && evbuffer_add(stream->received, data, size) < 0)
		return NGHTTP2_ERR_CALLBACK_FAILURE;
	return 0;
}

static int on_frame(CW_UNUSED nghttp2_session *http, const nghttp2_frame *frame, void *session)
{
	struct stream *stream = find_open(session, frame->hd.stream_id);

	if (stream && (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA))
		stream->is_complete |= frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
	return 0;
}

static int on_close(CW_UNUSED nghttp2_session *http, int32_t id, CW_UNUSED uint32_t code,
		    void *session)
{
	struct stream *stream = find_open(session, id);

	if (stream) {
		stream->is_closed = true;
		/* A client must hear how its call ended. A server has nobody left to answer. */
		stream->is_complete = !is_server(session);
	}
	return 0;
}

static ssize_t give_data(nghttp2_session *http, int32_t id, uint8_t *buffer, size_t room,
			 uint32_t *flags, nghttp2_data_source *source, void *session)
{
	const struct stream *stream = source->ptr;
	int size = evbuffer_remove(stream->unsent, buffer, room);

	if (evbuffer_get_length(stream->unsent))
		return size;
	*flags |= NGHTTP2_DATA_FLAG_EOF;
	if (!is_server(session))
		return size;
	*flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
	if (cw_http2.nghttp2_submit_trailer(http, id, &HEADER("grpc-status", "0"), 1) < 0)
		return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
	return size;
}

static int flush(struct cw_grpc_session *session)
{
	const uint8_t *bytes;
	ssize_t size;

	while ((size = cw_http2.nghttp2_session_mem_send(session->http, &bytes)) > 0)
		if (evbuffer_add(session->config.output, bytes, (size_t)size) < 0)
			return -ENOMEM;
	return size < 0 ? -ENOMEM : 0;
}

static int pack(struct stream *stream, const ProtobufCMessage *message)
{
	size_t size = protobuf_c_message_get_packed_size(message);
	const struct prefix prefix = { .length = htobe32((uint32_t)size) };
	CW_AUTO_FREE uint8_t *bytes = malloc(size + 1);

	if (!bytes || evbuffer_add(stream->unsent, &prefix, sizeof(prefix)) < 0 ||
	    evbuffer_add(stream->unsent, bytes, protobuf_c_message_pack(message, bytes)) < 0)
		return -ENOMEM;
	return 0;
}

int cw_grpc_session_call(struct cw_grpc_session *session, const char *method,
			 const ProtobufCMessage *request)
{
	const nghttp2_nv headers[] = { HEADER(":method", "POST"),
				       HEADER(":scheme", "http"),
				       HEADER(":path", method),
				       HEADER(":authority", "localhost"),
				       CONTENT_TYPE,
				       HEADER("te", "trailers") };
	struct stream *stream = add_stream(session, 0);
	const nghttp2_data_provider body = { { .ptr = stream }, give_data };

	if (!stream || pack(stream, request) < 0)
		return -ENOMEM;
	stream->id = cw_http2.nghttp2_submit_request(session->http, NULL, headers,
						     CW_ARRAY_SIZE(headers), &body, NULL);
	return stream->id < 0 ? -ENOMEM : flush(session);
}

void cw_grpc_session_reply(struct cw_grpc_session *session, int32_t id,
			   const ProtobufCMessage *response)
{
	const nghttp2_nv headers[] = { HEADER(":status", "200"), CONTENT_TYPE };
	struct stream *stream = find_open(session, id);
	const nghttp2_data_provider body = { { .ptr = stream }, give_data };

	/* If memory runs out, the peer's call is left to time out. */
	if (stream && pack(stream, response) == 0 &&
	    cw_http2.nghttp2_submit_response(session->http, id, headers, CW_ARRAY_SIZE(headers),
					     &body) == 0)
		(void)flush(session);
}

static int submit_refusal(nghttp2_session *http, int32_t id, const char *status, const char *cause)
{
	const nghttp2_nv headers[] = { HEADER(":status", "200"), CONTENT_TYPE,
				       HEADER("grpc-status", status),
				       HEADER("grpc-message", cause) };

	return cw_http2.nghttp2_submit_response(http, id, headers, CW_ARRAY_SIZE(headers), NULL);
}

void cw_grpc_session_refuse(struct cw_grpc_session *session, int32_t id, enum cw_grpc_status status,
			    const char *cause)
{
	CW_AUTO_FREE char *encoded = evhttp_uriencode(cause, -1, false);
	char number[16];

	snprintf(number, sizeof(number), "%d", status);
	if (find_open(session, id) && submit_refusal(session->http, id, number, encoded ?: "") == 0)
		(void)flush(session);
}

static struct cw_grpc_message failure_of(const struct stream *stream, int status, const char *cause)
{
	return (struct cw_grpc_message){ stream->id, stream->method, status, .cause = cause };
}

static struct cw_grpc_message message_of(const struct cw_grpc_session *session,
					 const struct stream *stream)
{
	size_t size = evbuffer_get_length(stream->received);
	const uint8_t *bytes = evbuffer_pullup(stream->received, -1);
	struct prefix prefix;

	if (stream->is_too_long)
		return failure_of(stream, CW_GRPC_RESOURCE_EXHAUSTED, "the message is too long");
	if (!is_server(session) && stream->status == NO_STATUS)
		return failure_of(stream, CW_GRPC_INTERNAL, "the call ended without a status");
	if (!is_server(session) && stream->status != CW_GRPC_OK)
		return failure_of(stream, stream->status, stream->cause);
	if (!bytes || size < sizeof(prefix))
		return failure_of(stream, CW_GRPC_INTERNAL, "there is no message");
	memcpy(&prefix, bytes, sizeof(prefix));
	size -= sizeof(prefix);
	if (prefix.is_compressed)
		return failure_of(stream, CW_GRPC_UNIMPLEMENTED, "the message is compressed");
	if (be32toh(prefix.length) != size)
		return failure_of(stream, CW_GRPC_INTERNAL, "there is not one whole message");
	return (struct cw_grpc_message){ stream->id, stream->method,         CW_GRPC_OK,
					 "",         bytes + sizeof(prefix), size };
}

static void deliver(struct cw_grpc_session *session, struct stream *stream)
{
	struct cw_grpc_message message = message_of(session, stream);

	if (message.status != CW_GRPC_OK && is_server(session))
		cw_grpc_session_refuse(session, stream->id, message.status, message.cause);
	else
		session->config.receive(session->config.context, &message);
	(void)evbuffer_drain(stream->received, evbuffer_get_length(stream->received));
}

static void deliver_and_reap(struct cw_grpc_session *session)
{
	cw_tailq_foreach_safe(stream, &session->streams, link) {
		if (stream->is_complete && !CW_TAKE(stream->is_delivered, true))
			deliver(session, stream);
		if (stream->is_closed) {
			TAILQ_REMOVE(&session->streams, stream, link);
			stream_free(&stream);
		}
	}
}

int cw_grpc_session_read(struct cw_grpc_session *session, struct evbuffer *input,
			 struct cw_error *error)
{
	uint8_t piece[PIECE_SIZE];
	int size;

	while ((size = evbuffer_remove(input, piece, sizeof(piece))) > 0) {
		ssize_t r = cw_http2.nghttp2_session_mem_recv(session->http, piece, (size_t)size);

		if (r < 0)
			return cw_fail(error, -EPROTO, "bad HTTP/2: %s",
				       cw_http2.nghttp2_strerror((int)r));
		if (flush(session) < 0)
			return cw_fail_oom(error);
		deliver_and_reap(session);
		if (evbuffer_get_length(session->config.output) > CW_GRPC_MAX_UNSENT)
			return cw_fail(error, -ENOBUFS, "the peer does not read what we send");
	}
	if (!cw_http2.nghttp2_session_want_read(session->http) &&
	    !cw_http2.nghttp2_session_want_write(session->http))
		return cw_fail(error, -ECONNRESET, "the HTTP/2 session has ended");
	return 0;
}

static int start_http(struct cw_grpc_session *session, nghttp2_session_callbacks *callbacks,
		      nghttp2_option *options)
{
	const nghttp2_settings_entry settings[] = {
		{ NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, CW_GRPC_MAX_CALLS },
	};

	cw_http2.nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks,
									 on_begin_headers);
	cw_http2.nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
	cw_http2.nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
	cw_http2.nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
	cw_http2.nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
	/* Kubelet sends a socket path as :authority, which nghttp2's HTTP checks would reject. */
	cw_http2.nghttp2_option_set_no_http_messaging(options, true);
	cw_http2.nghttp2_option_set_no_closed_streams(options, true);
	if ((is_server(session) ? cw_http2.nghttp2_session_server_new2
				: cw_http2.nghttp2_session_client_new2)(&session->http, callbacks,
									session, options) < 0 ||
	    cw_http2.nghttp2_submit_settings(session->http, 0, settings, CW_ARRAY_SIZE(settings)) <
		    0)
		return -ENOMEM;
	return flush(session);
}

struct cw_grpc_session *cw_grpc_session_new(const struct cw_grpc_session_config *config)
{
	CW_AUTO(cw_grpc_session_free) struct cw_grpc_session *session = calloc(1, sizeof(*session));
	nghttp2_session_callbacks *callbacks = NULL;
	nghttp2_option *options = NULL;
	struct cw_error error;
	int r = -ENOMEM;

	if (!session)
		return NULL;
	if (cw_http2_load(&error) < 0) {
		cw_log_warning("%s", error.message);
		return NULL;
	}
	session->config = *config;
	TAILQ_INIT(&session->streams);
	if (cw_http2.nghttp2_session_callbacks_new(&callbacks) == 0 &&
	    cw_http2.nghttp2_option_new(&options) == 0)
		r = start_http(session, callbacks, options);
	cw_http2.nghttp2_option_del(options);
	cw_http2.nghttp2_session_callbacks_del(callbacks);
	return r < 0 ? NULL : CW_TAKE_PTR(session);
}

void cw_grpc_session_free(struct cw_grpc_session **session)
{
	if (!*session)
		return;
	if ((*session)->http)
		cw_http2.nghttp2_session_del((*session)->http);
	cw_tailq_foreach_safe(stream, &(*session)->streams, link)
		stream_free(&stream);
	cw_free(session);
}
