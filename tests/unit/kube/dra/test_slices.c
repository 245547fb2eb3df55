#include "support/apiserver.h"

#include "base/json.h"
#include "kube/dra/slices.h"

#define SLICES "/apis/resource.k8s.io/v1/resourceslices"
#define A "{'name':'a','size':1}"
#define B "{'name':'b','size':1}"
#define SPEC(generation, count, device)                                                            \
	"{'driver':'cpuwarden','nodeName':'n1','devices':[" device "],"                            \
	"'pool':{'name':'n1','generation':" #generation ",'resourceSliceCount':" #count "}}"
#define SLICE(name, spec)                                                                          \
	"{'metadata':{'name':'n1-cpuwarden-" name "','resourceVersion':'7'},'spec':" spec "}"

static struct cw_dra_slices *slices;

static int tear_down(void **state)
{
	cw_dra_slices_free(&slices);
	return apiserver_tear_down(state);
}

#define slices_test(test) cmocka_unit_test_setup_teardown(test, apiserver_set_up, tear_down)

static void publish(const char *json)
{
	json_auto_t *devices = json_from(json);

	cw_dra_slices_publish(slices, devices);
}

/* Returns the watch of the slices. */
static struct exchange *start(struct apiserver *server, const char *found)
{
	struct exchange *watch;

	apiserver_connect(server, (struct cw_api_config){ 0 });
	slices = cw_dra_slices_new(server->client);
	(void)apiserver_list(server, "pods", "");
	(void)apiserver_list(server, "nodes", "{'metadata':{'uid':'u'}}");
	watch = apiserver_list(server, SLICES, found);
	assert_mentions(watch->line, "=spec.nodeName%3Dn1%2Cspec.driver%3Dcpuwarden&");
	return watch;
}

/* It must be the next write of any kind, and the server stores `stored` for it. */
static void expect(struct apiserver *server, const char *line, const char *spec, const char *stored)
{
	struct exchange *write = apiserver_take(server, "");

	assert_string_equal(write->line, line);
	if (spec) {
		assert_json_is(cw_json_at(write->body, "spec"), spec);
		assert_json_is(cw_json_at(write->body, "metadata", "ownerReferences"),
			       "[{'apiVersion':'v1','kind':'Node','name':'n1','uid':'u','"
			       "controller':true}]");
	}
	exchange_reply(write, HTTP_OK, stored);
}

static void test_a_change_raises_the_generation_of_every_slice(void **state)
{
	struct apiserver *server = *state;
	struct exchange *watch = start(server, SLICE("a", SPEC(5, 1, A)));

	publish("[" A "," B "]");
	expect(server, "PUT " SLICES "/n1-cpuwarden-a", SPEC(6, 2, A), SLICE("a", SPEC(6, 2, A)));
	expect(server, "POST " SLICES, SPEC(6, 2, B), SLICE("b", SPEC(6, 2, B)));

	/* As kubelet does when it starts. */
	exchange_stream(watch, "{'type':'DELETED','object':" SLICE("a", "{}") "}\n");
	expect(server, "POST " SLICES, SPEC(6, 2, A), SLICE("a", SPEC(6, 2, A)));

	publish("[" B "]");
	expect(server, "PUT " SLICES "/n1-cpuwarden-b", SPEC(7, 1, B), SLICE("b", SPEC(7, 1, B)));
	expect(server, "DELETE " SLICES "/n1-cpuwarden-a", NULL, "{}");
}

static void test_a_slice_that_loses_a_field_is_withdrawn(void **state)
{
	struct apiserver *server = *state;

	(void)start(server, "");
	publish("[" A "]");
	expect(server, "POST " SLICES, SPEC(1, 1, A), SLICE("a", SPEC(1, 1, "{'name':'a'}")));
	expect(server, "DELETE " SLICES "/n1-cpuwarden-a", NULL, "{}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		slices_test(test_a_change_raises_the_generation_of_every_slice),
		slices_test(test_a_slice_that_loses_a_field_is_withdrawn),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
