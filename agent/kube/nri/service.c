#include "kube/nri/service.h"

#include <string.h>

#include "base/text.h"
#include "kube/nri/frame.h"
#include "kube/nri/reply.h"
#include "kube/nri/view.h"

#define PLUGIN_SERVICE "nri.pkg.api.v1alpha1.Plugin"
#define MAX_SYNCHRONIZE_BYTES (128 << 20)
/* Counts pods and containers, even stopped ones. Two bytes on the wire can take far more memory. */
#define MAX_SYNCHRONIZE_OBJECTS 32768

/* From gRPC. */
#define STATUS_REFUSED 2 /* Unknown, which a plugin in Go gives for any error */
#define STATUS_UNIMPLEMENTED 12

/* Every runtime knows these events. Subscribing to an unknown event would end the connection. */
enum event_kind {
	EVENT_RUN_POD = 1,
	EVENT_CREATE = 4,
	EVENT_START = 6,
	EVENT_UPDATE = 8,
};

/*
 * The runtime waits for our answer to each of these events. So we do not subscribe to stops and
 * removals, which the pod tree source notices anyway.
 */
static const struct subscription {
	enum event_kind event;
	const char *method;
	/* NULL if the response is empty; before NRI 0.12 such an event comes as a StateChange. */
	int (*pack)(const struct cw_nri_reply *reply, ProtobufCBinaryData *payload);
} subscriptions[] = {
	{ EVENT_RUN_POD, "RunPodSandbox", NULL },
	{ EVENT_CREATE, "CreateContainer", cw_nri_reply_pack_create },
	{ EVENT_START, "StartContainer", NULL },
	{ EVENT_UPDATE, "UpdateContainer", cw_nri_reply_pack_update },
};

static void drop_pieces(struct cw_nri_service *service)
{
	while (service->piece_count > 0)
		cw_protobuf_free(&service->pieces[--service->piece_count]);
	service->piece_bytes = 0;
	service->piece_objects = 0;
}

void cw_nri_service_reset(struct cw_nri_service *service)
{
	drop_pieces(service);
	service->runtime[0] = '\0';
	service->synchronized = false;
	service->is_postponed = false;
}

static bool has_handler(const struct cw_nri_handlers *on, enum event_kind event)
{
	return (event == EVENT_RUN_POD && on->run_pod) ||
	       (event == EVENT_CREATE && on->create_container) ||
	       (event == EVENT_START && on->start_container) ||
	       (event == EVENT_UPDATE && on->update_container);
}

static int serve_configure(struct cw_nri_service *service, const ProtobufCBinaryData *payload,
			   struct cw_nri_answer *answer)
{
	CW_AUTO(cw_protobuf_free)
	Wire__ConfigureRequest *request =
		wire__configure_request__unpack(NULL, payload->len, payload->data);
	Wire__ConfigureResponse response = WIRE__CONFIGURE_RESPONSE__INIT;
	char runtime[sizeof(service->runtime)];

	if (!request)
		return -EBADMSG;
	(void)snprintf(runtime, sizeof(runtime), "%s %s", request->runtime_name,
		       request->runtime_version);
	(void)cw_text_escape(service->runtime, sizeof(service->runtime), runtime);

	for (size_t i = 0; i < CW_ARRAY_SIZE(subscriptions); i++)
		if (has_handler(service->handlers, subscriptions[i].event))
			response.events |= 1 << (subscriptions[i].event - 1);
	return cw_nri_pack(&response.base, &answer->payload);
}

static int complete_synchronize(struct cw_nri_service *service)
{
	CW_AUTO(cw_nri_node_clear) struct cw_nri_node node = { 0 };
	int r;

	r = cw_nri_view_node(service->pieces, service->piece_count, &node);
	if (r < 0)
		return r;
	service->synchronized = true;
	if (service->handlers->synchronize)
		service->handlers->synchronize(service->context, node.containers,
					       node.container_count);
	service->synchronized = !service->is_postponed;
	return 0;
}

static int serve_synchronize(struct cw_nri_service *service, const ProtobufCBinaryData *payload,
			     struct cw_nri_answer *answer)
{
	Wire__SynchronizeResponse go_on = WIRE__SYNCHRONIZE_RESPONSE__INIT;
	Wire__SynchronizeRequest *piece;
	int r;

	service->piece_bytes += payload->len;
	if (service->piece_count == CW_NRI_MAX_PIECES ||
	    service->piece_bytes > MAX_SYNCHRONIZE_BYTES)
		return -EMSGSIZE;
	piece = wire__synchronize_request__unpack(NULL, payload->len, payload->data);
	if (!piece)
		return -EBADMSG;
	service->pieces[service->piece_count++] = piece;
	service->piece_objects += piece->n_pods + piece->n_containers;
	if (service->piece_objects > MAX_SYNCHRONIZE_OBJECTS)
		return -EMSGSIZE;

