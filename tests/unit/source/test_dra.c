/* The driver with a real allocator, between a scripted API server and a stand-in for kubelet. */
#include "support/apiserver.h"

#include <sys/stat.h>

#include "allocate/allocator.h"
#include "base/events.h"
#include "base/file.h"
#include "base/socket.h"
#include "daemon/claimed_cpus.h"
#include "kube/grpc/session.h"
#include "kubelet.pb-c.h"
#include "source/dra/driver.h"
#include "support/scenario.h"

#define SERVICE "/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/"
#define FETCH "GET /apis/resource.k8s.io/v1/namespaces/shop/resourceclaims/c"
#define USER(name)                                                                                 \
	"{'name':'" name "','resources':{'claims':[{'name':'own','request':'" name "'}]}}"
#define POD                                                                                        \
	"{'metadata':{'uid':'p'},'spec':{'resourceClaims':[{'name':'own','resourceClaimName':'c'}" \
	"],"                                                                                       \
	"'containers':[" USER("a") "," USER("b") "]}}"
#define RESULT(request, node, amount)                                                              \
	"{'driver':'cpuwarden','request':'" request "','device':'cpudevnuma00" node "',"           \
	"'consumedCapacity':{'dra.cpu/cpu':'" amount "'}}"
#define CLAIM(uid, amount_of_b)                                                                    \
	"{'metadata':{'namespace':'shop','name':'c','uid':'" uid "'},'status':{"                   \
	"'reservedFor':[{'resource':'pods','name':'db','uid':'p'}],'allocation':{'devices':{"      \
	"'results':[" RESULT("a", "1", "2") "," RESULT("b", "0", amount_of_b) "]}}}}"

struct node {
	struct apiserver *server;
	struct cw_ledger *ledger;
	struct cw_allocator *allocator;
	struct cw_claims claims;
	struct cw_dra_driver *driver;
	const char *why_unable;
	int times_asked;
	int times_prepared;
	bool has_cgroup;
	bool has_left_the_step;

	int fd;
	struct evbuffer *input, *output;
	struct cw_grpc_session *kubelet;
	int answers;
	struct cw_error answer;
};

static int apply(CW_UNUSED void *context, CW_UNUSED const struct cw_batch *batch,
		 CW_UNUSED const struct cw_decision *decision, CW_UNUSED struct cw_error *error)
{
	return 0;
}

static int commit(void *context, const struct cw_request *request, struct cw_answer *answer)
{
	struct node *node = context;

	if (request->type == CW_REQUEST_BATCH)
		return cw_allocator_transact(node->allocator, request->batch,
					     &(struct cw_enforcement){ .apply = apply }, answer,
					     &(struct cw_decision){ 0 });
	return cw_allocator_handle(node->allocator, request, answer, &(struct cw_decision){ 0 });
}

static const char *why_unable(void *context)
{
	struct node *node = context;

	node->times_asked++;
	return node->why_unable;
}

static bool is_paused(CW_UNUSED void *node)
{
	return false;
}

static bool has_cgroup(void *node, CW_UNUSED const char *pod_uid)
{
	return ((struct node *)node)->has_cgroup;
}

static void on_prepared(void *node)
{
	((struct node *)node)->times_prepared++;
}

/* So no claim's status is written. */
static struct cw_cpuset no_cpus(CW_UNUSED void *node, CW_UNUSED const struct cw_claim_part *part)
{
	return (struct cw_cpuset){ 0 };
}

static void receive(void *context, const struct cw_grpc_message *message)
{
	CW_AUTO(cw_protobuf_free)
	Kubelet__ClaimsResponse *response =
		kubelet__claims_response__unpack(NULL, message->size, message->data);
	struct node *node = context;

	node->answers++;
	cw_error_format(&node->answer, "%s", message->cause);
	if (response->n_claims == 1)
		cw_error_format(&node->answer, "%s: %s", response->claims[0]->uid,
				response->claims[0]->outcome->prepare_error);
}

