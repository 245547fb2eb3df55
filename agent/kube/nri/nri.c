/*
 * The connection to the runtime. Our only call is the registration: an unsolicited
 * UpdateContainers can deadlock runtimes built with NRI up to 0.12.0.
 */
#include "kube/nri/nri.h"

#include <event2/bufferevent.h>
#include <limits.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/retry.h"
#include "base/socket.h"
#include "base/text.h"
#include "kube/nri/frame.h"
#include "kube/nri/service.h"

#define RUNTIME_SERVICE "nri.pkg.api.v1alpha1.Runtime"
#define PLUGIN_NAME "cpuwarden"
/* Plugins run in this order. Late, so that we see the devices that others have added. */
#define PLUGIN_INDEX "90"
#define REGISTRATION_STREAM 1

#define RETRY_BACKOFF CW_BACKOFF(20 * CW_MILLISECOND, CW_SECOND)
#define MAX_UNSENT_BYTES (16 << 20)

struct cw_nri {
	struct event_base *base;
	char path[PATH_MAX]; /* empty if the runtime has launched us */
	struct cw_retry retry;

	struct bufferevent *socket; /* NULL between connections */
	struct cw_nri_deframer deframer;
	struct cw_nri_service service;
	Wire__Request *call; /* the one that is being served, or is postponed */
	uint32_t call_stream;
};

static void hang_up(struct cw_nri *nri)
{
	if (nri->socket)
		bufferevent_free(CW_TAKE_PTR(nri->socket));
	cw_protobuf_free(&nri->call);
	cw_nri_deframer_clear(&nri->deframer);
	cw_nri_service_reset(&nri->service);
}

static void retry_later(struct cw_nri *nri, const char *reason)
{
	bool was_connected = cw_nri_is_connected(nri);

	hang_up(nri);
	if (!*nri->path)
		(void)event_base_loopbreak(nri->base);
	else if (cw_retry_failed(&nri->retry))
		cw_log_warning("%s NRI at %s: %s; will keep trying",
			       was_connected ? "lost" : "cannot use", nri->path, reason);
}

static void note_connected(struct cw_nri *nri)
{
	cw_log_info("connected to %s through NRI", nri->service.runtime);
	(void)cw_retry_succeeded(&nri->retry);
}

static int send_message(struct cw_nri *nri, const struct cw_nri_envelope *envelope,
			const ProtobufCMessage *message, struct cw_error *error)
{
	struct evbuffer *output = bufferevent_get_output(nri->socket);
	int r;

	if (evbuffer_get_length(output) > MAX_UNSENT_BYTES)
		return cw_fail(error, -ENOBUFS, "the runtime does not read our replies");
	r = cw_nri_frame_write(output, envelope, message);
	return r < 0 ? cw_fail(error, r, "cannot send: %s", strerror(-r)) : 0;
}

static int answer_call(struct cw_nri *nri, struct cw_error *error)
{
	struct cw_nri_envelope envelope = { CW_NRI_CHANNEL_PLUGIN, CW_NRI_RESPONSE,
					    nri->call_stream };
	CW_AUTO(cw_nri_answer_clear) struct cw_nri_answer answer = { 0 };
	Wire__Response response = WIRE__RESPONSE__INIT;
	Wire__Status status = WIRE__STATUS__INIT;
	bool was_connected = cw_nri_is_connected(nri);
	int r;

	r = cw_nri_service_call(&nri->service, nri->call, &answer, error);
	if (r < 0 || nri->service.is_postponed)
		return r;
	cw_log_debug("NRI: answering %s with status %d", nri->call->method, answer.code);
	cw_protobuf_free(&nri->call);
	if (!was_connected && cw_nri_is_connected(nri))
		note_connected(nri);

	status.code = answer.code;
	status.message = answer.reason.message;
	response.status = &status;
	response.payload = answer.payload;
	return send_message(nri, &envelope, &response.base, error);
}

static int check_registration(const Wire__Response *response, struct cw_error *error)
{
	if (response->status && response->status->code != 0)
		return cw_fail(error, -ECONNREFUSED, "the runtime refused to register us: %s",
			       response->status->message);
	return 0;
}

/* Returns 1 if a message was dealt with, 0 if there is none, or -errno. */
static int receive_message(struct cw_nri *nri, struct cw_error *error)
{
	CW_AUTO(cw_protobuf_free) ProtobufCMessage *message = NULL;
	struct cw_nri_envelope envelope;
	int r;

	r = cw_nri_frame_read(&nri->deframer, bufferevent_get_input(nri->socket), &envelope,
			      &message, error);
	if (r <= 0)
		return r;
	if (envelope.type == CW_NRI_REQUEST) {
		nri->call = (Wire__Request *)CW_TAKE_PTR(message);
		nri->call_stream = envelope.stream;
		r = answer_call(nri, error);
	} else {
		r = check_registration((Wire__Response *)message, error);
	}
	return r < 0 ? r : 1;
}

static void receive_messages(struct cw_nri *nri)
{
	struct cw_error error;
	int r = 1;

	while (r > 0 && !nri->service.is_postponed)
		r = receive_message(nri, &error);
	if (r < 0)
		retry_later(nri, error.message);
}

