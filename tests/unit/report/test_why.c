#include "support/scratch.h"

#include "base/clock.h"
#include "base/json.h"
#include "report/diagnosis.h"
#include "report/timeline.h"
#include "report/why.h"

/* 2026-03-01T03:00:00Z */
#define START (UINT64_C(1772334000) * CW_SECOND)
#define DB_0 "'namespace':'shop','pod':'db-0','name':'main',"

/* Format 1, which every release must read. The minutes from 03:00 to 03:03. */
static const char history[] =
	"[{'until':1772334060000000,'length':60000000," DB_0
	"  'cpus':'2-3','lost':{'tick':60000,'kernel':600,'hypervisor':null},'sibling':6000000},"
	" {'until':1772334061000000,'length':1000000," DB_0
	"  'cpus':'2-3','lost':{'host':70000,'own_threads':9000,'hypervisor':null},"
	"  'longest':50000,'longest_time':1772334060500000,'stints':{"
	"  'host':{'time':1772334060200000,'length':50000,'cpu':2,'thread':7,'command':'backup'},"
	"  'own_threads':{'time':1772334060800000,'length':4000,'cpu':3,'thread':11,"
	"   'command':'helper','waiter_thread':10,'waiter':'poller'}}},"
	" {'until':1772334120000000,'length':120000000,'namespace':'test','pod':'db-0',"
	"  'name':'main','cpus':'6','lost':{'host':999000}},"
	" {'until':1772334120000000,'length':59000000," DB_0
	"  'cpus':'2-3','lost':{'host':59000,'devices':5900,'hypervisor':null},'stints':{"
	"  'host':{'time':1772334100000000,'length':2000,'cpu':2,'thread':8,'command':'backup'}}},"
	" {'until':1772334180000000,'length':60000000," DB_0
	"  'cpus':'4-5','lost':{'host':80000,'quota':1000,'real_time_limit':2000,"
	"  'hypervisor':30000},'stints':{"
	"  'host':{'time':1772334150000000,'length':60000,'cpu':4,'thread':9,'command':'cron'}}},"
	" {'until':1772334180000000,'length':-5,'namespace':'shop','pod':'db-0','lost':{'host':1}},"
	" {'unheard of':true}]";

static struct cw_error error;

static json_t *parse(const char *text)
{
	CW_AUTO_FREE char *copy = strdup(text);

	for (char *c = copy; (c = strchr(c, '\'')); c++)
		*c = '"';
	return json_loads(copy, 0, NULL);
}

static json_t *ask(const char *name, int from, int until)
{
	CW_AUTO(cw_why_clear)
	struct cw_why question = {
		.roster.name = name, .span = { START + from * CW_SECOND, START + until * CW_SECOND }
	};
	json_auto_t *records = parse(history),
		    *events = parse("[{'time':'2026-03-01T03:00:10.000000Z','kind':'drift','victim'"
				    ":{'namespace':'shop','pod':'db-0'}},"
				    " {'time':'2026-03-01T03:00:11.000000Z','kind':'intrusion','"
				    "victim':{'namespace':'shop','pod':'db-0'}},"
				    " {'time':'2026-03-01T03:00:12.000000Z','kind':'escape','"
				    "container':{'pod':'web'}}]");
	struct cw_timeline timeline = { .span = question.span };
	json_t *answer = NULL, *each;
	size_t i;

	json_array_foreach(records, i, each)
		cw_why_take_period(&question, each);
	json_array_foreach(events, i, each)
		if (cw_timeline_admit(&timeline, each))
			cw_why_take_event(&question, each);
	if (cw_why_answer(&question, &answer, &error) == 0)
		cw_diagnose(answer, NULL);
	return answer;
}

static void assert_json(const json_t *value, const char *expected)
{
	json_auto_t *wanted = parse(expected);
	CW_AUTO_FREE char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(4));
	CW_AUTO_FREE char *wanted_text = json_dumps(wanted, JSON_COMPACT | JSON_REAL_PRECISION(4));

	assert_string_equal(text, wanted_text);
}

static const json_t *loss_at(const json_t *answer, size_t place)
{
	return json_array_get(cw_json_at(answer, "losses"), place);
}

