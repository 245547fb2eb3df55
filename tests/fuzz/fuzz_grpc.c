/* The input is what a peer sends, and is read both by a server and by a client that has called. */
#include "fuzz.h"

#include <sys/param.h>

#include "base/events.h"
#include "kube/grpc/session.h"
#include "kubelet.pb-c.h"

#define PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
#define SETTINGS "\0\0\0\4\0\0\0\0\0"

struct end {
	enum cw_grpc_role role;
	struct cw_grpc_session *session;
	int count;
	int32_t last_stream;
};

/* Each request is answered at the next one, by when its stream may be gone. */
static void serve(struct end *end, const struct cw_grpc_message *message)
{
	CW_AUTO(cw_protobuf_free)
	Kubelet__ClaimsRequest *request =
		kubelet__claims_request__unpack(NULL, message->size, message->data);
	int32_t earlier = CW_TAKE(end->last_stream, message->stream);

	REQUIRE(message->status == CW_GRPC_OK && message->size <= CW_GRPC_MAX_REQUEST);
	REQUIRE(message->stream != earlier);
	if (request)
		cw_grpc_session_reply(end->session, earlier, &request->base);
	else
		cw_grpc_session_refuse(end->session, earlier, CW_GRPC_INTERNAL, message->method);
}

static void receive(void *context, const struct cw_grpc_message *message)
{
	struct end *end = context;

	if (end->role == CW_GRPC_SERVER) {
		serve(end, message);
		return;
	}
	REQUIRE(++end->count == 1 && message->stream == 1 && message->status >= 0);
	if (message->status == CW_GRPC_OK)
		kubelet__pod_list__free_unpacked(
			kubelet__pod_list__unpack(NULL, message->size, message->data), NULL);
	else
		REQUIRE(strlen(message->cause) < 256 && !message->data);
}

static void converse(enum cw_grpc_role role, const char *input, size_t size, size_t piece)
{
	CW_AUTO(cw_evbuffer_free) struct evbuffer *wire = evbuffer_new(), *output = evbuffer_new();
	const Kubelet__Empty nothing = KUBELET__EMPTY__INIT;
	struct end end = { .role = role };
	struct cw_error error = { "" };
	int r = 0;

	end.session = cw_grpc_session_new(
		&(struct cw_grpc_session_config){ role, output, receive, &end });
	REQUIRE(end.session);
	if (role == CW_GRPC_SERVER)
		REQUIRE(evbuffer_add(wire, PREFACE, strlen(PREFACE)) == 0);
	else
		REQUIRE(cw_grpc_session_call(end.session, "/a", &nothing.base) == 0);
	REQUIRE(evbuffer_add(wire, SETTINGS, sizeof(SETTINGS) - 1) == 0);
	for (size_t sent = 0; r == 0 && sent < size; sent += piece) {
		REQUIRE(evbuffer_add(wire, input + sent, MIN(piece, size - sent)) == 0);
		r = cw_grpc_session_read(end.session, wire, &error);
		REQUIRE(fuzz_refused(r, &error) || evbuffer_get_length(wire) == 0);
	}
	cw_grpc_session_free(&end.session);
}

void fuzz_one(char *input, size_t size)
{
	size_t piece = size % 2 ? size : 1 + size % 23;

	converse(CW_GRPC_SERVER, input, size, piece);
	converse(CW_GRPC_CLIENT, input, size, piece);
}
