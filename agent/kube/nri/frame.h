/*
 * NRI's two layers of framing. The socket carries frames of two channels, and each channel is a
 * byte stream of ttrpc messages. All numbers are big-endian.
 *
 *   frame    u32 channel, u32 length, bytes
 *   message  u32 length, u32 stream, u8 type, u8 flags, protobuf
 */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/error.h"
#include "base/events.h"
#include "kube/protobuf.h"

enum cw_nri_channel {
	CW_NRI_CHANNEL_PLUGIN = 1,  /* the runtime calls us */
	CW_NRI_CHANNEL_RUNTIME = 2, /* we call the runtime */
};

enum cw_nri_message_type {
	CW_NRI_REQUEST = 1,
	CW_NRI_RESPONSE = 2,
};

struct cw_nri_envelope {
	enum cw_nri_channel channel;
	enum cw_nri_message_type type;
	uint32_t stream;
};

/* What has arrived of each channel's next messages. */
struct cw_nri_deframer {
	struct evbuffer *plugin;
	struct evbuffer *runtime;
};

int cw_nri_deframer_init(struct cw_nri_deframer *deframer);
void cw_nri_deframer_clear(struct cw_nri_deframer *deframer);

/*
 * Takes the next whole message: a Wire__Request on the plugin's channel, a Wire__Response on the
 * runtime's. Returns 1, 0 if `input` has no more, or -errno, after which the stream is useless.
 */
int cw_nri_frame_read(struct cw_nri_deframer *deframer, struct evbuffer *input,
		      struct cw_nri_envelope *envelope, ProtobufCMessage **message,
		      struct cw_error *error);

/* Returns 0, -EMSGSIZE or -ENOMEM. */
int cw_nri_frame_write(struct evbuffer *output, const struct cw_nri_envelope *envelope,
		       const ProtobufCMessage *message);

/* Encodes a message as the payload of another. The caller frees `payload->data`. */
int cw_nri_pack(const ProtobufCMessage *message, ProtobufCBinaryData *payload);