/* With an empty ledger, as after a reboot. */
static void boot(struct node *node, const char *exclusive_namespaces)
{
	struct cw_dra_driver_config config = {
		.api = node->server->client,
		.claims = &node->claims,
		.sink = { commit, node },
		.kubelet_directory = ".",
		.exclusive_namespaces = exclusive_namespaces,
		.serves = !node->has_left_the_step,
		.why_unable = why_unable,
		.is_paused = is_paused,
		.has_cgroup = has_cgroup,
		.on_prepared = on_prepared,
		.cpus_of = no_cpus,
		.context = node,
	};
	struct cw_request synced = { .type = CW_REQUEST_SYNCED };
	CW_AUTO_FREE struct cw_container_info *claimants = NULL;
	struct cw_error error;

	assert_int_equal(scenario_ledger(TWO_NODES, "reserve=2", &node->ledger, &error), 0);
	assert_int_equal(cw_allocator_new(node->ledger, CW_ROLE_ALLOCATE, &node->allocator), 0);
	node->claims = (struct cw_claims){ .data_dir = "data" };
	assert_int_equal(cw_claims_load(&node->claims, &error), 0);
	node->driver = cw_dra_driver_new(&config);
	assert_int_equal(
		cw_dra_driver_list_claimants(node->driver, &claimants, &synced.claimant_count), 0);
	synced.claimants = claimants;
	assert_int_equal(cw_emit(&config.sink, &synced, NULL), 0);
	cw_dra_driver_check(node->driver);

	node->fd = cw_socket_connect("plugins_registry/cpuwarden-reg.sock");
	node->input = evbuffer_new();
	node->output = evbuffer_new();
	node->kubelet = cw_grpc_session_new(
		&(struct cw_grpc_session_config){ CW_GRPC_CLIENT, node->output, receive, node });
}

static void shut_down(struct node *node)
{
	cw_grpc_session_free(&node->kubelet);
	cw_evbuffer_free(&node->input);
	cw_evbuffer_free(&node->output);
	cw_close(&node->fd);
	cw_dra_driver_free(&node->driver);
	cw_claims_clear(&node->claims);
	cw_allocator_free(&node->allocator);
	cw_ledger_free(&node->ledger);
}

static struct exchange *start(struct node *node, const char *exclusive_namespaces)
{
	struct exchange *pods;

	assert_int_equal(mkdir("plugins_registry", 0700), 0);
	apiserver_connect(node->server, (struct cw_api_config){ 0 });
	pods = apiserver_list(node->server, "pods", POD);
	await_until(node->server->base, cw_api_is_connected(node->server->client));
	boot(node, exclusive_namespaces);
	return pods;
}

static void call(struct node *node, const char *method)
{
	Kubelet__ClaimsRequest request = KUBELET__CLAIMS_REQUEST__INIT;
	Kubelet__Claim claim = KUBELET__CLAIM__INIT;

	claim.namespace_name = "shop";
	claim.name = "c";
	claim.uid = "x";
	request.claims = (Kubelet__Claim *[]){ &claim };
	request.n_claims = 1;
	assert_int_equal(cw_grpc_session_call(node->kubelet, method, &request.base), 0);
	assert_true(evbuffer_write(node->output, node->fd) > 0);
}

static int count_answers(struct node *node)
{
	(void)evbuffer_read(node->input, node->fd, -1);
	assert_int_equal(cw_grpc_session_read(node->kubelet, node->input, &node->answer), 0);
	return node->answers;
}

static const char *await_answers(struct node *node, int count)
{
	node->answers = 0;
	await_until(node->server->base, count_answers(node) == count);
	return node->answer.message;
}

static void begin_to_prepare(struct node *node, const char *claim)
{
	call(node, SERVICE "NodePrepareResources");
	exchange_reply(apiserver_take(node->server, FETCH), HTTP_OK, claim);
}

static const char *prepare(struct node *node, const char *claim)
{
	begin_to_prepare(node, claim);
	return await_answers(node, 1);
}

static void assert_cpus(const struct node *node, const char *available, const char *prepared)
{
	struct cw_cpuset cpus = cw_ledger_available(node->ledger);

	assert_string_equal(CW_CPULIST(&cpus), available);
	cpus = cw_claims_prepared_cpus(&node->claims, node->ledger);
	assert_string_equal(CW_CPULIST(&cpus), prepared);
}