	if (piece->more) {
		go_on.more = true;
		return cw_nri_pack(&go_on.base, &answer->payload);
	}
	r = complete_synchronize(service);
	if (!service->is_postponed) {
		drop_pieces(service);
		return r;
	}
	/* On resuming, only the last piece is served again, so keep the earlier ones. */
	service->piece_bytes -= payload->len;
	service->piece_objects -= piece->n_pods + piece->n_containers;
	cw_protobuf_free(&service->pieces[--service->piece_count]);
	return r;
}

static void call_handler(const struct cw_nri_service *service, enum event_kind event,
			 const struct cw_nri_container *container,
			 const struct cw_nri_resources *wanted, struct cw_nri_reply *reply)
{
	const struct cw_nri_handlers *on = service->handlers;

	if (!has_handler(on, event))
		return;
	if (event == EVENT_RUN_POD)
		on->run_pod(service->context, container->pod);
	else if (event == EVENT_CREATE)
		on->create_container(service->context, container, reply);
	else if (event == EVENT_START)
		on->start_container(service->context, container, reply);
	else
		on->update_container(service->context, container, wanted, reply);
}

static int deliver(const struct cw_nri_service *service, const struct subscription *subscription,
		   const Wire__EventRequest *request, struct cw_nri_answer *answer)
{
	CW_AUTO(cw_nri_pod_clear) struct cw_nri_pod pod = { 0 };
	CW_AUTO(cw_nri_container_clear) struct cw_nri_container container = { 0 };
	CW_AUTO(cw_nri_reply_clear) struct cw_nri_reply reply = { 0 };
	struct cw_nri_resources wanted = cw_nri_view_resources(request->wanted);

	/*
	 * Ignore events until Synchronize, which will report their outcome. A plugin with no
	 * synchronize handler must not wait, since containerd 1.7 sends no Synchronize to a plugin
	 * that it launches.
	 */
	if (!service->synchronized && service->handlers->synchronize)
		return 0;
	if (cw_nri_view_pod(request->pod, &pod) < 0 ||
	    cw_nri_view_container(request->container, &pod, &container) < 0)
		return -ENOMEM;

	reply.container_id = container.id;
	call_handler(service, subscription->event, &container, &wanted, &reply);

	if (reply.refused) {
		answer->code = STATUS_REFUSED;
		cw_error_format(&answer->reason, "%s", reply.refusal);
		return 0;
	}
	return subscription->pack ? subscription->pack(&reply, &answer->payload) : 0;
}

static int serve_event(const struct cw_nri_service *service,
		       const struct subscription *subscription, const ProtobufCBinaryData *payload,
		       struct cw_nri_answer *answer)
{
	CW_AUTO(cw_protobuf_free)
	Wire__EventRequest *request =
		wire__event_request__unpack(NULL, payload->len, payload->data);

	return request ? deliver(service, subscription, request, answer) : -EBADMSG;
}

static int serve_state_change(const struct cw_nri_service *service,
			      const ProtobufCBinaryData *payload, struct cw_nri_answer *answer)
{
	CW_AUTO(cw_protobuf_free)
	Wire__StateChangeRequest *change =
		wire__state_change_request__unpack(NULL, payload->len, payload->data);
	Wire__EventRequest request = WIRE__EVENT_REQUEST__INIT;

	if (!change)
		return -EBADMSG;
	request.pod = change->pod;
	request.container = change->container;
	for (size_t i = 0; i < CW_ARRAY_SIZE(subscriptions); i++)
		if (subscriptions[i].event == change->event && !subscriptions[i].pack)
			return deliver(service, &subscriptions[i], &request, answer);
	return 0;
}

static int serve(struct cw_nri_service *service, const Wire__Request *request,
		 struct cw_nri_answer *answer)
{
	const char *method = strcmp(request->service, PLUGIN_SERVICE) == 0 ? request->method : "";

	if (strcmp(method, "Configure") == 0)
		return serve_configure(service, &request->payload, answer);
	if (strcmp(method, "Synchronize") == 0)
		return serve_synchronize(service, &request->payload, answer);
	if (strcmp(method, "StateChange") == 0)
		return serve_state_change(service, &request->payload, answer);
	for (size_t i = 0; i < CW_ARRAY_SIZE(subscriptions); i++)
		if (strcmp(method, subscriptions[i].method) == 0)
			return serve_event(service, &subscriptions[i], &request->payload, answer);

	answer->code = STATUS_UNIMPLEMENTED;
	cw_error_format(&answer->reason, "no such method");
	return 0;
}

int cw_nri_service_call(struct cw_nri_service *service, const Wire__Request *request,
			struct cw_nri_answer *answer, struct cw_error *error)
{
	int r = serve(service, request, answer);

	if (r < 0)
		return cw_fail(error, r, "cannot serve %s: %s", request->method, strerror(-r));
	return 0;
}
