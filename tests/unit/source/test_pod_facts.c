#include "support/apiserver.h"

#include <inttypes.h>

#include "source/pod_facts.h"

/* It says that it mirrors the static pod whose UID is "static". */
#define MIRROR_WITH(uid, space, name, tier, spec)                                                  \
	"{'metadata':{'uid':'" uid "','namespace':'" space "','name':'" name "',"                  \
	"'labels':{'tier':'" tier "'},'annotations':{'kubernetes.io/config.mirror':'static'}},"    \
	"'spec':{" spec "}}"
#define MIRROR(uid, space, name, tier, containers)                                                 \
	MIRROR_WITH(uid, space, name, tier, "'containers':[" containers "]")
#define GENUINE_WITH(spec) MIRROR_WITH("a", "infra", "db-n1", "fast", spec)
#define MAIN "{'name':'main'}"
#define PEER "{'name':'peer','resources':{'requests':{'cpu':'64'}}}"
#define GENUINE MIRROR("a", "infra", "db-n1", "fast", MAIN)
#define FROM_ELSEWHERE MIRROR("b", "tenant", "db-n1", "fast", MAIN "," PEER)
#define FROM_NEXT_DOOR MIRROR("c", "infra", "other", "slow", MAIN "," PEER)

/* The pod of the last request, as "UID: NAME/KIND/MILLI ...". */
static char pod_told[256];

static void describe(const struct cw_pod_spec *pod)
{
	static const char *const kinds[] = { "app", "init", "sidecar" };
	int used = snprintf(pod_told, sizeof(pod_told), "%s:", pod ? pod->uid : "none");

	for (size_t i = 0; pod && i < pod->container_count; i++)
		used += snprintf(pod_told + used, sizeof(pod_told) - used, " %s/%s/%" PRId64,
				 pod->containers[i].name, kinds[pod->containers[i].kind],
				 pod->containers[i].cpu_milli);
}

static int keep(void *kept, const struct cw_request *request, CW_UNUSED struct cw_answer *answer)
{
	*(struct cw_container_info *)kept = *request->container;
	describe(request->pod);
	return 0;
}

static struct cw_container_info complete(struct cw_pod_facts facts, const char *namespace)
{
	struct cw_container_info info = {
		.identity = { .pod_uid = "static", .pod = "db-n1", .name = "main" },
		.qos = CW_QOS_GUARANTEED,
		.demand.cpu_milli = 2000,
	};
	const struct cw_request request = { .type = CW_REQUEST_ADMIT, .container = &info };
	struct cw_container_info completed;

	(void)cw_text_copy(info.identity.namespace, CW_NAME_SIZE, namespace);
	facts.next = (struct cw_sink){ keep, &completed };
	assert_int_equal(cw_pod_facts_handle(&facts, &request, NULL), 0);
	return completed;
}

static void test_a_namespace_must_match_whole(CW_UNUSED void **state)
{
	static const char *const namespaces[] = { "kube-system", "kube", "kube-system-2", "",
						  "a,kube-system" };
	const struct cw_pod_facts facts = { .reserved_namespaces = "a,kube-system,",
					    .exclusive_namespaces = "a,kube-system," };

	for (size_t i = 0; i < CW_ARRAY_SIZE(namespaces); i++) {
		struct cw_container_info info = complete(facts, namespaces[i]);

		assert_int_equal(info.may_use_reserved, i == 0);
		assert_int_equal(info.ineligible, i != 0);
	}
}

static struct cw_container_info complete_among(struct apiserver *server, const char *pods)
{
	CW_AUTO(cw_selector_free) struct cw_selector *selector = NULL;
	struct cw_pod_facts facts = { .reserved_namespaces = "" };

	assert_int_equal(cw_selector_parse("tier=fast", &selector, &(struct cw_error){ "" }), 0);
	apiserver_connect(server, (struct cw_api_config){ 0 });
	(void)apiserver_list(server, "pods", pods);
	facts.api = server->client;
	facts.exclusive_selector = selector;
	return complete(facts, "infra");
}

static void test_the_api_server_gives_the_tuning_annotations(void **state)
{
	struct cw_container_info info = complete_among(
		*state,
		"{'metadata':{'uid':'static','annotations':{'cpu-shared.crio.io/main':'enable',"
		"'cpu-c-states.crio.io':'max_latency:7'}},'spec':{'containers':[" MAIN "]}}");

	assert_int_equal(info.demand.tuning.values[CW_TUNABLE_CPU_SHARED], CW_TUNING_ENABLE);
	assert_int_equal(info.demand.tuning.values[CW_TUNABLE_CPU_C_STATES], 7);
	assert_true(info.may_not_tune);
}

static void test_a_false_mirror_does_not_speak_for_a_static_pod(void **state)
{
	struct cw_container_info info = complete_among(*state, FROM_ELSEWHERE);

	assert_true(info.ineligible);
	assert_false(info.has_peers);
}

static void test_false_mirrors_do_not_displace_the_true_one(void **state)
{
	struct cw_container_info info =
		complete_among(*state, FROM_ELSEWHERE "," GENUINE "," FROM_NEXT_DOOR);

	assert_false(info.ineligible);
	assert_false(info.has_peers);
}

