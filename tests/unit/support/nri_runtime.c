#include "support/nri_runtime.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/text.h"
#include "support/await.h"

#define GO_READ_BUFFER 4096
#define TTRPC_HEADER 10

static struct block {
	struct block *next;
	uint8_t bytes[];
} * blocks;

static uint8_t *allocate(size_t size)
{
	struct block *block = calloc(1, sizeof(*block) + size);

	if (!block)
		abort();
	block->next = blocks;
	blocks = block;
	return block->bytes;
}

struct pb pb_bytes(const void *data, size_t size)
{
	return (struct pb){ memcpy(allocate(size), data, size), size };
}

struct pb pb_join(const struct pb *parts, size_t count)
{
	struct pb whole = { 0 };
	uint8_t *next;

	for (size_t i = 0; i < count; i++)
		whole.size += parts[i].size;
	whole.data = next = allocate(whole.size);
	for (size_t i = 0; i < count; i++)
		next = mempcpy(next, parts[i].data, parts[i].size);
	return whole;
}

static struct pb varint(uint64_t value)
{
	uint8_t bytes[10];
	size_t size = 0;

	for (; value > 0x7f; value >>= 7)
		bytes[size++] = value | 0x80;
	bytes[size++] = value;
	return pb_bytes(bytes, size);
}

struct pb pb_number(int field, uint64_t value)
{
	return PB(varint(field << 3), varint(value));
}

struct pb pb_nested(int field, struct pb content)
{
	return PB(varint(field << 3 | 2), varint(content.size), content);
}

struct pb pb_text(int field, const char *text)
{
	return pb_nested(field, pb_bytes(text, strlen(text)));
}

void assert_pb_equal(struct pb actual, struct pb expected)
{
	assert_int_equal(actual.size, expected.size);
	assert_memory_equal(actual.data, expected.data, expected.size);
}

static struct pb big_endian(uint32_t value)
{
	return pb_bytes(&(uint32_t){ htonl(value) }, sizeof(value));
}

struct pb mux_header(uint32_t channel, uint32_t length)
{
	return PB(big_endian(channel), big_endian(length));
}

struct pb mux_frame(uint32_t channel, struct pb bytes)
{
	return PB(mux_header(channel, bytes.size), bytes);
}

struct pb ttrpc_header(uint32_t length, uint32_t stream, uint8_t type)
{
	return PB(big_endian(length), big_endian(stream), pb_bytes((uint8_t[]){ type, 0 }, 2));
}

void runtime_listen(struct runtime *runtime, const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	assert_true(cw_text_copy(address.sun_path, sizeof(address.sun_path), path));
	runtime->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
	assert_int_equal(bind(runtime->listener, (struct sockaddr *)&address, sizeof(address)), 0);
	assert_int_equal(listen(runtime->listener, 1), 0);
}

void runtime_clear(struct runtime *runtime)
{
	cw_close(&runtime->listener);
	cw_close(&runtime->plugin);
	while (blocks) {
		struct block *block = blocks;

		blocks = block->next;
		free(block);
	}
}

/* Counts what a read or write has moved. True once nothing is left. */
static bool completes(ssize_t moved, size_t *done, size_t size)
{
	assert_true(moved > 0 || (moved < 0 && errno == EAGAIN));
	*done += moved > 0 ? moved : 0;
	return *done == size;
}

void runtime_send(struct runtime *runtime, struct pb bytes)
{
	size_t done = 0;

	await_until(runtime->base,
		    completes(write(runtime->plugin, bytes.data + done, bytes.size - done), &done,
			      bytes.size));
}

static struct pb receive(struct runtime *runtime, size_t size)
{
	uint8_t *bytes = allocate(size);
	size_t done = 0;

	await_until(runtime->base,
		    completes(read(runtime->plugin, bytes + done, size - done), &done, size));
	return (struct pb){ bytes, size };
}

static uint32_t number_at(const uint8_t *bytes)
{
	return (uint32_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

static struct pb receive_frame(struct runtime *runtime, uint32_t channel)
{
	struct pb header = receive(runtime, 8);

	assert_int_equal(number_at(header.data), channel);
	return receive(runtime, number_at(header.data + 4));
}

/* As strict as the Go side about how a message is split. */
static struct pb receive_message(struct runtime *runtime, uint32_t channel, uint32_t stream,
				 uint8_t type)
{
	struct pb bytes = receive_frame(runtime, channel);

	assert_in_range(bytes.size, TTRPC_HEADER, GO_READ_BUFFER);
	if (bytes.size < TTRPC_HEADER + number_at(bytes.data))
		bytes = pb_join((struct pb[]){ bytes, receive_frame(runtime, channel) }, 2);
	assert_pb_equal((struct pb){ bytes.data, TTRPC_HEADER },
			ttrpc_header(bytes.size - TTRPC_HEADER, stream, type));
	return (struct pb){ bytes.data + TTRPC_HEADER, bytes.size - TTRPC_HEADER };
}

void runtime_accept(struct runtime *runtime)
{
	cw_close(&runtime->plugin);
	await_until(runtime->base,
		    (runtime->plugin = accept4(runtime->listener, NULL, NULL, SOCK_NONBLOCK)) >= 0);
	runtime->stream = 1;
	assert_pb_equal(receive_message(runtime, 2, 1, 1),
			PB(pb_text(1, "nri.pkg.api.v1alpha1.Runtime"), pb_text(2, "RegisterPlugin"),
			   PB_IN(3, pb_text(1, "cpuwarden"), pb_text(2, "90"))));
}

void runtime_expect_hang_up(struct runtime *runtime)
{
	char byte;

	await_until(runtime->base, read(runtime->plugin, &byte, 1) == 0);
}

struct pb runtime_request(struct runtime *runtime, const char *method, struct pb payload)
{
	struct pb request = PB(pb_text(1, "nri.pkg.api.v1alpha1.Plugin"), pb_text(2, method),
			       pb_nested(3, payload), pb_number(4, 2 * CW_SECOND));

	runtime->stream += 2;
	return PB(ttrpc_header(request.size, runtime->stream, 1), request);
}

struct pb runtime_response(struct runtime *runtime)
{
	return receive_message(runtime, 1, runtime->stream, 2);
}

struct pb runtime_call(struct runtime *runtime, const char *method, struct pb payload)
{
	runtime_send(runtime, mux_frame(1, runtime_request(runtime, method, payload)));
	return runtime_response(runtime);
}