static void test_a_span_is_added_up_with_the_worst_first(CW_UNUSED void **state)
{
	json_auto_t *answer = ask("shop/db-0", 0, 180);

	assert_json(
		cw_json_at(answer, "seconds"),
		"{'own_threads':0.009,'throttled':0.003,'container':0.0,'host':0.209,"
		"'kernel':0.0006,'interrupts':0.0659,'hypervisor':0.03,'memory':null,'disk':null}");
	assert_string_equal(cw_json_text(loss_at(answer, 0), "cause"), "host");
	assert_mentions(cw_json_text(loss_at(answer, 0), "cure"), "--shield host");
	assert_string_equal(cw_json_text(loss_at(answer, 1), "kind"), "tick");
	assert_int_equal(json_array_size(cw_json_at(answer, "losses")), 8);
	assert_true(json_is_null(cw_json_at(loss_at(answer, 0), "delayed_seconds")));
	assert_json(cw_json_at(loss_at(answer, 0), "longest"),
		    "[{'time':'2026-03-01T03:02:30.000000Z','seconds':0.06,'cpu':4,'thread':9,"
		    "'command':'cron','container':null,'waiter_thread':null,'waiter':null,"
		    "'vcpu':null,'waiter_vcpu':null},"
		    "{'time':'2026-03-01T03:01:00.200000Z','seconds':0.05,'cpu':2,'thread':7,"
		    "'command':'backup','container':null,'waiter_thread':null,'waiter':null,"
		    "'vcpu':null,'waiter_vcpu':null}]");
	assert_int_equal(json_array_size(cw_json_at(answer, "events")), 1);
	assert_json(cw_json_at(answer, "owners"),
		    "[{'name':'shop/db-0/"
		    "main','cpus':'2-3','from':'2026-03-01T03:00:00.000000Z','until':'2026-03-"
		    "01T03:02:00.000000Z'},"
		    "{'name':'test/db-0/"
		    "main','cpus':'6','from':'2026-03-01T03:00:00.000000Z','until':'2026-03-01T03:"
		    "02:00.000000Z'},"
		    "{'name':'shop/db-0/"
		    "main','cpus':'4-5','from':'2026-03-01T03:02:00.000000Z','until':'2026-03-"
		    "01T03:03:00.000000Z'}]");
}

static void test_a_moment_has_its_share_and_only_its_own_names(CW_UNUSED void **state)
{
	json_auto_t *around = ask("shop/db-0", 55, 66), *later = ask("shop/db-0", 70, 80);

	assert_json(cw_json_at(around, "seconds"),
		    "{'own_threads':0.009,'throttled':0.0,'container':0.0,'host':0.075,"
		    "'kernel':0.00005,'interrupts':0.0055,'hypervisor':null,'memory':null,'disk':"
		    "null}");
	assert_true(json_real_value(cw_json_at(around, "longest_stall_seconds")) == 0.05);
	assert_true(json_real_value(cw_json_at(around, "sibling_busy_seconds")) == 0.5);
	assert_string_equal(
		cw_json_text(json_array_get(cw_json_at(loss_at(around, 1), "longest"), 0),
			     "waiter"),
		"poller");
	assert_json(cw_json_at(around, "events"), "[]");
	assert_json(cw_json_at(loss_at(later, 0), "longest"), "[]");
	assert_true(json_is_null(cw_json_at(later, "longest_stall_time")));
}

static void test_a_name_must_mean_one_pod_of_that_time(CW_UNUSED void **state)
{
	json_auto_t *alone = ask("db-0", 130, 140);

	assert_json(cw_json_at(alone, "containers"), "['shop/db-0/main']");
	assert_null(ask("db-0", 0, 180));
	assert_mentions(error.message, "name one of shop/db-0, test/db-0");
	assert_null(ask("web", 0, 60));
	assert_mentions(error.message,
			"'web' from 2026-03-01T03:00:00Z to 2026-03-01T03:01:00Z; only");
	assert_mentions(error.message, "there are records of shop/db-0/main, test/db-0/main");
	assert_null(ask("db-0", 180, 200));
	assert_mentions(error.message, "no record at all");
}

static void test_what_is_written_is_format_1(CW_UNUSED void **state)
{
	json_auto_t *record = parse(
		"{'until':1772334061000000,'length':1000000," DB_0
		"'cpus':'2-3','lost':{'ipis':700,'disk':9000,'hypervisor':null},"
		"'delayed':{'ipis':600,'disk':9000},"
		"'smis':2,'sibling':5,'longest':50000,'longest_time':1772334060500000,"
		"'stints':{'disk':{'time':1772334060200000,'length':5000,'cpu':2}},'sources':["
		"{'kind':'disk','command':'sda','count':2,'lost':9000,'delayed':9000},"
		"{'kind':'ipis','reason':'per_cpu','function':'f','command':'c',"
		"'workload':'cron.service','count':212,'lost':700,'delayed':600,"
		"'stack':['g','h']}]}");
	CW_AUTO(cw_period_clear) struct cw_period period = { 0 };
	struct cw_identity owner = cw_identity_from_json(record);
	json_auto_t *again = NULL;

	assert_true(cw_period_from_json(record, &period));
	again = cw_period_to_json(&period, &owner, &(struct cw_cpuset){ { 0xc } });
	assert_true(json_equal(again, record));
}

