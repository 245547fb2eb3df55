#include "kube/nri/frame.h"

#include <endian.h>
#include <stdbool.h>
#include <sys/param.h>

#include "nri.pb-c.h"

struct frame_header {
	uint32_t channel;
	uint32_t length;
};

struct message_header {
	uint32_t length;
	uint32_t stream;
	uint8_t type;
	uint8_t flags;
} __attribute__((packed));

/* The limits of ttrpc and of NRI's multiplexer. */
#define MAX_MESSAGE (4 << 20)
#define MAX_FRAME (sizeof(struct message_header) + MAX_MESSAGE)

/* The runtime reads the start of a message into a buffer this large; a longer frame fails. */
#define MAX_FIRST_FRAME 4096

int cw_nri_deframer_init(struct cw_nri_deframer *deframer)
{
	deframer->plugin = evbuffer_new();
	deframer->runtime = evbuffer_new();
	return deframer->plugin && deframer->runtime ? 0 : -ENOMEM;
}

void cw_nri_deframer_clear(struct cw_nri_deframer *deframer)
{
	cw_evbuffer_free(&deframer->plugin);
	cw_evbuffer_free(&deframer->runtime);
}

static bool peek(struct evbuffer *buffer, void *header, size_t size)
{
	return evbuffer_copyout(buffer, header, size) == (ssize_t)size;
}

/* Moves one whole frame to its channel. Returns 1, 0 if there is none, or -errno. */
static int take_frame(struct cw_nri_deframer *deframer, struct evbuffer *input,
		      struct cw_error *error)
{
	struct frame_header header;
	struct evbuffer *target;
	uint32_t channel, length;

	if (!peek(input, &header, sizeof(header)))
		return 0;
	channel = be32toh(header.channel);
	length = be32toh(header.length);
	if (channel != CW_NRI_CHANNEL_PLUGIN && channel != CW_NRI_CHANNEL_RUNTIME)
		return cw_fail(error, -EPROTO, "a frame is for the unknown channel %u", channel);
	if (length > MAX_FRAME)
		return cw_fail(error, -EMSGSIZE, "a frame of %u bytes is too long", length);
	if (evbuffer_get_length(input) < sizeof(header) + length)
		return 0;

	target = channel == CW_NRI_CHANNEL_PLUGIN ? deframer->plugin : deframer->runtime;
	(void)evbuffer_drain(input, sizeof(header));
	if (evbuffer_remove_buffer(input, target, length) != (int)length)
		return cw_fail_oom(error);
	return 1;
}

static int take_message(struct cw_nri_deframer *deframer, enum cw_nri_channel channel,
			struct cw_nri_envelope *envelope, ProtobufCMessage **message,
			struct cw_error *error)
{
	bool is_call = channel == CW_NRI_CHANNEL_PLUGIN;
	struct evbuffer *pending = is_call ? deframer->plugin : deframer->runtime;
	struct message_header header;
	const uint8_t *bytes;
	uint32_t length;

	if (!peek(pending, &header, sizeof(header)))
		return 0;
	length = be32toh(header.length);
	if (header.type != (is_call ? CW_NRI_REQUEST : CW_NRI_RESPONSE))
		return cw_fail(error, -EPROTO, "a message on channel %d has type %u", channel,
			       header.type);
	if (length > MAX_MESSAGE)
		return cw_fail(error, -EMSGSIZE, "a message of %u bytes is too long", length);
	if (evbuffer_get_length(pending) < sizeof(header) + length)
		return 0;

	bytes = evbuffer_pullup(pending, sizeof(header) + length);
	if (!bytes)
		return cw_fail_oom(error);
	*message = protobuf_c_message_unpack(is_call ? &wire__request__descriptor
						     : &wire__response__descriptor,
					     NULL, length, bytes + sizeof(header));
	if (!*message)
		return cw_fail(error, -EBADMSG, "a message is not ttrpc");
	(void)evbuffer_drain(pending, sizeof(header) + length);
	*envelope = (struct cw_nri_envelope){ channel, header.type, be32toh(header.stream) };
	return 1;
}

int cw_nri_frame_read(struct cw_nri_deframer *deframer, struct evbuffer *input,
		      struct cw_nri_envelope *envelope, ProtobufCMessage **message,
		      struct cw_error *error)
{
	for (;;) {
		int r = take_message(deframer, CW_NRI_CHANNEL_RUNTIME, envelope, message, error);

		if (r == 0)
			r = take_message(deframer, CW_NRI_CHANNEL_PLUGIN, envelope, message, error);
		if (r != 0)
			return r;
		r = take_frame(deframer, input, error);
		if (r <= 0)
			return r;
	}
}

static int put_frame(struct evbuffer *output, enum cw_nri_channel channel, const uint8_t *bytes,
		     size_t length)
{
	struct frame_header header = { htobe32(channel), htobe32(length) };

	if (evbuffer_add(output, &header, sizeof(header)) < 0 ||
	    evbuffer_add(output, bytes, length) < 0)
		return -ENOMEM;
	return 0;
}

int cw_nri_frame_write(struct evbuffer *output, const struct cw_nri_envelope *envelope,
		       const ProtobufCMessage *message)
{
	size_t length = protobuf_c_message_get_packed_size(message);
	size_t total = sizeof(struct message_header) + length;
	size_t first = MIN(total, MAX_FIRST_FRAME);
	CW_AUTO_FREE uint8_t *bytes = NULL;
	int r;

	if (length > MAX_MESSAGE)
		return -EMSGSIZE;
	bytes = malloc(total);
	if (!bytes)
		return -ENOMEM;
	*(struct message_header *)bytes = (struct message_header){
		.length = htobe32(length),
		.stream = htobe32(envelope->stream),
		.type = envelope->type,
	};
	(void)protobuf_c_message_pack(message, bytes + sizeof(struct message_header));

	/* Send the rest as one frame, since the runtime hangs up if 256 frames are queued. */
	r = put_frame(output, envelope->channel, bytes, first);
	if (r == 0 && first < total)
		r = put_frame(output, envelope->channel, bytes + first, total - first);
	return r;
}

int cw_nri_pack(const ProtobufCMessage *message, ProtobufCBinaryData *payload)
{
	uint8_t *bytes = malloc(protobuf_c_message_get_packed_size(message) ?: 1);

	if (!bytes)
		return -ENOMEM;
	*payload = (ProtobufCBinaryData){ protobuf_c_message_pack(message, bytes), bytes };
	return 0;
}