static struct node node;

static int set_up(void **state)
{
	int r = apiserver_set_up(state);

	node = (struct node){ *state, .fd = -1 };
	return r;
}

static int tear_down(void **state)
{
	shut_down(&node);
	return apiserver_tear_down(state);
}

#define node_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

static void
test_a_claim_has_its_cpus_through_a_reboot_and_until_its_cgroup_goes(CW_UNUSED void **state)
{
	node.has_cgroup = true;
	(void)start(&node, NULL);
	for (int i = 0; i < 2; i++) {
		assert_string_equal(prepare(&node, CLAIM("x", "4")), "x: ");
		assert_cpus(&node, "6-7,10-15", "2-5,8-9");
	}
	shut_down(&node);
	boot(&node, NULL);
	assert_cpus(&node, "6-7,10-15", "2-5,8-9");

	call(&node, SERVICE "NodeUnprepareResources");
	assert_string_equal(await_answers(&node, 1), "x: ");
	assert_cpus(&node, "6-7,10-15", "");
	node.has_cgroup = false;
	cw_dra_driver_check(node.driver);
	assert_cpus(&node, "2-15", "");
	assert_false(cw_file_exists("data/claims.json"));
}

static void test_an_agent_that_has_left_the_step_lets_its_claims_end(CW_UNUSED void **state)
{
	node.has_cgroup = true;
	(void)start(&node, NULL);
	assert_string_equal(prepare(&node, CLAIM("x", "4")), "x: ");
	assert_int_equal(node.times_prepared, 1);
	shut_down(&node);
	node.has_left_the_step = true;
	boot(&node, NULL);

	/* It has no right to fetch the claim any more. The first call is never answered. */
	call(&node, "/v1alpha1.DRAResourceHealth/NodeWatchResources");
	call(&node, SERVICE "NodePrepareResources");
	assert_string_equal(await_answers(&node, 1), "x: ");
	node.has_cgroup = false;
	call(&node, SERVICE "NodeUnprepareResources");
	assert_string_equal(await_answers(&node, 1), "x: ");
	assert_cpus(&node, "2-15", "");
	call(&node, SERVICE "NodePrepareResources");
	assert_mentions(await_answers(&node, 1), "no longer serves claims");
	for (int i = 0; i < 2; i++)
		cw_dra_driver_check(node.driver);
	assert_false(cw_file_exists("plugins_registry/cpuwarden-reg.sock"));
}

static void test_a_pod_keeps_its_cpus_while_any_of_its_claims_is_prepared(CW_UNUSED void **state)
{
	struct cw_claim_part other;

	(void)start(&node, NULL);
	assert_string_equal(prepare(&node, CLAIM("x", "4")), "x: ");
	other = node.claims.each->part;
	(void)cw_text_copy(other.claim_uid, sizeof(other.claim_uid), "y");
	assert_int_equal(cw_claims_add(&node.claims, &other, 1), 0);

	call(&node, SERVICE "NodeUnprepareResources");
	assert_string_equal(await_answers(&node, 1), "x: ");
	assert_cpus(&node, "6-7,10-15", "8-9");
}

static void test_preparing_again_moves_no_container_that_has_lost_a_cpu(CW_UNUSED void **state)
{
	static struct cw_topology topology;
	const struct cw_request hotplug = { CW_REQUEST_HOTPLUG, .online = &topology.online,
					    .topology = &topology };

	(void)start(&node, NULL);
	assert_string_equal(prepare(&node, CLAIM("x", "4")), "x: ");
	topology = *cw_ledger_topology(node.ledger);
	cw_cpuset_remove(&topology.online, 8);
	assert_int_equal(commit(&node, &hotplug, &(struct cw_answer){ 0 }), 0);
	assert_string_equal(prepare(&node, CLAIM("x", "4")), "x: ");
	assert_cpus(&node, "6-7,10-15", "2-5,9");
}

