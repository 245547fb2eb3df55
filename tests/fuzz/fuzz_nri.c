/*
 * The input is what a runtime sends. It is served twice, arriving whole and arriving in pieces, and
 * the plugin must answer the same.
 */
#include "fuzz.h"

#include <inttypes.h>
#include <sys/param.h>

#include "kube/nri/frame.h"
#include "kube/nri/service.h"

static const struct cw_cpuset some_cpus = { { 0xc } };

/* Reads every string, so that the sanitizers see one that is missing or freed. */
static void describe(struct evbuffer *told, const struct cw_nri_container *container)
{
	const struct cw_nri_pod *pod = container->pod;
	const char *const texts[] = {
		container->id,  container->name, container->cgroups_path, pod->id, pod->uid,
		pod->namespace, pod->name,
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(texts); i++)
		REQUIRE(texts[i] && evbuffer_add(told, texts[i], strlen(texts[i])) == 0);
	for (size_t i = 0; i < pod->label_count; i++)
		REQUIRE(cw_nri_pod_label(pod, pod->labels[i].key));
	for (size_t i = 0; i < container->device_count; i++)
		REQUIRE(container->devices[i].path);
	for (size_t i = 0; i < container->annotation_count; i++)
		REQUIRE(cw_nri_container_annotation(container, container->annotations[i].key));
	(void)cw_nri_container_variable(container, "A");
	REQUIRE(container->state <= CW_NRI_STATE_STOPPED);
}

static void on_container(void *told, const struct cw_nri_container *container,
			 struct cw_nri_reply *reply)
{
	describe(told, container);
	cw_nri_reply_set_cpus(reply, &some_cpus);
	if (container->device_count > 0)
		cw_nri_reply_refuse(reply, "%s", container->name);
}

static void on_update(void *told, const struct cw_nri_container *container,
		      const struct cw_nri_resources *wanted, struct cw_nri_reply *reply)
{
	REQUIRE(evbuffer_add_printf(told, "%" PRIu64 " %" PRId64 " %" PRIu64 " %s", wanted->shares,
				    wanted->quota, wanted->period, wanted->cpus) > 0);
	on_container(told, container, reply);
}

static void on_synchronize(void *told, const struct cw_nri_container *containers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		describe(told, &containers[i]);
}

static const struct cw_nri_handlers handlers = {
	.synchronize = on_synchronize,
	.create_container = on_container,
	.start_container = on_container,
	.update_container = on_update,
};

static void check_response(const Wire__Response *sent, uint32_t stream)
{
	/* On the channel where responses are read. */
	struct cw_nri_envelope envelope = { CW_NRI_CHANNEL_RUNTIME, CW_NRI_RESPONSE, stream };
	CW_AUTO(cw_nri_deframer_clear) struct cw_nri_deframer deframer = { 0 };
	CW_AUTO(cw_evbuffer_free) struct evbuffer *wire = evbuffer_new();
	CW_AUTO(cw_protobuf_free) ProtobufCMessage *message = NULL;
	struct cw_error error;

	REQUIRE(wire && cw_nri_deframer_init(&deframer) == 0);
	REQUIRE(cw_nri_frame_write(wire, &envelope, &sent->base) == 0);
	REQUIRE(cw_nri_frame_read(&deframer, wire, &envelope, &message, &error) == 1);
	REQUIRE(envelope.stream == stream && evbuffer_get_length(wire) == 0);
	REQUIRE(((Wire__Response *)message)->payload.len == sent->payload.len);
}

/* Returns 1 if a message was served, 0 if there is none, or -errno. */
static int serve_next(struct cw_nri_service *service, struct cw_nri_deframer *deframer,
		      struct evbuffer *wire, struct cw_error *error)
{
	CW_AUTO(cw_protobuf_free) ProtobufCMessage *message = NULL;
	CW_AUTO(cw_nri_answer_clear) struct cw_nri_answer answer = { 0 };
	Wire__Response response = WIRE__RESPONSE__INIT;
	struct cw_nri_envelope envelope;
	int r = cw_nri_frame_read(deframer, wire, &envelope, &message, error);

	if (r <= 0 || envelope.type != CW_NRI_REQUEST)
		return r;
	r = cw_nri_service_call(service, (Wire__Request *)message, &answer, error);
	if (r < 0)
		return r;
	REQUIRE(fuzz_is_printable(service->runtime));
	response.payload = answer.payload;
	check_response(&response, envelope.stream);
	if (answer.payload.len > 0)
		REQUIRE(evbuffer_add(service->context, answer.payload.data, answer.payload.len) ==
			0);
	return 1;
}

/* Returns all that the handlers were told and all that was answered. */
static struct evbuffer *converse(const char *input, size_t size, size_t piece)
{
	CW_AUTO(cw_nri_deframer_clear) struct cw_nri_deframer deframer = { 0 };
	CW_AUTO(cw_evbuffer_free) struct evbuffer *wire = evbuffer_new();
	struct evbuffer *told = evbuffer_new();
	struct cw_nri_service service = { .handlers = &handlers, .context = told };
	struct cw_error error = { "" };
	int r = 0;

	REQUIRE(wire && told && cw_nri_deframer_init(&deframer) == 0);
	for (size_t sent = 0; r == 0 && sent < size; sent += piece) {
		REQUIRE(evbuffer_add(wire, input + sent, MIN(piece, size - sent)) == 0);
		do
			r = serve_next(&service, &deframer, wire, &error);
		while (r > 0);
	}
	REQUIRE(evbuffer_add_printf(told, "%s", fuzz_refused(r, &error) ? error.message : ".") > 0);
	cw_nri_service_reset(&service);
	return told;
}

void fuzz_one(char *input, size_t size)
{
	CW_AUTO(cw_evbuffer_free) struct evbuffer *whole = converse(input, size, size);
	CW_AUTO(cw_evbuffer_free) struct evbuffer *split = converse(input, size, 1 + size % 23);
	size_t length = evbuffer_get_length(whole);

	REQUIRE(evbuffer_get_length(split) == length);
	REQUIRE(memcmp(evbuffer_pullup(whole, -1), evbuffer_pullup(split, -1), length) == 0);
}