static void test_a_pod_from_a_newer_server_is_read_all_the_same(void **state)
{
	struct cw_container_info info = complete_among(
		*state,
		GENUINE_WITH("'initContainers':["
			     " {'name':'setup','restartPolicy':'Seldom','resources':{'limits':{'"
			     "cpu':'3'}}},"
			     " {'name':'main','restartPolicy':'Always','resources':{'requests':{'"
			     "cpu':'8'}}}],"
			     "'containers':[{'name':'app','resources':"
			     " {'requests':{'cpu':'500m','swap':'1Gi','a/b':{}},'burst':1}}],"
			     "'resources':{'limits':{'pids':'9'}}"));

	/* The request of `main` is the runtime's. */
	assert_string_equal(pod_told, "static: setup/init/3000 main/sidecar/2000 app/app/500");
	assert_int_equal(info.kind, CW_CONTAINER_SIDECAR);
	assert_true(info.has_peers);
	assert_false(info.ineligible);
}

static void test_pod_level_resources_rule_out_even_an_unlisted_container(void **state)
{
	struct cw_container_info info =
		complete_among(*state, GENUINE_WITH("'containers':[" PEER
						    "],'resources':{'limits':{'memory':'0'}}"));

	assert_string_equal(pod_told, "none:");
	assert_true(info.ineligible);
	assert_false(info.has_peers);
}

static void test_a_claim_outranks_the_selector_and_keeps_a_lower_limit(CW_UNUSED void **state)
{
	CW_AUTO(cw_selector_free) struct cw_selector *selector = NULL;
	CW_AUTO(cw_claims_clear) struct cw_claims claims = { 0 };
	struct cw_claim_part share = { .owner = { .pod_uid = "static", .name = "main" },
				       .count = 2 };
	struct cw_pod_facts facts = { .reserved_namespaces = "", .claims = &claims };

	assert_int_equal(cw_selector_parse("a=b", &selector, &(struct cw_error){ "" }), 0);
	facts.exclusive_selector = selector;
	for (; share.node < 2; share.node++) {
		struct cw_container_info info;

		assert_int_equal(cw_claims_add(&claims, &share, 1), 0);
		info = complete(facts, "infra");
		assert_int_equal(info.demand.per_node.total, 2 + 2 * share.node);
		assert_int_equal(info.keeps_quota, share.node == 1);
		assert_false(info.ineligible);
	}
}

static void test_a_claim_leaves_the_quota_of_a_pod_level_limit(void **state)
{
	CW_AUTO(cw_claims_clear) struct cw_claims claims = { 0 };
	const struct cw_claim_part part = { .owner = { .pod_uid = "static", .name = "main" },
					    .count = 2 };
	struct cw_pod_facts facts = { .reserved_namespaces = "", .claims = &claims };
	struct apiserver *server = *state;

	assert_int_equal(cw_claims_add(&claims, &part, 1), 0);
	assert_false(complete(facts, "infra").keeps_pods_quota);
	apiserver_connect(server, (struct cw_api_config){ 0 });
	(void)apiserver_list(
		server, "pods",
		GENUINE_WITH("'containers':[" MAIN "],'resources':{'limits':{'cpu':'2'}}"));
	facts.api = server->client;
	assert_true(complete(facts, "infra").keeps_pods_quota);
}

static void test_a_sharer_is_told_why(void **state)
{
	static const struct {
		enum cw_qos qos;
		const char *uid, *exclusive_namespaces, *why;
	} rows[] = {
		{ CW_QOS_BURSTABLE, "static", NULL, "Burstable: no CPU or memory limit in main" },
		{ CW_QOS_BURSTABLE, "unknown", NULL, "" },
		{ CW_QOS_GUARANTEED, "unknown", "other",
		  "its namespace is not among --exclusive-namespaces" },
		{ CW_QOS_GUARANTEED, "unknown", "infra",
		  "its pod's labels do not match --exclusive-selector" },
	};
	struct apiserver *server = *state;

	apiserver_connect(server, (struct cw_api_config){ 0 });
	(void)apiserver_list(server, "pods", MIRROR("a", "infra", "db-n1", "fast", MAIN "," PEER));
	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		const struct cw_pod_facts facts = { .api = server->client,
						    .exclusive_namespaces =
							    rows[i].exclusive_namespaces };
		struct cw_container_info info = { .identity = { .namespace = "infra",
								.pod = "db-n1" },
						  .qos = rows[i].qos,
						  .demand.cpu_milli = 2000,
						  .ineligible = true };
		struct cw_error why = { "" };

		(void)cw_text_copy(info.identity.pod_uid, CW_NAME_SIZE, rows[i].uid);
		assert_int_equal(cw_pod_facts_explain(&facts, &info, &why), *rows[i].why != 0);
		assert_string_equal(why.message, rows[i].why);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_namespace_must_match_whole),
		cmocka_unit_test(test_a_claim_outranks_the_selector_and_keeps_a_lower_limit),
		apiserver_test(test_a_sharer_is_told_why),
		apiserver_test(test_a_false_mirror_does_not_speak_for_a_static_pod),
		apiserver_test(test_the_api_server_gives_the_tuning_annotations),
		apiserver_test(test_false_mirrors_do_not_displace_the_true_one),
		apiserver_test(test_a_pod_from_a_newer_server_is_read_all_the_same),
		apiserver_test(test_pod_level_resources_rule_out_even_an_unlisted_container),
		apiserver_test(test_a_claim_leaves_the_quota_of_a_pod_level_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
