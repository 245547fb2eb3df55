#include "support/scratch.h"

#include <jansson.h>

#include "kube/kubelet_checkpoint.h"
#include "support/scenario.h"

/* What kubelet hashes, for the policy static. */
#define HASHED(shared, entries, more)                                                              \
	"(*state.CPUManagerCheckpoint){PolicyName:(string)static DefaultCPUSet:(string)" shared    \
	" Entries:(map[string]map[string]string)" entries more " Checksum:(checksum.Checksum)0}"
#define STATIC(shared) "'policyName':'static','defaultCpuSet':'" shared "'"

struct row {
	const char *members; /* JSON with ' for ", up to the checksum */
	uint32_t checksum;
	const char *hashed;   /* if set, the checksum is of this text */
	const char *expected; /* the summary, or part of the message */
};

static uint32_t fnv(const char *text)
{
	uint32_t hash = 2166136261U;

	for (; *text; text++)
		hash = (hash ^ (unsigned char)*text) * 16777619U;
	return hash;
}

static void use_double_quotes(char *text)
{
	while ((text = strchr(text, '\'')))
		*text = '"';
}

static void write_checkpoint(const struct row *row)
{
	char text[512];

	snprintf(text, sizeof(text), "{%s,'checksum':%u}", row->members,
		 row->hashed ? fnv(row->hashed) : row->checksum);
	use_double_quotes(text);
	scratch_write("state", text);
}

/* The outer keys differ from `data`, to show which are believed. */
static void write_v4(const char *members, uint32_t damage)
{
	json_auto_t *file = NULL;
	char hashed[512];

	snprintf(hashed, sizeof(hashed), "(string){%s}", members);
	use_double_quotes(hashed);
	file = json_pack("{ss ss si ss sI}", "policyName", "none", "defaultCpuSet", "", "checksum",
			 0, "data", strchr(hashed, '{'), "dataChecksum",
			 (json_int_t)(fnv(hashed) ^ damage));
	assert_int_equal(json_dump_file(file, "state", JSON_COMPACT), 0);
}

/* Returns a summary of the file, or why it is refused. */
static const char *summarise(struct cw_error *text)
{
	struct cw_kubelet_checkpoint read;

	if (cw_kubelet_checkpoint_read("state", &read, text) < 0)
		return text->message;
	cw_error_format(text, "%s %s %s", cw_cpu_policy_name(read.policy), CW_CPULIST(&read.shared),
			read.verified ? "verified" : "unverified");
	for (const struct cw_assignment *one = read.assignments;
	     one < read.assignments + read.count; one++)
		cw_error_format(text, "%s %s/%s=%s(%s)%s", text->message, one->pod_uid,
				one->container, CW_CPULIST(&one->cpus), CW_CPULIST(&one->promised),
				one->is_pod_level ? " of its pod's" : "");
	cw_kubelet_checkpoint_clear(&read);
	return text->message;
}

static void test_readable_forms(CW_UNUSED void **state)
{
	static const struct row rows[] = {
		/* The first three checksums are ones that kubelet wrote: V2, V2 and V3. */
		{ "'policyName':'none','defaultCpuSet':''", 1353318690, NULL, "none  verified" },
		{ STATIC("0-11"), 1227076877, NULL, "static 0-11 verified" },
		{ STATIC("0-11"), 2953337519, NULL, "static 0-11 verified" },
		{ STATIC("0") ",'entries':{'u':{'b':'1','a':'1-2'},'U':{'c':'3'}}", 0,
		  HASHED("0", "map[U:map[c:3] u:map[a:1-2 b:1]]", ""),
		  "static 0 verified u/b=1(1) u/a=1-2(1-2) U/c=3(3)" },
		{ STATIC("0") ",'entries':{'u':{'a':'9'}},'podEntries':{'u':{'cpuSet':'9-10'}}", 0,
		  HASHED("0", "map[u:map[a:9]]",
			 " PodEntries:(state.PodCPUAssignments)map[u:{CPUSet:(cpuset.CPUSet){elems:"
			 "(map[int]struct {})map[9:{} 10:{}]}}]"),
		  "static 0 verified u/a=9(9) of its pod's u/(pod)=10(10)" },
		{ STATIC("0") ",'entries':{'u':{'a':'1-4'}},'promised':{'u':{'a':'1-2'}}", 7, NULL,
		  "static 0 unverified u/a=1-4(1-2)" },
		{ STATIC("0-3"), 0, NULL, "static 0-3 unverified" },
	};

	struct cw_error text;

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		write_checkpoint(&rows[i]);
		assert_string_equal(summarise(&text), rows[i].expected);
	}
}

