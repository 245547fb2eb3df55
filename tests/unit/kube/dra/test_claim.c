#include "support/apiserver.h"

#include "kube/dra/claim.h"

#define RESULT(request, device, amount)                                                            \
	"{'driver':'cpuwarden','request':'" request "','device':'" device "',"                     \
	"'consumedCapacity':{'dra.cpu/cpu':'" amount "'}}"
#define TWO RESULT("cpus", "cpudevnuma001", "2")
#define CONSUMER "{'resource':'pods','name':'db','uid':'u'}"
#define USER(name, more) "{'name':'" name "','resources':{'claims':[{'name':'own'" more "}]}}"
#define NAMED "'resourceClaims':[{'name':'own','resourceClaimName':'c'}]"
#define POD(containers) "{'spec':{" NAMED ",'containers':[" containers "]}}"

static void test_each_container_gets_its_part_or_the_claim_is_refused(CW_UNUSED void **state)
{
	static const struct {
		const char *results, *pod, *outcome, *consumers, *config;
	} rows[] = {
		{ TWO, POD("{'name':'a'}," USER("b", "")), .outcome = "[b/app 2 on 1]" },
		{ TWO, POD("{'name':'a'}"), .outcome = "[]" },
		{ TWO,
		  "{'spec':{'resourceClaims':[{'name':'own','resourceClaimTemplateName':'t'}],"
		  "'initContainers':[{'name':'i'}," USER(
			  "j", "") "],'containers':[{'name':'a'}]},"
				   "'status':{'resourceClaimStatuses':[{'name':'own','"
				   "resourceClaimName':'c'}]}}",
		  .outcome = "[j/init 2 on 1]" },
		{ TWO "," RESULT("cpus2", "cpudevnuma000", "1k"),
		  POD(USER("a", ",'request':'cpus'") "," USER("b", ",'request':'cpus2'")),
		  .outcome = "[a/app 2 on 1b/app 1000 on 0]" },
		{ RESULT("cpus/near", "cpudevnuma000", "4"), POD(USER("a", ",'request':'cpus'")),
		  .outcome = "[a/app 4 on 0]" },
		{ "{'driver':'nic','request':'nic','device':'eth1'},"
		  "{'driver':'cpuwarden','request':'all','adminAccess':true}," TWO,
		  POD(USER("a", "")), .outcome = "[a/app 2 on 1]" },
		{ TWO,
		  "{'spec':{'containers':[{'name':'a'},{'name':'b'}]},'status':{"
		  "'extendedResourceClaimStatus':{'resourceClaimName':'c','requestMappings':["
		  "{'containerName':'a','requestName':'gpu'},"
		  "{'containerName':'b','requestName':'cpus'}]}}}",
		  .outcome = "[b/app 2 on 1]" },
		{ TWO, POD(USER("a", "")), "spec has parameters for the driver cpuwarden",
		  .config = "{'source':'FromClaim','opaque':{'driver':'cpuwarden'}}" },
		{ TWO, POD(USER("a", "")), "DeviceClass has parameters for the driver dra.cpu",
		  .config = "{'source':'FromClass','opaque':{'driver':'dra.cpu'}}" },
		{ TWO, POD(USER("a", "")), "[a/app 2 on 1]",
		  .config = "{'opaque':{'driver':'nic'}}" },
		{ TWO, POD(USER("a", "") "," USER("b", "")), .outcome = "a and b both use" },
		{ TWO, "{'spec':{'containers':[" USER("a", "") "]}}", .outcome = "has not told" },
		{ TWO, POD(USER("a", "")), "reserved for 2 consumers",
		  .consumers = CONSUMER "," CONSUMER },
		{ TWO, POD(USER("a", "")), "other than a pod",
		  .consumers = "{'resource':'jobs','uid':'u'}" },
		{ RESULT("cpus", "cpudevnuma000", ""), POD(""),
		  .outcome = "DRAConsumableCapacity" },
		{ RESULT("cpus", "cpudevnuma000", "1500m"), POD(""),
		  .outcome = "not a whole number" },
		{ RESULT("cpus", "cpudevnuma000", "2k"), POD(""), .outcome = "from 1 to 1024" },
		{ RESULT("cpus", "cpudevnuma064", "1"), POD(""), .outcome = "no device of ours" },
		{ RESULT("cpus", "cpudev3", "1"), POD(""), .outcome = "no device of ours" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		json_auto_t *pod = json_from(rows[i].pod), *claim = NULL;
		struct cw_claim_part parts[CW_DRA_MAX_PARTS];
		struct cw_error text = { "" };
		char json[2048];
		int count;

		snprintf(json, sizeof(json),
			 "{'metadata':{'name':'c','uid':'x'},'status':{'reservedFor':[%s],"
			 "'allocation':{'devices':{'results':[%s],'config':[%s]}}}}",
			 rows[i].consumers ?: CONSUMER, rows[i].results, rows[i].config ?: "");
		claim = json_from(json);
		count = cw_dra_claim_read(claim, pod, parts, &text);
		for (int j = 0; j < count; j++)
			cw_error_format(&text, "%s%s/%s %d on %d", text.message,
					parts[j].owner.name, cw_container_kind_name(parts[j].kind),
					parts[j].count, parts[j].node);
		if (count >= 0)
			cw_error_format(&text, "[%s]", text.message);
		assert_mentions(text.message, rows[i].outcome);
		assert_int_equal(count == -EAGAIN, strcmp(rows[i].outcome, "has not told") == 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_each_container_gets_its_part_or_the_claim_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