/* The answer for one record of the second from 03:00:00, on a node that has this status. */
static json_t *diagnose(const char *members, const char *status_text)
{
	CW_AUTO(cw_why_clear)
	struct cw_why question = { .roster.name = "db", .span = { START, START + CW_SECOND } };
	json_auto_t *record = parse("{'until':1772334001000000,'length':1000000,'namespace':'shop',"
				    "'pod':'db','name':'c','cpus':'2'}");
	json_auto_t *status = parse(status_text);
	json_t *answer;

	assert_int_equal(json_object_update_new(record, parse(members)), 0);
	cw_why_take_period(&question, record);
	assert_int_equal(cw_why_answer(&question, &answer, &error), 0);
	cw_diagnose(answer, &(struct cw_audit){ ".", cw_diagnosis_cpus(answer), .status = status });
	return answer;
}

static void test_harm_comes_first_and_the_tick_explains_nothing(CW_UNUSED void **state)
{
	static const struct {
		const char *record, *worst;
		bool explains_little;
	} cases[] = {
		{ "{'lost':{'host':900000,'disk':5000},'delayed':{'host':20,'disk':5000}}", "disk",
		  false },
		{ "{'lost':{'host':900000,'kernel':5},'delayed':{}}", "host", true },
		{ "{'lost':{'tick':9000,'kernel':2000},'delayed':{'tick':9000,'kernel':2000}}",
		  "tick", true },
		{ "{'lost':{'tick':9000,'host':2000},'delayed':{'tick':9000,'host':2000},"
		  "'longest':2000,'longest_time':1772334000500000}",
		  "tick", false },
		{ "{'lost':{'tick':9000},'delayed':{'tick':9000},'sources':[{'kind':'tick','reason'"
		  ":'quota'}]}",
		  "tick", false },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(cases); i++) {
		json_auto_t *answer = diagnose(cases[i].record, "{}");

		assert_string_equal(cw_json_text(loss_at(answer, 0), "kind"), cases[i].worst);
		assert_int_equal(json_is_true(cw_json_at(answer, "little_is_explained")),
				 cases[i].explains_little);
	}
}

#define LOST(kind, source)                                                                         \
	"{'lost':{'" kind "':5000},'delayed':{},'sources':[{'kind':'" kind "'" source "}]}"
#define WAITED "{'shares':true,'cpus':'','lost':{'container':5000},'delayed':{}}"
#define SHIELDS "'shields':{'host':{'enabled':true},'irq':{'enabled':true}}"
#define CROWDED "Give it more CPUs, or have it run fewer busy threads."
#define DB "'containers':[{'namespace':'shop','pod':'db','name':'c',"

