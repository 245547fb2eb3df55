#include "support/apiserver.h"

#include "base/json.h"

#define CREATE "POST /api/v1/namespaces/prod/events"
#define RAISE "PATCH /api/v1/namespaces/prod/events/db."
#define CREATED 201
#define MIRROR                                                                                     \
	"{'metadata':{'uid':'real','name':'db','namespace':'prod',"                                \
	"'annotations':{'kubernetes.io/config.mirror':'static'}}}"

static struct apiserver *connect_client(void **state)
{
	apiserver_connect(*state, (struct cw_api_config){ 0 });
	(void)apiserver_list(*state, "pods", MIRROR);
	return *state;
}

static void post(struct apiserver *server, const char *reason, const char *message)
{
	cw_api_post_event(server->client,
			  &(struct cw_api_event){ "static", .reason = reason, .message = message });
}

static void await_dropped(struct apiserver *server, uint64_t dropped)
{
	await_until(server->base, cw_api_events_dropped(server->client) == dropped);
}

static void assert_count(const struct exchange *event, const char *count)
{
	assert_json_is(json_object_get(event->body, "count"), count);
}

static void test_an_event_waits_for_its_pod_and_has_kubelets_uid(void **state)
{
	struct apiserver *server = *state;
	struct exchange *event;

	apiserver_connect(server, (struct cw_api_config){ 0 });
	post(server, "Drift", "by \xff");
	(void)apiserver_list(server, "pods", MIRROR);
	event = apiserver_take(server, CREATE);
	assert_json_is(
		json_object_get(event->body, "involvedObject"),
		"{'apiVersion':'v1','kind':'Pod','namespace':'prod','name':'db','uid':'static'}");
	assert_string_equal(cw_json_text(event->body, "reason"), "Drift");
	assert_string_equal(cw_json_text(event->body, "type"), "Warning");
	assert_string_equal(cw_json_text(event->body, "message"), "by \\xff");
}

static void test_each_container_and_the_node_have_events_of_their_own(void **state)
{
	struct apiserver *server = connect_client(state);
	struct exchange *event;

	cw_api_post_event(server->client,
			  &(struct cw_api_event){ "static", "a", "Got", "2", true });
	cw_api_post_event(server->client,
			  &(struct cw_api_event){ "static", "b", "Got", "3", true });
	cw_api_post_event(server->client, &(struct cw_api_event){ .reason = "Bad", .message = "" });
	for (const char *cpu = "23"; *cpu; cpu++) {
		event = apiserver_take(server, CREATE);
		assert_int_equal(*cw_json_text(event->body, "message"), *cpu);
		assert_string_equal(cw_json_text(event->body, "type"), "Normal");
		exchange_reply(event, CREATED, "{}");
	}
	event = apiserver_take(server, "POST /api/v1/namespaces/default/events");
	assert_json_is(json_object_get(event->body, "involvedObject"),
		       "{'apiVersion':'v1','kind':'Node','name':'n1','uid':'n1'}");
}

static void test_repeats_raise_the_count(void **state)
{
	struct apiserver *server = connect_client(state);
	struct exchange *event;

	post(server, "Drift", "first");
	event = apiserver_take(server, CREATE);
	for (int i = 0; i < 1000; i++)
		post(server, "Drift", "latest");
	exchange_reply(event, CREATED, "{}");

	event = apiserver_take(server, RAISE);
	assert_string_equal(event->content_type, "application/merge-patch+json");
	assert_count(event, "1001");
	assert_string_equal(cw_json_text(event->body, "message"), "latest");
	exchange_reply(event, HTTP_OK, "{}");
	post(server, "Drift", "one more");
	assert_count(apiserver_take(server, RAISE), "1002");
}

static void test_a_noisy_reason_is_held_back_and_others_pass(void **state)
{
	struct apiserver *server = connect_client(state);
	int noisy_requests = 0;

	/* Requests go one at a time and in turn, so each round's last one is for its new reason. */
	for (int round = 0; round < 10; round++) {
		char reason[32];
		bool noisy;

		(void)snprintf(reason, sizeof(reason), "Reason%d", round);
		post(server, "Drift", "noisy");
		post(server, reason, "quiet");
		do {
			struct exchange *event = apiserver_take(server, "P");

			noisy = strcmp(cw_json_text(event->body, "message"), "noisy") == 0;
			noisy_requests += noisy;
			exchange_reply(event, HTTP_OK, "{}");
		} while (noisy);
	}
	assert_in_range(noisy_requests, 3, 4);
}

static void test_a_flood_is_bounded_and_paced(void **state)
{
	struct apiserver *server = connect_client(state);
	uint64_t start = cw_now();
	char reason[32];

	for (int i = 0; i < 300; i++) {
		(void)snprintf(reason, sizeof(reason), "Reason%d", i);
		post(server, reason, "");
	}
	for (int i = 0; i < 30; i++)
		exchange_reply(apiserver_take(server, CREATE), CREATED, "{}");
	assert_true(cw_now() - start >= 4 * CW_SECOND);
	await_dropped(server, 300 - 256);
}

static void test_an_expired_event_is_created_again(void **state)
{
	struct apiserver *server = connect_client(state);

	post(server, "Drift", "");
	exchange_reply(apiserver_take(server, CREATE), CREATED, "{}");
	post(server, "Drift", "");
	exchange_reply(apiserver_take(server, RAISE), HTTP_NOTFOUND, "{}");
	assert_count(apiserver_take(server, CREATE), "2");
}

static void test_only_passing_failures_are_retried(void **state)
{
	struct apiserver *server = connect_client(state);

	post(server, "Retried", "");
	exchange_reply(apiserver_take(server, CREATE), HTTP_SERVUNAVAIL, "");
	exchange_reply(apiserver_take(server, CREATE), 409, "{}");
	exchange_reply(apiserver_take(server, RAISE), HTTP_OK, "{}");
	post(server, "Forbidden", "");
	exchange_reply(apiserver_take(server, CREATE), 403, "{'message':'forbidden'}");
	await_dropped(server, 1);
}

static void test_an_event_for_a_pod_that_never_comes_is_dropped(void **state)
{
	apiserver_connect(*state, (struct cw_api_config){ .patience_ns = 100 * CW_MILLISECOND });
	post(*state, "Drift", "");
	await_dropped(*state, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		apiserver_test(test_an_event_waits_for_its_pod_and_has_kubelets_uid),
		apiserver_test(test_each_container_and_the_node_have_events_of_their_own),
		apiserver_test(test_repeats_raise_the_count),
		apiserver_test(test_a_noisy_reason_is_held_back_and_others_pass),
		apiserver_test(test_a_flood_is_bounded_and_paced),
		apiserver_test(test_an_expired_event_is_created_again),
		apiserver_test(test_only_passing_failures_are_retried),
		apiserver_test(test_an_event_for_a_pod_that_never_comes_is_dropped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
