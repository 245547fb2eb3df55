#include "support/apiserver.h"

#include "base/json.h"
#include "kube/dra/claim_status.h"

#define CLAIMS "/apis/resource.k8s.io/v1/namespaces/shop/resourceclaims/"
#define POD                                                                                        \
	"{'metadata':{'uid':'p','name':'db','namespace':'shop','resourceVersion':'1'},'spec':{"    \
	"'resourceClaims':[{'name':'own','resourceClaimName':'c'},{'name':'x','resourceClaimName'" \
	":'gone'}],"                                                                               \
	"'containers':[{'name':'main','resources':{'claims':[{'name':'own'}]}}]}}"
#define NIC "{'driver':'nic','pool':'n1','device':'eth1'}"
#define OURS(cpus)                                                                                 \
	"{'driver':'cpuwarden','pool':'n1','device':'cpudevnuma001','shareID':'s',"                \
	"'data':{'container':'main','cpus':'" cpus "'}}"
#define CLAIM(devices)                                                                             \
	"{'metadata':{'uid':'u','name':'c','namespace':'shop'},'status':{'devices':[" devices "]," \
	"'reservedFor':[{'resource':'pods','name':'db','uid':'p'}],'allocation':{'devices':{'"     \
	"results':[" NIC ","                                                                       \
	"{'driver':'cpuwarden','pool':'n1','device':'cpudevnuma001','shareID':'s','request':'"     \
	"cpus',"                                                                                   \
	"'consumedCapacity':{'dra.cpu/cpu':'2'}}]}}}}"

static struct cw_cpuset cpus_of(CW_UNUSED void *context, const struct cw_claim_part *part)
{
	return cw_cpuset_of_word(0x3 << 4 * part->node);
}

/* It must be the next request of any kind. */
static struct exchange *expect(struct apiserver *server, const char *line)
{
	struct exchange *exchange = apiserver_take(server, "");

	assert_string_equal(exchange->line, line);
	return exchange;
}

static void test_our_entry_is_replaced_and_a_conflict_is_read_again(void **state)
{
	const struct cw_identity pod = { "p", "shop", .pod = "db" };
	CW_AUTO(cw_claim_statuses_free) struct cw_claim_statuses *statuses = NULL;
	struct apiserver *server = *state;
	struct exchange *write;

	apiserver_connect(server, (struct cw_api_config){ 0 });
	statuses = cw_claim_statuses_new(server->client, cpus_of, NULL);
	assert_false(cw_claim_statuses_refresh(statuses, &pod));
	(void)apiserver_list(server, "pods", POD);
	(void)apiserver_list(server, "nodes", "");
	assert_true(cw_claim_statuses_refresh(statuses, &pod));

	exchange_reply(expect(server, "GET " CLAIMS "c"), HTTP_OK, CLAIM(OURS("6-7") "," NIC));
	write = expect(server, "PUT " CLAIMS "c/status");
	assert_json_is(cw_json_at(write->body, "status", "devices"), "[" NIC "," OURS("4-5") "]");
	exchange_reply(write, 409, "{}");
	exchange_reply(expect(server, "GET " CLAIMS "gone"), HTTP_NOTFOUND, "{}");

	/* One that is right already is not written, so the next request is a read. */
	write = expect(server, "GET " CLAIMS "c");
	assert_true(cw_claim_statuses_refresh(statuses, &pod));
	exchange_reply(write, HTTP_OK, CLAIM(OURS("4-5")));
	(void)expect(server, "GET " CLAIMS "c");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		apiserver_test(test_our_entry_is_replaced_and_a_conflict_is_read_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
