#include "kube/grpc/client.h"

#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/socket.h"

struct exchange {
	const struct cw_grpc_question *question;
	struct evbuffer *input, *output;
	struct cw_grpc_session *session;
	ProtobufCMessage *response;
	bool has_ended;
	struct cw_error failure;
};

static void exchange_clear(struct exchange *exchange)
{
	cw_protobuf_free(&exchange->response);
	cw_grpc_session_free(&exchange->session);
	cw_evbuffer_free(&exchange->input);
	cw_evbuffer_free(&exchange->output);
}

static void receive(void *context, const struct cw_grpc_message *message)
{
	struct exchange *exchange = context;

	exchange->has_ended = true;
	if (message->status != CW_GRPC_OK) {
		cw_error_format(&exchange->failure, "status %d: %s", message->status,
				message->cause);
		return;
	}
	exchange->response = protobuf_c_message_unpack(exchange->question->response_type, NULL,
						       message->size, message->data);
	if (!exchange->response)
		cw_error_format(&exchange->failure, "the response is malformed");
}

static int take_turn(struct exchange *exchange, int fd, uint64_t deadline, struct cw_error *error)
{
	struct pollfd wanted = { fd, POLLIN | (evbuffer_get_length(exchange->output) ? POLLOUT : 0),
				 0 };
	uint64_t now = cw_now();

	if (now >= deadline || poll(&wanted, 1, (int)((deadline - now) / CW_MILLISECOND) + 1) == 0)
		return cw_fail(error, -ETIMEDOUT, "it does not answer");
	if (wanted.revents & POLLOUT)
		(void)evbuffer_write(exchange->output, fd);
	if (!(wanted.revents & ~POLLOUT))
		return 0;
	if (evbuffer_read(exchange->input, fd, -1) <= 0)
		return cw_fail(error, -ECONNRESET, "it hung up");
	return cw_grpc_session_read(exchange->session, exchange->input, error);
}

int cw_grpc_ask(const struct cw_grpc_question *question, ProtobufCMessage **response,
		struct cw_error *error)
{
	CW_AUTO(exchange_clear)
	struct exchange exchange = { question, evbuffer_new(), .output = evbuffer_new() };
	const struct cw_grpc_session_config config = { CW_GRPC_CLIENT, exchange.output, receive,
						       &exchange };
	CW_AUTO_CLOSE int fd = cw_socket_connect(question->socket);
	uint64_t deadline = cw_now() + question->timeout_ns;
	int r = 0;

	if (fd < 0)
		return cw_fail(error, fd, "%s", strerror(-fd));
	if (exchange.input && exchange.output)
		exchange.session = cw_grpc_session_new(&config);
	if (!exchange.session ||
	    cw_grpc_session_call(exchange.session, question->method, question->request) < 0)
		return cw_fail_oom(error);

	while (r == 0 && !exchange.has_ended)
		r = take_turn(&exchange, fd, deadline, error);
	if (!exchange.has_ended)
		return r;
	if (!exchange.response)
		return cw_fail(error, -EREMOTEIO, "%s", exchange.failure.message);
	*response = CW_TAKE_PTR(exchange.response);
	return 0;
}
