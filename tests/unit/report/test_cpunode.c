#include "support/apiserver.h"

#include "base/json.h"
#include "report/cpunode.h"

#define MANY 2000
#define PLACED "[{'type':'Placed','status':true,'message':'it is confined'}]"
#define MISPLACED "[{'type':'Placed','status':false,'message':'no room'}]"

/* CPUs 4-7 are on NUMA node 1. */
static const struct cw_topology topology = { .cpus[4 ... 7].node = 1 };
static const struct cw_loss_totals half_busy = { .busy_ratio = 0.5, .busy_window_ns = 1 };
static const struct cw_owner_view owner = { .cpus.own.words = { 0x30 } };
static struct cw_container_info *infos;
static struct cw_snapshot *snapshot;
static struct cw_subjects subjects;

static int set_up(CW_UNUSED void **state)
{
	snapshot = calloc(1, sizeof(*snapshot) + MANY * sizeof(*snapshot->containers));
	infos = calloc(MANY, sizeof(*infos));
	snapshot->policy = CW_CPU_POLICY_STATIC;
	return 0;
}

static int tear_down(CW_UNUSED void **state)
{
	cw_free(&snapshot);
	cw_free(&infos);
	cw_subjects_clear(&subjects);
	return 0;
}

#define node_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

static struct cw_identity identity_of(const char *pod)
{
	struct cw_identity identity = { .namespace = "n", .name = "c" };

	(void)cw_text_copy(identity.pod, CW_NAME_SIZE, pod);
	(void)cw_text_copy(identity.pod_uid, CW_NAME_SIZE, pod);
	return identity;
}

static struct cw_container_view *add_sharer(const char *pod, enum cw_qos qos)
{
	struct cw_container_view *view = &snapshot->containers[snapshot->container_count];

	infos[snapshot->container_count] = (struct cw_container_info){ .identity = identity_of(pod),
								       .qos = qos,
								       .demand.cpu_milli = 500 };
	view->info = &infos[snapshot->container_count++];
	return view;
}

static struct cw_subject *add_subject(const char *pod, const char *conditions)
{
	const struct cw_identity identity = identity_of(pod);
	struct cw_subject *subject = cw_subjects_get(&subjects, &identity);

	subject->conditions = json_from(conditions);
	return subject;
}

static void add_owner(const char *pod)
{
	struct cw_container_view *view = add_sharer(pod, CW_QOS_GUARANTEED);

	view->placement = CW_PLACEMENT_EXCLUSIVE;
	view->owner = &owner;
	view->lost = &half_busy;
	add_subject(pod, PLACED)->own = owner.cpus.own;
}

static json_t *describe(bool is_rehearsal, struct cw_health health)
{
	json_auto_t *stalls = json_from("[{'namespace':'n','pod':'db','microseconds':12340}]");

	return cw_cpunode_status(&(struct cw_cpunode_input){
		snapshot, &subjects, &topology, NULL, "allocate", is_rehearsal, health, stalls });
}

static void test_who_is_listed_and_with_what(CW_UNUSED void **state)
{
	json_auto_t *status = NULL, *paused = NULL, *ungated = NULL;

	add_sharer("web", CW_QOS_BURSTABLE);
	add_sharer("pause", CW_QOS_GUARANTEED);
	infos[1].is_auxiliary = true;
	add_sharer("half", CW_QOS_GUARANTEED);
	add_owner("db");
	add_subject("big", MISPLACED)->shortage = "no\nroom";
	snapshot->numa_node_count = 2;
	snapshot->numa_nodes[0] = (struct cw_numa_view){ 0, .free_cpus = 3, .free_cores = 1 };
	snapshot->numa_nodes[1] = (struct cw_numa_view){ 1, .exclusive_cpus = 2 };
	status = describe(false, (struct cw_health){ 0 });

	assert_mentions(cw_json_text(json_array_get(cw_json_at(status, "containers"), 2), "reason"),
			"whole number");
	(void)json_object_del(json_array_get(cw_json_at(status, "containers"), 2), "reason");
	assert_json_is(
		status,
		"{'step':'allocate','health':'NotPlaced','message':'n/big is not placed: no room',"
		"'exclusiveCPUs':2,'busyPercent':50,'mostFreeCores':1,'omittedContainers':0,"
		"'numaNodes':[{'id':0,'freeCores':1,'freeCPUs':3,'exclusiveCPUs':0},"
		"{'id':1,'freeCores':0,'freeCPUs':0,'exclusiveCPUs':2}],'worstStall':'12.3ms n/db',"
		"'stalls':[{'namespace':'n','pod':'db','microseconds':12340}],'containers':["
		"{'namespace':'n','pod':'big','container':'c','state':'Waiting','reason':'"
		"no\\\\x0aroom',"
		"'conditions':[{'type':'Placed','status':'False','message':'no room'}]},"
		"{'namespace':'n','pod':'db','container':'c','state':'Exclusive','cpus':'4-5',"
		"'numaNodes':'1','busyPercent':50,'conditions':[{'type':'Placed','status':'True'}]}"
		","
		"{'namespace':'n','pod':'half','container':'c','state':'Sharing'}]}");
	paused = describe(false, (struct cw_health){ "Paused", "so", false });
	assert_string_equal(cw_json_text(paused, "health"), "Paused");
	ungated = describe(false, (struct cw_health){ "NoGate", "so", true });
	assert_string_equal(cw_json_text(ungated, "health"), "NotPlaced");
}

