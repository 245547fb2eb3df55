#include "support/apiserver.h"

#define PATCH "PATCH /api/v1/nodes/n1"
#define OURS "{'key':'cpuwarden/not-ready','effect':'NoSchedule'}"
#define OTHER "{'key':'other','effect':'NoExecute','timeAdded':'then'}"
#define NODE(version, taints)                                                                      \
	"{'metadata':{'resourceVersion':'" version "'},'spec':{'taints':[" taints "]}}"

static void test_only_ours_is_removed_and_only_from_the_version_that_was_read(void **state)
{
	struct apiserver *server = *state;
	struct exchange *watch, *patch;

	apiserver_connect(server, (struct cw_api_config){ 0 });
	cw_api_want_taint(server->client, CW_TAINT_ABSENT);
	watch = apiserver_list(server, "nodes", NODE("10", OURS));
	patch = apiserver_take(server, PATCH);
	assert_json_is(patch->body, NODE("10", ""));

	exchange_stream(watch, "{'type':'MODIFIED','object':" NODE("11", OURS "," OTHER) "}\n");
	exchange_reply(patch, 409, "{}");
	patch = apiserver_take(server, PATCH);
	assert_json_is(patch->body, NODE("11", OTHER));
	exchange_reply(patch, HTTP_OK, NODE("12", OTHER));
	assert_int_equal(cw_api_await_taint(server->client, CW_TAINT_ABSENT, 20 * CW_SECOND), 0);
}

static void test_it_is_put_back_beside_the_others_or_given_up_on(void **state)
{
	struct apiserver *server = *state;

	apiserver_connect(server, (struct cw_api_config){ 0 });
	(void)apiserver_list(server, "nodes", NODE("10", OTHER));
	assert_int_equal(cw_api_await_taint(server->client, CW_TAINT_PRESENT, 50 * CW_MILLISECOND),
			 -ETIMEDOUT);
	assert_json_is(apiserver_take(server, PATCH)->body, NODE("10", OTHER "," OURS));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		apiserver_test(test_only_ours_is_removed_and_only_from_the_version_that_was_read),
		apiserver_test(test_it_is_put_back_beside_the_others_or_given_up_on),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
