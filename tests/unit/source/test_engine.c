/* A scripted engine on a socket of our own answers each request in turn. */
#include "support/await.h"

#include <event2/listener.h>
#include <sys/un.h>

#include "source/pin/engine.h"

#define OK "HTTP/1.0 200 OK\r\n\r\n[]"
#define PONG "HTTP/1.0 200 OK\r\nServer: Docker\r\nAPI-Version: 1.52\r\nOstype: linux\r\n\r\nOK"
#define BAD "HTTP/1.0 400 Bad Request\r\n\r\n{\"message\": \"no version\"}"
#define NO_PAGE "HTTP/1.0 404 Not Found\r\n\r\n{\"message\": \"page not found\"}"
#define NO_CONTAINER "HTTP/1.0 404 Not Found\r\n\r\n{\"message\": \"No such container\"}"

struct exchange {
	const char *path;
	const char *response;
};

struct server {
	struct event_base *base;
	const struct exchange *next;
	int answers;
	int failure;
};

static void respond(evutil_socket_t fd, CW_UNUSED short what, void *context)
{
	struct server *server = context;
	char request[256] = "", path[64];

	assert_true(read(fd, request, sizeof(request) - 1) > 0);
	assert_int_equal(sscanf(request, "GET %63s", path), 1);
	assert_string_equal(path, server->next->path ?: "no further request");
	assert_true(write(fd, server->next->response, strlen(server->next->response)) > 0);
	server->next++;
	cw_close(&fd);
}

static void accepted(CW_UNUSED struct evconnlistener *listener, evutil_socket_t fd,
		     CW_UNUSED struct sockaddr *address, CW_UNUSED int length, void *context)
{
	struct server *server = context;

	assert_int_equal(event_base_once(server->base, fd, EV_READ, respond, server, NULL), 0);
}

static void answered(void *context, const struct cw_engine_answer *answer)
{
	struct server *server = context;

	server->answers++;
	server->failure = answer->failure;
}

/* Asks for /c so many times. Returns how the last question ended. */
static int ask(int times, const struct exchange *script)
{
	struct server server = { .base = event_base_new(), .next = script };
	struct sockaddr_un address = { AF_UNIX, "engine.sock" };
	struct evconnlistener *listener =
		evconnlistener_new_bind(server.base, accepted, &server, LEV_OPT_CLOSE_ON_FREE, -1,
					(struct sockaddr *)&address, sizeof(address));
	CW_AUTO_FREE char *path = realpath(address.sun_path, NULL);
	struct cw_engine *engine = cw_engine_new(server.base, path, answered, &server);

	for (int i = 1; i <= times; i++) {
		cw_engine_get(engine, "/c");
		await_until(server.base, server.answers == i);
	}
	assert_null(server.next->path);
	cw_engine_free(&engine);
	evconnlistener_free(listener);
	event_base_free(server.base);
	assert_int_equal(unlink(path), 0);
	return server.failure;
}

#define SCRIPT(...) ((const struct exchange[]){ __VA_ARGS__, { 0 } })

static void test_no_version_is_named_while_the_engine_needs_none(CW_UNUSED void **state)
{
	assert_int_equal(ask(1, SCRIPT({ "/c", OK })), 0);
	assert_int_equal(ask(1, SCRIPT({ "/c", NO_CONTAINER })), -ENODATA);
}

static void test_an_engine_that_needs_a_version_is_asked_for_it_once(CW_UNUSED void **state)
{
	assert_int_equal(ask(2, SCRIPT({ "/c", BAD }, { "/_ping", PONG }, { "/v1.52/c", OK },
				       { "/v1.52/c", OK })),
			 0);
	assert_int_equal(ask(1, SCRIPT({ "/c", NO_PAGE }, { "/_ping", PONG }, { "/v1.52/c", OK })),
			 0);
}

static void test_a_second_refusal_is_the_answer(CW_UNUSED void **state)
{
	assert_int_equal(ask(1, SCRIPT({ "/c", BAD }, { "/_ping", PONG }, { "/v1.52/c", BAD })),
			 -EPROTO);
	assert_int_equal(ask(1, SCRIPT({ "/c", BAD }, { "/_ping", BAD }, { "/c", BAD })), -EPROTO);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_no_version_is_named_while_the_engine_needs_none),
		scratch_test(test_an_engine_that_needs_a_version_is_asked_for_it_once),
		scratch_test(test_a_second_refusal_is_the_answer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