static void test_v4(CW_UNUSED void **state)
{
	static const struct {
		const char *data;
		uint32_t damage;
		const char *expected;
	} rows[] = {
		{ "'policyName':'none','defaultCpuSet':''", 0, "none  verified" },
		{ STATIC("0") ",'entries':{'u':{'a':'9'}},'podEntries':{'u':{'cpuSet':'9-10'}}", 0,
		  "static 0 verified u/a=9(9) of its pod's u/(pod)=10(10)" },
		{ STATIC("0") ",'entries':{'u':{'a':'1-4','b':'5'}},"
			      "'baselines':{'u':{'a':{'baseline':'1-2'}}}",
		  0, "static 0 verified u/a=1-4(1-2) u/b=5(5)" },
		{ STATIC("0-3") ",'later':[1]", 0, "static 0-3 verified" },
		{ STATIC("0-3"), 1, "checksum does not match" },
		{ "'policyName':'static'", 0, "defaultCpuSet" },
		{ STATIC("0") ",'baselines':[]", 0, "must be maps" },
		{ "cut", 0, "an unknown form" },
	};
	struct cw_error text;

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		write_v4(rows[i].data, rows[i].damage);
		assert_mentions(summarise(&text), rows[i].expected);
	}
}

static void test_refused_forms(CW_UNUSED void **state)
{
	static const struct row rows[] = {
		{ STATIC("0-10"), 1227076877, NULL, "checksum does not match" },
		{ STATIC("0") ",'podEntries':{}", 0, NULL, "checksum does not match" },
		{ STATIC("0") ",'entries':{'3a3a':'1'}", 5, NULL, "V1" },
		{ STATIC("0") ",'data':{},'dataChecksum':1", 5, NULL, "an unknown form" },
		{ STATIC("0") ",'machineState':{}", 0, NULL, "machineState" },
		{ STATIC("0") ",'entries':[]", 0, NULL, "must be maps" },
		{ STATIC("x"), 0, NULL, "defaultCpuSet 'x'" },
		{ STATIC("0") ",'entries':{'u':{'a':'2-1'}}", 0, NULL, "bad CPU list" },
		{ STATIC("0") ",'entries':{'u':{'a':'0-1'}}", 0, NULL, "overlap defaultCpuSet" },
		{ STATIC("0") ",'entries':{'u':{'a':'1'}},'promised':{'u':{'a':'2'}}", 0, NULL,
		  "was promised" },
		{ "cut", 0, NULL, "state:1: not valid JSON" },
	};
	struct cw_kubelet_checkpoint read;
	struct cw_error error;

	assert_int_equal(cw_kubelet_checkpoint_read("state", &read, &error), -ENOENT);
	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		write_checkpoint(&rows[i]);
		assert_int_equal(cw_kubelet_checkpoint_read("state", &read, &error), -EINVAL);
		assert_mentions(error.message, rows[i].expected);
	}
}

static void test_what_we_compose_is_what_kubelet_would_have(CW_UNUSED void **state)
{
	static const struct {
		const char *settings, *cpus, *expected;
	} rows[] = {
		{ "reserved=0-1", "2-3", "static 0-1,4-7 verified u/main=2-3(2-3)" },
		{ "reserved=0-1 strict-cpu-reservation=true", "2-3", "static 4-7 verified u/main" },
		{ "reserved=0-1 strict-cpu-reservation=true", "2-7", "no CPU is left to share" },
		{ "reserved=0-1", "1-2", "still has some of the reserved CPUs 0-1" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		struct cw_assignment owner = { "u", "main", .cpus = scenario_cpus(rows[i].cpus) };
		const struct cw_kubelet_checkpoint given = { .assignments = &owner, .count = 1 };
		CW_AUTO(cw_ledger_free) struct cw_ledger *ledger = NULL;
		json_auto_t *file = NULL;
		struct cw_error text;

		assert_int_equal(scenario_ledger(ONE_NODE, rows[i].settings, &ledger, &text), 0);
		if (cw_kubelet_checkpoint_compose(&given, ledger, &file, &text) == 0) {
			assert_int_equal(json_dump_file(file, "state", 0), 0);
			(void)summarise(&text);
		}
		assert_mentions(text.message, rows[i].expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_readable_forms),
		scratch_test(test_v4),
		scratch_test(test_what_we_compose_is_what_kubelet_would_have),
		scratch_test(test_refused_forms),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