static void on_readable(CW_UNUSED struct bufferevent *socket, void *nri)
{
	receive_messages(nri);
}

void cw_nri_postpone(struct cw_nri *nri)
{
	nri->service.is_postponed = true;
}

void cw_nri_resume(struct cw_nri *nri)
{
	struct cw_error error;

	if (!CW_TAKE(nri->service.is_postponed, false))
		return;
	if (answer_call(nri, &error) < 0)
		retry_later(nri, error.message);
	else
		receive_messages(nri);
}

static void on_closed(CW_UNUSED struct bufferevent *socket, short what, void *context)
{
	retry_later(context, what & BEV_EVENT_EOF ? "the runtime hung up" : strerror(errno));
}

static int register_plugin(struct cw_nri *nri, struct cw_error *error)
{
	struct cw_nri_envelope envelope = { CW_NRI_CHANNEL_RUNTIME, CW_NRI_REQUEST,
					    REGISTRATION_STREAM };
	Wire__RegisterRequest plugin = WIRE__REGISTER_REQUEST__INIT;
	Wire__Request request = WIRE__REQUEST__INIT;
	int r;

	plugin.plugin_name = PLUGIN_NAME;
	plugin.plugin_index = PLUGIN_INDEX;
	request.service = RUNTIME_SERVICE;
	request.method = "RegisterPlugin";
	if (cw_nri_pack(&plugin.base, &request.payload) < 0)
		return cw_fail_oom(error);
	r = send_message(nri, &envelope, &request.base, error);
	free(request.payload.data);
	return r;
}

/* Takes ownership of the descriptor `connected`, which may instead be -errno. */
static int open_connection(struct cw_nri *nri, int connected, struct cw_error *error)
{
	CW_AUTO_CLOSE int fd = connected;

	if (fd < 0)
		return cw_fail(error, fd, "%s", strerror(-fd));
	nri->socket = bufferevent_socket_new(nri->base, fd, BEV_OPT_CLOSE_ON_FREE);
	if (!nri->socket)
		return cw_fail_oom(error);
	(void)CW_TAKE_FD(fd);

	bufferevent_setcb(nri->socket, on_readable, NULL, on_closed, nri);
	if (cw_nri_deframer_init(&nri->deframer) < 0 ||
	    bufferevent_enable(nri->socket, EV_READ) < 0)
		return cw_fail_oom(error);
	return register_plugin(nri, error);
}

static CW_CALLBACK(on_retry, context)
{
	struct cw_nri *nri = context;
	struct cw_error error;

	if (open_connection(nri, cw_socket_connect(nri->path), &error) < 0)
		retry_later(nri, error.message);
}

static struct cw_nri *make(struct event_base *base, const struct cw_nri_handlers *handlers,
			   void *context)
{
	CW_AUTO(cw_nri_free) struct cw_nri *nri = calloc(1, sizeof(*nri));

	if (!nri || cw_retry_init(&nri->retry, base, RETRY_BACKOFF, on_retry, nri) < 0)
		return NULL;
	nri->base = base;
	nri->service.handlers = handlers;
	nri->service.context = context;
	return CW_TAKE_PTR(nri);
}

int cw_nri_new(struct event_base *base, const char *socket_path,
	       const struct cw_nri_handlers *handlers, void *context, struct cw_nri **created,
	       struct cw_error *error)
{
	CW_AUTO(cw_nri_free) struct cw_nri *nri = make(base, handlers, context);

	if (!nri)
		return cw_fail_oom(error);
	if (!*socket_path || !cw_text_copy(nri->path, sizeof(nri->path), socket_path))
		return cw_fail(error, -CW_EUSAGE, "the NRI socket's path must have 1 to %zu bytes",
			       sizeof(nri->path) - 1);
	cw_retry_now(&nri->retry);
	*created = CW_TAKE_PTR(nri);
	return 0;
}

/* The runtime names such a plugin after its file, whatever it registers as. */
int cw_nri_new_launched(struct event_base *base, int fd, const struct cw_nri_handlers *handlers,
			void *context, struct cw_nri **created, struct cw_error *error)
{
	CW_AUTO(cw_nri_free) struct cw_nri *nri = make(base, handlers, context);
	int r;

	if (!nri)
		return cw_fail_oom(error);
	if (evutil_make_socket_nonblocking(fd) < 0)
		return cw_fail(error, cw_errno(), "descriptor %d is no connection: %m", fd);
	r = open_connection(nri, fd, error);
	if (r == 0)
		*created = CW_TAKE_PTR(nri);
	return r;
}

void cw_nri_free(struct cw_nri **nri)
{
	if (!*nri)
		return;
	hang_up(*nri);
	cw_retry_clear(&(*nri)->retry);
	cw_free(nri);
}

bool cw_nri_is_connected(const struct cw_nri *nri)
{
	return nri->service.synchronized;
}

const char *cw_nri_runtime(const struct cw_nri *nri)
{
	return nri->service.runtime;
}
