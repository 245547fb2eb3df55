#include "support/apiserver.h"

#include <pthread.h>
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

struct kubelet {
	struct event_base *base;
	_Atomic int calls;
	_Atomic bool must_stop;
};

static void serve(void *context, struct cw_grpc_caller caller,
		  const struct cw_grpc_message *request)
{
	CW_AUTO(cw_protobuf_free)
	Kubelet__PodList *list =
		kubelet__pod_list__unpack(NULL, sizeof(LISTING) - 1, (const uint8_t *)LISTING);
	struct kubelet *kubelet = context;

	kubelet->calls += strcmp(request->method, "/v1.PodResourcesLister/List") == 0;
	cw_grpc_reply(caller, &list->base);
}

static void *run_kubelet(void *context)
{
	struct kubelet *kubelet = context;

	await_until(kubelet->base, kubelet->must_stop);
	return NULL;
}

static void test_kubelet_is_asked_once_for_each_new_pod(CW_UNUSED void **state)
{
	CW_AUTO(cw_pod_devices_clear) struct cw_pod_devices devices = { .kubelet_directory = "." };
	struct cw_identity pod = { .pod_uid = "1", .namespace = "n", .pod = "p" };
	struct kubelet kubelet = { .base = event_base_new() };
	struct cw_grpc_server *server = cw_grpc_server_new(
		kubelet.base, &(struct cw_grpc_server_config){ "pod-resources", "kubelet.sock",
							       serve, &kubelet });
	pthread_t thread;

	assert_null(cw_pod_devices_of(&devices, &pod, false));
	assert_int_equal(mkdir("pod-resources", 0700), 0);
	assert_int_equal(cw_grpc_server_keep_listening(server, &(struct cw_error){ "" }), 0);
	assert_int_equal(pthread_create(&thread, NULL, run_kubelet, &kubelet), 0);

	for (int i = 0; i < 2; i++)
		assert_json_is(cw_pod_devices_of(&devices, &pod, false), "{'a':[2,3]}");
	pod.pod_uid[0] = '2';
	assert_non_null(cw_pod_devices_of(&devices, &pod, true));
	assert_int_equal(kubelet.calls, 1);
	pod.pod_uid[0] = '3';
	assert_non_null(cw_pod_devices_of(&devices, &pod, false));
	assert_int_equal(kubelet.calls, 2);

	kubelet.must_stop = true;
	assert_int_equal(pthread_join(thread, NULL), 0);
	cw_grpc_server_free(&server);
	event_base_free(kubelet.base);
}

static void test_a_kubelet_that_hangs_is_given_up_on_and_left_alone(CW_UNUSED void **state)
{
	CW_AUTO(cw_pod_devices_clear) struct cw_pod_devices devices = { .kubelet_directory = "." };
	const struct cw_identity pod = { .pod_uid = "1" };
	CW_AUTO_CLOSE int listener = -1, first = -1;

	assert_int_equal(mkdir("pod-resources", 0700), 0);
	listener = cw_socket_listen("pod-resources", "kubelet.sock");
	for (int i = 0; i < 2; i++)
		assert_null(cw_pod_devices_of(&devices, &pod, false));
	first = accept(listener, NULL, NULL);
	assert_true(first >= 0 && accept(listener, NULL, NULL) < 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_kubelet_is_asked_once_for_each_new_pod),
		scratch_test(test_a_kubelet_that_hangs_is_given_up_on_and_left_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
