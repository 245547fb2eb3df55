#include "support/apiserver.h"

#include "base/clock.h"
#include "base/json.h"
#include "kube/api/cpunode.h"

#define CPUNODES "/apis/fleet.cpuwarden/v1/cpunodes"
#define OBJECT(version, status)                                                                    \
	"{'metadata':{'resourceVersion':'" #version "','labels':{'a':'b'}},'status':" status "}"

static struct cw_api_cpunode *cpunode;
static json_t *inherited;

static int tear_down(void **state)
{
	cw_api_cpunode_free(&cpunode);
	json_decref(CW_TAKE_PTR(inherited));
	return apiserver_tear_down(state);
}

#define cpunode_test(test) cmocka_unit_test_setup_teardown(test, apiserver_set_up, tear_down)

static void inherit(CW_UNUSED void *context, const json_t *status)
{
	inherited = json_deep_copy(status);
}

static void start(struct apiserver *server)
{
	apiserver_connect(server, (struct cw_api_config){ 0 });
	cpunode = cw_api_cpunode_new(
		&(struct cw_api_cpunode_config){ server->client, .found = inherit });
	(void)apiserver_list(server, "pods", "");
	(void)apiserver_list(server, "nodes", "{'metadata':{'uid':'u'}}");
}

static void publish(const char *json)
{
	json_auto_t *status = json_from(json);

	cw_api_cpunode_publish(cpunode, status);
}

/* It must be the next request of any kind. */
static struct exchange *expect(struct apiserver *server, const char *line, const char *status)
{
	struct exchange *write = apiserver_take(server, "");

	assert_string_equal(write->line, line);
	assert_json_is(cw_json_at(write->body, "status"), status);
	return write;
}

static bool never(CW_UNUSED const void *context)
{
	return false;
}

static void assert_silent(struct apiserver *server)
{
	size_t before = server->exchange_count;

	(void)cw_api_await(server->client, never, NULL, 500 * CW_MILLISECOND);
	assert_int_equal(server->exchange_count, before);
}

static void test_it_is_written_once_and_again_if_someone_changes_it(void **state)
{
	struct apiserver *server = *state;
	struct exchange *watch, *write;

	start(server);
	watch = apiserver_list(server, CPUNODES, OBJECT(7, "{'old':1}"));
	assert_json_is(inherited, "{'old':1}");
	publish("{'a':1,'unknown':1}");
	write = expect(server, "PUT " CPUNODES "/n1", "{'a':1,'unknown':1}");
	assert_json_is(
		cw_json_at(write->body, "metadata"),
		"{'name':'n1','resourceVersion':'7','labels':{'a':'b'},'ownerReferences':"
		"[{'apiVersion':'v1','kind':'Node','name':'n1','uid':'u','controller':true}]}");
	/* An older definition of the type drops a field, and another write would not help. */
	exchange_reply(write, HTTP_OK, OBJECT(8, "{'a':1}"));
	assert_silent(server);

	exchange_stream(watch, "{'type':'MODIFIED','object':" OBJECT(9, "{'a':2}") "}\n");
	exchange_reply(expect(server, "PUT " CPUNODES "/n1", "{'a':1,'unknown':1}"), HTTP_OK,
		       OBJECT(10, "{'a':1}"));
	assert_silent(server);
	exchange_stream(watch, "{'type':'DELETED','object':" OBJECT(11, "{'a':1}") "}\n");
	(void)expect(server, "POST " CPUNODES, "{'a':1,'unknown':1}");
}

static void test_a_busy_node_runs_out_of_writes(void **state)
{
	struct apiserver *server = *state;

	start(server);
	(void)apiserver_list(server, CPUNODES, OBJECT(1, "{}"));
	for (int i = 0; i < 5; i++) {
		publish("{'a':1}");
		exchange_reply(expect(server, "PUT " CPUNODES "/n1", "{'a':1}"), HTTP_OK,
			       OBJECT(2, "{'a':1}"));
	}
	publish("{'a':2}");
	assert_silent(server);
}

static void test_a_server_without_the_type_does_not_delay_the_end(void **state)
{
	json_auto_t *status = json_object();
	struct apiserver *server = *state;
	uint64_t began;

	start(server);
	exchange_reply(apiserver_take(server, "GET " CPUNODES), HTTP_NOTFOUND, "{}");
	began = cw_now();
	cw_api_cpunode_publish_last(cpunode, status, 20 * CW_SECOND);
	assert_true(cw_now() - began < 20 * CW_SECOND);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cpunode_test(test_it_is_written_once_and_again_if_someone_changes_it),
		cpunode_test(test_a_busy_node_runs_out_of_writes),
		cpunode_test(test_a_server_without_the_type_does_not_delay_the_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
