#include "support/apiserver.h"

#include <signal.h>
#include <sys/stat.h>

#include "base/socket.h"
#include "kube/grpc/server.h"
#include "kubelet.pb-c.h"
#include "source/pod_devices.h"

/* Pod n/p. Container a has two devices on node 1, one on none, and memory on nodes 0 and 1. */
#define ON_1 "\x1a\4\x0a\2\x08\1"
#define LISTING                                                                                    \
	"\x0a\x27\x0a\1p\x12\1n\x1a\x1f\x0a\1a\x12\6" ON_1 "\x12\6" ON_1 "\x12\0"                  \
	"\x22\x08\x1a\6\x0a\0\x0a\2\x08\1"

static struct event_base *base;
static struct cw_grpc_server *kubelet;
static struct cw_pod_devices *devices;

static struct cw_grpc_caller last_caller;
static int calls, news;
static bool would_wait_again; /* the first pod, at the last answer */

static const struct cw_identity first = { .pod_uid = "1", .namespace = "n", .pod = "p" };
static const struct cw_identity namesake = { .pod_uid = "2", .namespace = "n", .pod = "p" };

/* This kubelet answers only when the test says so. */
static void serve(CW_UNUSED void *context, struct cw_grpc_caller caller,
		  const struct cw_grpc_message *request)
{
	assert_string_equal(request->method, "/v1.PodResourcesLister/List");
	last_caller = caller;
	calls++;
}

static void answer_call(int number)
{
	CW_AUTO(cw_protobuf_free)
	Kubelet__PodList *list =
		kubelet__pod_list__unpack(NULL, sizeof(LISTING) - 1, (const uint8_t *)LISTING);
	int before;

	await_until(base, calls == number);
	before = news;
	cw_grpc_reply(last_caller, &list->base);
	await_until(base, news > before);
}

static void on_answer(CW_UNUSED void *context)
{
	news++;
	would_wait_again = cw_pod_devices_ask(devices, &first);
}

static int set_up(void **state)
{
	assert_int_equal(scratch_enter(state), 0);
	calls = news = 0;
	base = event_base_new();
	devices = cw_pod_devices_new(base,
				     &(struct cw_pod_devices_config){ ".", .answered = on_answer });
	kubelet = cw_grpc_server_new(
		base,
		&(struct cw_grpc_server_config){ "pod-resources", "kubelet.sock", .serve = serve });
	assert_int_equal(mkdir("pod-resources", 0700), 0);
	return cw_grpc_server_keep_listening(kubelet, &(struct cw_error){ "" });
}

static int tear_down(void **state)
{
	cw_pod_devices_free(&devices);
	cw_grpc_server_free(&kubelet);
	event_base_free(base);
	return scratch_leave(state);
}

static void test_kubelet_is_asked_once_for_each_new_pod(CW_UNUSED void **state)
{
	assert_true(cw_pod_devices_ask(devices, &first));
	assert_true(cw_pod_devices_ask(devices, &first));
	answer_call(1);
	assert_false(would_wait_again);
	assert_json_is(cw_pod_devices_of(devices, "1"), "{'a':[2,3]}");

	cw_pod_devices_forget(devices, "1");
	assert_null(cw_pod_devices_of(devices, "1"));
	assert_true(cw_pod_devices_ask(devices, &first));
	answer_call(2);
}

static void test_a_pod_is_not_told_what_was_asked_before_it_came(CW_UNUSED void **state)
{
	assert_true(cw_pod_devices_ask(devices, &first));
	assert_true(cw_pod_devices_ask(devices, &namesake));
	answer_call(1);
	assert_null(cw_pod_devices_of(devices, "2"));
	assert_true(cw_pod_devices_ask(devices, &namesake));
	answer_call(2);
	assert_json_is(cw_pod_devices_of(devices, "2"), "{'a':[2,3]}");
}

static void test_one_listing_does_for_the_pods_that_ran_before(CW_UNUSED void **state)
{
	cw_pod_devices_adopt(devices, &namesake);
	assert_null(cw_pod_devices_of(devices, "2"));
	assert_true(cw_pod_devices_survey(devices));
	answer_call(1);
	cw_pod_devices_adopt(devices, &namesake);
	assert_json_is(cw_pod_devices_of(devices, "2"), "{'a':[2,3]}");
}

static void test_nobody_waits_for_a_kubelet_that_hangs_until_it_answers(CW_UNUSED void **state)
{
	assert_true(cw_pod_devices_ask(devices, &first));
	assert_true(cw_pod_devices_ask(devices, &namesake));
	await_until(base, news == 1);
	assert_false(would_wait_again);
	assert_false(cw_pod_devices_ask(devices, &namesake));

	answer_call(1);
	assert_true(would_wait_again);
	answer_call(2);
	assert_non_null(cw_pod_devices_of(devices, "1"));
}

static void test_a_call_that_is_never_accepted_is_dropped_for_a_new_one(CW_UNUSED void **state)
{
	CW_AUTO_CLOSE int deaf = cw_socket_listen("pod-resources", "kubelet.sock");

	assert_true(deaf >= 0 && cw_pod_devices_ask(devices, &first));
	await_until(base, news == 1);
	assert_false(would_wait_again);

	assert_int_equal(unlink(CW_POD_RESOURCES_SOCKET), 0);
	assert_int_equal(cw_grpc_server_keep_listening(kubelet, &(struct cw_error){ "" }), 0);
	await_until(base, cw_pod_devices_ask(devices, &first));
	answer_call(1);
	assert_non_null(cw_pod_devices_of(devices, "1"));
}

static void test_a_failure_costs_only_those_who_were_waiting(CW_UNUSED void **state)
{
	assert_true(cw_pod_devices_ask(devices, &first));
	await_until(base, calls == 1);
	cw_grpc_refuse(last_caller, CW_GRPC_INTERNAL, "not yet");
	await_until(base, news == 1);
	assert_false(would_wait_again);

	assert_true(cw_pod_devices_ask(devices, &first));
	await_until(base, calls == 2);
	cw_grpc_server_free(&kubelet);
	await_until(base, news == 2);
	assert_false(would_wait_again);
	assert_false(cw_pod_devices_ask(devices, &first));
	assert_false(cw_pod_devices_survey(devices));
}

#define devices_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		devices_test(test_kubelet_is_asked_once_for_each_new_pod),
		devices_test(test_a_pod_is_not_told_what_was_asked_before_it_came),
		devices_test(test_one_listing_does_for_the_pods_that_ran_before),
		devices_test(test_nobody_waits_for_a_kubelet_that_hangs_until_it_answers),
		devices_test(test_a_call_that_is_never_accepted_is_dropped_for_a_new_one),
		devices_test(test_a_failure_costs_only_those_who_were_waiting),
	};

	(void)signal(SIGPIPE, SIG_IGN);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
