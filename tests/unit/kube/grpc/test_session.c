#include "support/scratch.h"

#include "base/events.h"
#include "kube/grpc/session.h"
#include "kubelet.pb-c.h"

#define PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
#define SETTINGS "\0\0\0\4\0\0\0\0\0"
/* On stream 1: POST, http, the path "/", and an authority with a slash, as kubelet's can have. */
#define HEADERS "\0\0\7\1\4\0\0\0\1\x83\x86\x84\x01\2/s"
#define LAST_DATA(length) "\0\0" length "\0\1\0\0\0\1"
#define RESET "\0\0\4\3\0\0\0\0\1\0\0\0\10"
#define BYTES(text) text, sizeof(text) - 1

struct end {
	struct cw_grpc_session *session;
	struct evbuffer *output;
	int count; /* of the messages that it was given; the rest is of the last */
	int32_t stream;
	size_t size;
	struct cw_error heard;
};

static void receive(void *context, const struct cw_grpc_message *message)
{
	struct end *end = context;

	end->count++;
	end->stream = message->stream;
	end->size = message->size;
	cw_error_format(&end->heard, "%s %d %s", message->method, message->status, message->cause);
}

static void open_end(struct end *end, enum cw_grpc_role role)
{
	end->output = evbuffer_new();
	end->session = cw_grpc_session_new(
		&(struct cw_grpc_session_config){ role, end->output, receive, end });
	assert_non_null(end->session);
}

static void close_end(struct end *end)
{
	cw_grpc_session_free(&end->session);
	cw_evbuffer_free(&end->output);
}

static void pump(struct end *a, struct end *b)
{
	struct cw_error error;

	while (evbuffer_get_length(a->output) || evbuffer_get_length(b->output))
		if (cw_grpc_session_read(b->session, a->output, &error) < 0 ||
		    cw_grpc_session_read(a->session, b->output, &error) < 0)
			fail_msg("%s", error.message);
}

/* A message of exactly that size, which is over 16 KiB. */
static void send_sized(struct end *end, bool is_reply, size_t size)
{
	Kubelet__PluginInfo info = KUBELET__PLUGIN_INFO__INIT;
	size_t length = size - (size > 1 << 21 ? 5 : 4);
	CW_AUTO_FREE char *text = calloc(1, length + 1);

	info.name = memset(text, 'x', length);
	if (is_reply)
		cw_grpc_session_reply(end->session, end->stream, &info.base);
	else
		assert_int_equal(cw_grpc_session_call(end->session, "/a.B/C", &info.base), 0);
}

static void test_messages_pass_up_to_their_limits(CW_UNUSED void **state)
{
	CW_AUTO(close_end) struct end server = { 0 };
	CW_AUTO(close_end) struct end client = { 0 };

	open_end(&server, CW_GRPC_SERVER);
	open_end(&client, CW_GRPC_CLIENT);
	for (size_t excess = 0; excess < 2; excess++) {
		send_sized(&client, false, CW_GRPC_MAX_REQUEST);
		pump(&client, &server);
		assert_string_equal(server.heard.message, "/a.B/C 0 ");
		assert_int_equal(server.size, CW_GRPC_MAX_REQUEST);
		send_sized(&server, true, CW_GRPC_MAX_RESPONSE + excess);
		pump(&client, &server);
		assert_string_equal(client.heard.message,
				    excess ? " 8 the message is too long" : " 0 ");
		assert_int_equal(client.size, excess ? 0 : CW_GRPC_MAX_RESPONSE);
	}
	send_sized(&client, false, CW_GRPC_MAX_REQUEST + 1);
	pump(&client, &server);
	assert_string_equal(client.heard.message, " 8 the message is too long");
	assert_int_equal(server.count, 2);
	assert_int_equal(client.count, 3);
}

static void test_calls_overlap_up_to_their_limit_and_end_in_any_order(CW_UNUSED void **state)
{
	CW_AUTO(close_end) struct end server = { 0 };
	CW_AUTO(close_end) struct end client = { 0 };
	const Kubelet__Empty nothing = KUBELET__EMPTY__INIT;

	open_end(&server, CW_GRPC_SERVER);
	open_end(&client, CW_GRPC_CLIENT);
	pump(&client, &server);
	for (int i = 0; i <= CW_GRPC_MAX_CALLS; i++)
		assert_int_equal(cw_grpc_session_call(client.session, "/a", &nothing.base), 0);
	pump(&client, &server);
	assert_int_equal(server.count, CW_GRPC_MAX_CALLS);

	cw_grpc_session_refuse(server.session, 3, CW_GRPC_UNIMPLEMENTED, "100%\n\u00e9");
	pump(&client, &server);
	assert_int_equal(client.stream, 3);
	assert_string_equal(client.heard.message, " 12 100%\n\u00e9");
	assert_int_equal(server.count, CW_GRPC_MAX_CALLS + 1);
}

static void test_a_server_is_given_only_sound_requests(CW_UNUSED void **state)
{
	static const struct {
		const char *bytes;
		size_t size;
		int count, result;
	} rows[] = {
		{ BYTES(PREFACE SETTINGS HEADERS LAST_DATA("\6") "\0\0\0\0\1x"), 1, 0 },
		{ BYTES(PREFACE SETTINGS HEADERS LAST_DATA("\6") "\1\0\0\0\1x"), 0, 0 },
		{ BYTES(PREFACE SETTINGS HEADERS LAST_DATA("\6") "\0\0\0\0\2x"), 0, 0 },
		{ BYTES(PREFACE SETTINGS HEADERS LAST_DATA("\6") "\0\0\0\0\0x"), 0, 0 },
		{ BYTES(PREFACE SETTINGS HEADERS LAST_DATA("\1") "\0"), 0, 0 },
		{ BYTES(PREFACE SETTINGS HEADERS LAST_DATA("\5") "\0\0\0\0\0" RESET), 0, 0 },
		{ BYTES("GET / HTTP/1.1\r\n\r\n"), 0, -EPROTO },
		{ BYTES(PREFACE HEADERS), 0, -ECONNRESET },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		CW_AUTO(cw_evbuffer_free) struct evbuffer *input = evbuffer_new();
		CW_AUTO(close_end) struct end server = { 0 };

		open_end(&server, CW_GRPC_SERVER);
		assert_int_equal(evbuffer_add(input, rows[i].bytes, rows[i].size), 0);
		assert_int_equal(
			cw_grpc_session_read(server.session, input, &(struct cw_error){ "" }),
			rows[i].result);
		assert_int_equal(server.count, rows[i].count);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_messages_pass_up_to_their_limits),
		cmocka_unit_test(test_calls_overlap_up_to_their_limit_and_end_in_any_order),
		cmocka_unit_test(test_a_server_is_given_only_sound_requests),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