static void test_a_refusal_says_why_and_leaves_nothing(CW_UNUSED void **state)
{
	(void)start(&node, NULL);
	assert_mentions(prepare(&node, CLAIM("x", "7")),
			"b asks for 7 exclusive CPUs on NUMA node 0");
	assert_string_equal(prepare(&node, CLAIM("y", "1")), "x: another claim has taken its name");
	assert_cpus(&node, "2-15", "");
	assert_int_equal(node.claims.count, 0);
	assert_false(cw_file_exists("data"));

	shut_down(&node);
	boot(&node, "other");
	assert_mentions(prepare(&node, CLAIM("x", "1")), "not among --exclusive-namespaces");
	call(&node, SERVICE "NodeDoSomethingNew");
	assert_string_equal(await_answers(&node, 1), "no such method");
}

static void test_a_call_is_held_until_it_can_place_unless_kubelet_gives_up(CW_UNUSED void **state)
{
	node.why_unable = "no NRI";
	(void)start(&node, NULL);
	begin_to_prepare(&node, CLAIM("x", "1"));
	await_until(node.server->base, node.times_asked == 2);
	call(&node, SERVICE "NodeUnprepareResources");
	(void)await_answers(&node, 2);

	begin_to_prepare(&node, CLAIM("x", "4"));
	await_until(node.server->base, node.times_asked == 4);
	assert_cpus(&node, "2-15", "");
	node.why_unable = NULL;
	assert_string_equal(await_answers(&node, 1), "x: ");
	assert_cpus(&node, "6-7,10-15", "2-5,8-9");
}

static void test_a_claim_that_kubelet_has_forgotten_ends_with_its_pod(CW_UNUSED void **state)
{
	struct exchange *pods = start(&node, NULL);

	assert_string_equal(prepare(&node, CLAIM("x", "4")), "x: ");
	cw_dra_driver_check(node.driver);
	assert_cpus(&node, "6-7,10-15", "2-5,8-9");
	exchange_stream(
		pods,
		"{'type':'DELETED','object':{'metadata':{'uid':'p','resourceVersion':'11'}}}\n");
	await_until(node.server->base, !cw_api_named_pod(node.server->client, "p", "", ""));
	cw_dra_driver_check(node.driver);
	assert_cpus(&node, "2-15", "");
}

static void test_a_record_of_version_1_is_read_and_a_damaged_one_is_refused(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ "{\"version\":1,\"shares\":[{\"claim_uid\":\"x\",\"pod_uid\":\"p\",\"namespace\":"
		  "\"n\",\"pod\":\"db\",\"container\":\"a\",\"kind\":\"app\",\"guaranteed\":false,"
		  "\"node\":1,\"count\":2,\"prepared\":true}]}",
		  "2" },
		{ "{\"version\":1,\"shares\":[{\"kind\":\"app\",\"node\":64,\"count\":2}]}",
		  "share 1 is malformed" },
		{ "{\"version\":2}", "it has version 2" },
		{ "{\"vers", "claims.json: line 1" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		CW_AUTO(cw_claims_clear) struct cw_claims claims = { .data_dir = "data" };
		struct cw_error text;

		scratch_write("data/claims.json", rows[i][0]);
		if (cw_claims_load(&claims, &text) == 0)
			cw_error_format(&text, "%d", cw_claims_counts(&claims, "p", "a").on[1]);
		assert_mentions(text.message, rows[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		node_test(test_a_claim_has_its_cpus_through_a_reboot_and_until_its_cgroup_goes),
		node_test(test_an_agent_that_has_left_the_step_lets_its_claims_end),
		node_test(test_a_pod_keeps_its_cpus_while_any_of_its_claims_is_prepared),
		node_test(test_preparing_again_moves_no_container_that_has_lost_a_cpu),
		node_test(test_a_refusal_says_why_and_leaves_nothing),
		node_test(test_a_call_is_held_until_it_can_place_unless_kubelet_gives_up),
		node_test(test_a_claim_that_kubelet_has_forgotten_ends_with_its_pod),
		node_test(test_a_record_of_version_1_is_read_and_a_damaged_one_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
