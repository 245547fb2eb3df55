#include "support/apiserver.h"

#include "source/pod_facts.h"

/* It says that it mirrors the static pod whose UID is "static". */
#define MIRROR(uid, namespace, name, tier, containers)                                             \
	"{'metadata':{'uid':'" uid                                                                 \
	"','namespace':'" namespace "','name':'" name "',"                                         \
				    "'labels':{'tier':'" tier                                      \
				    "'},'annotations':{'kubernetes.io/config.mirror':'static'}},"  \
				    "'spec':{'containers':[" containers "]}}"
#define MAIN "{'name':'main'}"
#define PEER "{'name':'peer','resources':{'requests':{'cpu':'64'}}}"
#define GENUINE MIRROR("a", "infra", "db-n1", "fast", MAIN)
#define FROM_ELSEWHERE MIRROR("b", "tenant", "db-n1", "fast", MAIN "," PEER)
#define FROM_NEXT_DOOR MIRROR("c", "infra", "other", "slow", MAIN "," PEER)

static int keep(void *kept, const struct cw_event *event, CW_UNUSED struct cw_answer *answer)
{
	*(struct cw_container_info *)kept = *event->container;
	return 0;
}

static struct cw_container_info complete(struct cw_pod_facts facts, const char *namespace)
{
	struct cw_container_info info = {
		.identity = { .pod_uid = "static", .pod = "db-n1", .name = "main" },
		.qos = CW_QOS_GUARANTEED,
		.cpu_milli = 2000,
	};
	const struct cw_event event = { .type = CW_EVENT_ADMIT, .container = &info };
	struct cw_container_info completed;

	(void)cw_text_copy(info.identity.namespace, CW_NAME_SIZE, namespace);
	facts.next = (struct cw_sink){ keep, &completed };
	assert_int_equal(cw_pod_facts_handle(&facts, &event, NULL), 0);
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_namespace_must_match_whole),
		apiserver_test(test_a_false_mirror_does_not_speak_for_a_static_pod),
		apiserver_test(test_false_mirrors_do_not_displace_the_true_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
