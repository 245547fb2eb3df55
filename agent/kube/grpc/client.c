#include "kube/grpc/client.h"

#include <event2/bufferevent.h>
#include <string.h>

#include "base/events.h"
#include "base/socket.h"

struct cw_grpc_call {
	struct cw_grpc_question question; /* its strings and its request are not kept */
	struct cw_grpc_call **handle;
	struct bufferevent *socket;
	struct cw_grpc_session *session;
	ProtobufCMessage *response;
	bool has_ended;
	struct cw_error failure;
};

void cw_grpc_call_cancel(struct cw_grpc_call **call)
{
	if (!*call)
		return;
	cw_protobuf_free(&(*call)->response);
	cw_grpc_session_free(&(*call)->session);
	if ((*call)->socket)
		bufferevent_free((*call)->socket);
	cw_free(call);
}

static void finish(struct cw_grpc_call *call, const struct cw_error *failure)
{
	*call->handle = NULL;
	call->question.finished(call->question.context, call->response, failure);
	cw_grpc_call_cancel(&call);
}

static void receive(void *context, const struct cw_grpc_message *message)
{
	struct cw_grpc_call *call = context;

	call->has_ended = true;
	if (message->status != CW_GRPC_OK) {
		cw_error_format(&call->failure, "status %d: %s", message->status, message->cause);
		return;
	}
	call->response = protobuf_c_message_unpack(call->question.response_type, NULL,
						   message->size, message->data);
	if (!call->response)
		cw_error_format(&call->failure, "the response is malformed");
}

static void on_readable(struct bufferevent *socket, void *context)
{
	struct cw_grpc_call *call = context;
	struct cw_error error;
	int r = cw_grpc_session_read(call->session, bufferevent_get_input(socket), &error);

	if (call->has_ended)
		finish(call, &call->failure);
	else if (r < 0)
		finish(call, &error);
}

static void on_closed(CW_UNUSED struct bufferevent *socket, CW_UNUSED short what, void *call)
{
	finish(call, &(struct cw_error){ "it hung up" });
}

int cw_grpc_call_start(struct event_base *base, const struct cw_grpc_question *question,
		       struct cw_grpc_call **result, struct cw_error *error)
{
	CW_AUTO(cw_grpc_call_cancel) struct cw_grpc_call *call = NULL;
	CW_AUTO_CLOSE int fd = cw_socket_connect(question->socket);

	if (fd < 0)
		return cw_fail(error, fd, "%s", strerror(-fd));
	call = calloc(1, sizeof(*call));
	if (!call)
		return cw_fail_oom(error);
	call->question = *question;
	call->handle = result;
	call->socket = bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE);
	if (!call->socket)
		return cw_fail_oom(error);
	(void)CW_TAKE_FD(fd);

	bufferevent_setcb(call->socket, on_readable, NULL, on_closed, call);
	call->session = cw_grpc_session_new(&(struct cw_grpc_session_config){
		CW_GRPC_CLIENT, bufferevent_get_output(call->socket), receive, call });
	if (!call->session ||
	    cw_grpc_session_call(call->session, question->method, question->request) < 0 ||
	    bufferevent_enable(call->socket, EV_READ) < 0)
		return cw_fail_oom(error);
	*result = CW_TAKE_PTR(call);
	return 0;
}
