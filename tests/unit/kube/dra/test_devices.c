#include "support/apiserver.h"

#include "base/json.h"
#include "kube/dra/devices.h"
#include "support/scenario.h"

static json_t *offer(const char *settings, const char *held, const char *claimed)
{
	CW_AUTO(cw_ledger_free) struct cw_ledger *ledger = NULL;
	const struct cw_assignment owner = { "a", .cpus = scenario_cpus(held) };
	struct cw_cpuset cpus = scenario_cpus(claimed);
	struct cw_error error;

	assert_int_equal(scenario_ledger(TWO_NODES, settings, &ledger, &error), 0);
	if (*held)
		assert_int_equal(cw_ledger_restore(ledger, &owner, &error), 0);
	return cw_dra_devices(ledger, &cpus);
}

static void test_a_device_has_the_names_of_dra_driver_cpu(CW_UNUSED void **state)
{
	json_auto_t *devices = offer("reserved=0-7", "", "");

	assert_json_is(devices,
		       "[{'name':'cpudevnuma001','allowMultipleAllocations':true,'attributes':{"
		       "'resource.kubernetes.io/numaNode':{'int':1},'dra.cpu/numaNodeID':{'int':1},"
		       "'dra.net/numaNode':{'int':1},'dra.cpu/socketID':{'int':1},"
		       "'dra.cpu/numCPUs':{'int':8},'dra.cpu/smtEnabled':{'bool':true}},"
		       "'capacity':{'dra.cpu/cpu':{'value':'8','requestPolicy':{'default':'1',"
		       "'validRange':{'min':'1','step':'1'}}}}}]");
}

static void test_only_what_claims_can_have_is_offered(CW_UNUSED void **state)
{
	static const struct {
		const char *settings, *held, *claimed, *offered; /* as VALUE/MIN/STEP */
	} rows[] = {
		{ "reserved=0-1", "", "", " 6/1/1 8/1/1" },
		{ "reserved=0-1", "2-3,8-11", "8-9", " 4/1/1 6/1/1" },
		{ "reserved=0-1 exclusive=7-9", "", "", " 1/1/ 2/1/1" },
		{ "reserved=0-1 offline=2-7,15", "", "", " 7/1/1" },
		{ "reserved=0,2,4 full-pcpus-only", "8", "", " 2/2/ 6/2/2" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		json_auto_t *devices = offer(rows[i].settings, rows[i].held, rows[i].claimed);
		struct cw_error text = { "" };
		const json_t *device;
		size_t place;

		json_array_foreach(devices, place, device) {
			const json_t *capacity = cw_json_at(device, "capacity", "dra.cpu/cpu");
			const json_t *range = cw_json_at(capacity, "requestPolicy", "validRange");

			cw_error_format(&text, "%s %s/%s/%s", text.message,
					cw_json_text(capacity, "value"), cw_json_text(range, "min"),
					cw_json_text(range, "step"));
		}
		assert_string_equal(text.message, rows[i].offered);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_device_has_the_names_of_dra_driver_cpu),
		cmocka_unit_test(test_only_what_claims_can_have_is_offered),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