static void test_a_cure_is_not_yet_applied_and_fits_the_step(CW_UNUSED void **state)
{
	static const char *const cases[][3] = {
		{ LOST("host", ""), "{}", "Give the agent --shield host." },
		{ LOST("host", ""), "{'step':'allocate','shields':{'irq':{'enabled':true}}}",
		  "Add host to the Helm value shields." },
		{ LOST("host", ""), "{'step':'observe','mode':'observing','allocator':'kubelet'}",
		  "Set the Helm value step to follow-kubelet; add host to the Helm value "
		  "shields." },
		{ LOST("kernel", ",'command':'kcompactd0'"), "{'step':'allocate'}",
		  "Add host and irq to the Helm value shields." },
		{ LOST("host", ",'workload':'cron.service'"), "{" SHIELDS "}",
		  "Look in 'cpuwarden events' for what lets cron.service onto these CPUs." },
		{ LOST("kernel", ",'command':'kcompactd0'"), "{}",
		  "Give the agent --shield host,irq." },
		{ LOST("kernel", ",'command':'kcompactd0'"), "{" SHIELDS "}",
		  "No further cure is known." },
		{ LOST("kernel", ",'reason':'per_cpu','workload':'a/b/c'"), "{}",
		  "Stop a/b/c, or have it do this less often." },
		{ LOST("tick", ",'reason':'quota'"), "{}",
		  "Remove the CPU quota of its cgroup or one above it, which takes effect when the "
		  "thread next sleeps." },
		{ LOST("host", ",'workload':'cron.service'"), "{}",
		  "Give the agent --shield host; if cron.service pins itself to these CPUs, move "
		  "it to other CPUs before you do that." },
		{ LOST("host", ",'workload':'cron.service'"),
		  "{" SHIELDS "," DB "'conditions':[{'type':'Alone','status':true}]}]}",
		  "Nothing is left to do, since a shield now keeps them off its CPUs." },
		{ LOST("ipis", ",'workload':'init.scope'"), "{}", "No further cure is known." },
		{ LOST("ipis", ",'workload':'a/b/c','command':'cpuwarden'"), "{}",
		  "No further cure is known." },
		{ LOST("softirqs", ",'workload':'shop/db/c','function':'NET_RX_SOFTIRQ'"), "{}",
		  "This is the kernel's work for the workload's own network or disk traffic, and "
		  "is normal; to cut it, do that I/O from a thread on another CPU." },
		{ LOST("softirqs", ",'function':'process_timeout'"), "{}",
		  "Boot with nohz_full=2,5." },
		{ LOST("own_threads", ""), "{}", CROWDED },
		{ "{'cpus':'2-3','lost':{'own_threads':5000}}",
		  "{" DB "'tuning':{'thread':'a=own'}}]}", CROWDED },
		{ "{'cpus':'2-3','lost':{'own_threads':5000}}", "{}",
		  "If it has a CPU for each busy thread, keep those threads apart, as with "
		  "--thread 'NAME=own' --thread '*=rest'; otherwise give it more CPUs." },
		{ "{'lost':{'tick':50,'host':900},'delayed':{'tick':50},'sources':["
		  "{'kind':'tick','reason':'threads'}]}",
		  "{}", "Give the agent --shield host." },
		{ LOST("ipis", ",'function':'sched_ttwu_pending','workload':'client.service'"),
		  "{}", "No further cure is known." },
		{ LOST("devices", ",'function':'arch_timer_handler_virt'"), "{}",
		  "Boot with nohz_full=2,5." },
		{ LOST("devices", ",'command':'eth0'"), "{" SHIELDS "}",
		  "No further cure is known." },
		{ LOST("devices", ",'command':'nvme0q3'"),
		  "{" SHIELDS
		  ",'shield_faults':[{'fault':'unmovable','name':'interrupt 9 (nvme0q3)'}]}",
		  "Do the I/O of nvme0q3 from a thread on another CPU." },
		{ LOST("tick", ""), "{}", "Boot with nohz_full=2,5." },
		{ LOST("softirqs", ",'function':'RCU_SOFTIRQ'"), "{}",
		  "Boot with nohz_full=2,5; boot with rcu_nocbs=2." },
		{ WAITED, "{'step':'observe','mode':'observing'," DB "'placement':'exclusive'}]}",
		  "Set the Helm value step to allocate." },
		{ WAITED, "{" DB "'placement':'unplaced'}]}",
		  "Free CPUs for it, since it has asked for some of its own." },
	};

	scratch_write("sys/devices/system/cpu/nohz_full", "5\n");
	for (size_t i = 0; i < CW_ARRAY_SIZE(cases); i++) {
		json_auto_t *answer = diagnose(cases[i][0], cases[i][1]);

		assert_string_equal(cw_json_text(loss_at(answer, 0), "cure"), cases[i][2]);
	}
}

static void test_only_its_false_conditions_are_given(CW_UNUSED void **state)
{
	json_auto_t *answer = diagnose(
		LOST("host", ""),
		"{" DB "'conditions':["
		"{'type':'Placed','status':true},{'type':'Alone','status':false,'message':'m'},"
		"{'type':'FromStart','status':null}]},{'pod':'web','conditions':[{'status':false}]}"
		"]}");

	assert_json(cw_json_at(answer, "false_conditions"),
		    "[{'container':'shop/db/c','type':'Alone','message':'m'}]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_span_is_added_up_with_the_worst_first),
		cmocka_unit_test(test_a_moment_has_its_share_and_only_its_own_names),
		cmocka_unit_test(test_a_name_must_mean_one_pod_of_that_time),
		cmocka_unit_test(test_what_is_written_is_format_1),
		scratch_test(test_harm_comes_first_and_the_tick_explains_nothing),
		scratch_test(test_a_cure_is_not_yet_applied_and_fits_the_step),
		scratch_test(test_only_its_false_conditions_are_given),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