static void test_a_new_owner_has_no_load_yet(CW_UNUSED void **state)
{
	json_auto_t *status = NULL;

	add_owner("old");
	add_owner("young");
	snapshot->containers[1].lost = &(struct cw_loss_totals){ .busy_ns = 1 };
	snapshot->numa_nodes[snapshot->numa_node_count++].exclusive_cpus = 4;
	status = describe(false, (struct cw_health){ 0 });
	assert_json_is(cw_json_at(status, "busyPercent"), "50");
	assert_null(cw_json_at(json_array_get(cw_json_at(status, "containers"), 1), "busyPercent"));
}

static void test_an_observer_claims_no_cpus_for_anyone(CW_UNUSED void **state)
{
	json_auto_t *status = NULL;

	add_owner("db");
	status = describe(true, (struct cw_health){ 0 });
	assert_json_is(cw_json_at(status, "containers"),
		       "[{'namespace':'n','pod':'db','container':'c','state':'Sharing',"
		       "'reason':'the agent only observes, and would give it CPUs 4-5'}]");
	assert_string_equal(cw_json_text(status, "health"), "OK");
	assert_null(cw_json_at(status, "busyPercent"));
}

static void test_a_full_node_keeps_its_owners_and_counts_the_rest(CW_UNUSED void **state)
{
	json_auto_t *status = NULL;
	const json_t *listed;

	for (int i = 1; i < MANY; i++) {
		char pod[16];

		snprintf(pod, sizeof(pod), "p%d", i);
		add_sharer(pod, CW_QOS_GUARANTEED);
	}
	add_owner("db");
	status = describe(false, (struct cw_health){ 0 });
	listed = cw_json_at(status, "containers");
	assert_in_range(json_dumpb(listed, NULL, 0, JSON_COMPACT), 60000,
			CW_CPUNODE_CONTAINERS_SIZE + 1);
	assert_string_equal(cw_json_text(json_array_get(listed, 0), "pod"), "db");
	assert_int_equal(json_array_size(listed) +
				 json_integer_value(cw_json_at(status, "omittedContainers")),
			 MANY);
}

static void test_what_is_worth_a_write(CW_UNUSED void **state)
{
	static const struct {
		const char *before, *now;
		bool differs;
	} cases[] = {
		{ "{'a':[{'busyPercent':50}]}", "{'a':[{'busyPercent':59}]}", false },
		{ "{'a':[{'busyPercent':50}]}", "{'a':[{'busyPercent':40}]}", true },
		{ "{'b':1}", "{'busyPercent':0}", true },
		{ "{'busyPercent':0}", "{}", true },
		{ "{'message':'process 9 (a) can'}", "{'message':'process 123 (a) can'}", false },
		{ "{'message':'process 9 (a) can'}", "{'message':'process 9 (b) can'}", true },
		{ "{'message':'process 9'}", "{'message':'process 9 can'}", true },
		{ "{'cpus':'2-3'}", "{'cpus':'4-5'}", true },
		{ "{'a':[1,2]}", "{'a':[1]}", true },
		{ "{'a':[1]}", "{'a':[1,2]}", true },
		{ "{'a':[]}", "{'a':[]}", false },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(cases); i++) {
		json_auto_t *before = json_from(cases[i].before), *now = json_from(cases[i].now);

		if (cw_cpunode_differs(before, now) != cases[i].differs ||
		    !cw_cpunode_differs(NULL, now))
			fail_msg("%s and %s", cases[i].before, cases[i].now);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		node_test(test_who_is_listed_and_with_what),
		node_test(test_a_new_owner_has_no_load_yet),
		node_test(test_an_observer_claims_no_cpus_for_anyone),
		node_test(test_a_full_node_keeps_its_owners_and_counts_the_rest),
		cmocka_unit_test(test_what_is_worth_a_write),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
