/*
 * Stands in for a container runtime's side of NRI. It encodes by hand, from upstream's field
 * numbers, so that it shares no mistake with the client's schema or framing.
 */
#pragma once

#include "base/events.h"
#include "support/scratch.h"

/* Bytes that last until runtime_clear(). */
struct pb {
	const uint8_t *data;
	size_t size;
};

struct pb pb_bytes(const void *data, size_t size);
struct pb pb_join(const struct pb *parts, size_t count);
struct pb pb_number(int field, uint64_t value);
struct pb pb_nested(int field, struct pb content);
struct pb pb_text(int field, const char *text);

#define PB_EMPTY ((struct pb){ (const uint8_t *)"", 0 })
#define PB(...)                                                                                    \
	pb_join((struct pb[]){ __VA_ARGS__ },                                                      \
		sizeof((struct pb[]){ __VA_ARGS__ }) / sizeof(struct pb))
#define PB_IN(field, ...) pb_nested(field, PB(__VA_ARGS__))

void assert_pb_equal(struct pb actual, struct pb expected);

struct pb mux_header(uint32_t channel, uint32_t length);
struct pb mux_frame(uint32_t channel, struct pb bytes);
struct pb ttrpc_header(uint32_t length, uint32_t stream, uint8_t type);

struct runtime {
	struct event_base *base;
	int listener;
	int plugin;
	uint32_t stream; /* of the last call */
};

void runtime_listen(struct runtime *runtime, const char *path);
void runtime_clear(struct runtime *runtime);

/* Each of these runs the event loop while it waits. */
void runtime_accept(struct runtime *runtime);
void runtime_send(struct runtime *runtime, struct pb bytes);
void runtime_expect_hang_up(struct runtime *runtime);

/* The ttrpc message for the next call. */
struct pb runtime_request(struct runtime *runtime, const char *method, struct pb payload);

/* The ttrpc Response to the last call. */
struct pb runtime_response(struct runtime *runtime);
struct pb runtime_call(struct runtime *runtime, const char *method, struct pb payload);
