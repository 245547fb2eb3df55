#include "support/dialogue.h"

#include <string.h>

#include "allocate/allocator.h"
#include "base/quantity.h"

#define MAX_NAMES 12

/* Adds to a list that commas separate. */
#define say(text, format, ...)                                                                     \
	cw_error_format(text, "%s%s" format, (text)->message, *(text)->message ? ", " : "",        \
			##__VA_ARGS__)

struct run {
	struct cw_ledger *ledger;
	struct cw_allocator *allocator;
	char names[MAX_NAMES][CW_NAME_SIZE]; /* by cgroup id */
	struct cw_topology topology;
	struct cw_kubelet_decisions kubelet;
	struct cw_assignment kubelet_assignments[MAX_NAMES];

	/* The last request and what it points to, for an undo. */
	char words[200];
	struct cw_request request;
	struct cw_container_info info;
	struct cw_pod_spec pod;
	struct cw_container_spec containers[MAX_NAMES];
	struct cw_decision decision;
	struct cw_assignment before; /* from its answer, for a withdrawal */
	struct cw_policy_config config;

	bool must_announce; /* for the last request, unless the next step undoes it */
	bool is_paused;
	struct cw_error news;
};

static uint64_t id_of(struct run *run, const char *name)
{
	uint64_t id = 1;

	while (id < MAX_NAMES - 1 && run->names[id][0] && strcmp(run->names[id], name) != 0)
		id++;
	assert_true(cw_text_copy(run->names[id], CW_NAME_SIZE, name));
	return id;
}

static struct cw_identity identity_of(char *word)
{
	struct cw_identity identity = { 0 };

	word = strsep(&word, "'");
	assert_true(cw_text_copy(identity.pod_uid, CW_NAME_SIZE, strsep(&word, "/")));
	assert_true(cw_text_copy(identity.name, CW_NAME_SIZE, word ?: "main"));
	return identity;
}

static struct cw_container_spec *add_to_pod(struct run *run, const char *name, const char *amount)
{
	struct cw_container_spec *spec = &run->containers[run->pod.container_count++];

	*spec = (struct cw_container_spec){ .name = name };
	if (cw_text_after(name, "init"))
		spec->kind = CW_CONTAINER_INIT;
	assert_int_equal(cw_quantity_parse_milli(amount, &spec->cpu_milli), 0);
	return spec;
}

static void set_flag(struct cw_container_info *info, const char *word)
{
	const struct {
		const char *word;
		bool *field;
	} flags[] = {
		{ "peers", &info->has_peers },
		{ "ineligible", &info->ineligible },
		{ "system", &info->may_use_reserved },
		{ "pause", &info->is_pause },
		{ "privileged", &info->privileged },
		{ "unidentified", &info->unidentified },
		{ "new", &info->is_new },
		{ "starting", &info->is_starting },
		{ "in-pod", &info->in_pod_cgroup },
		{ "sandboxed", &info->is_sandboxed },
		{ "monitor", &info->is_monitor },
		{ "platform", &info->is_platform },
		{ "foreign", &info->has_foreign_cpuset },
		{ "unlisted", &info->may_not_tune },
		{ "crio", &info->runtime_tunes },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(flags); i++) {
		if (strcmp(flags[i].word, word) == 0) {
			*flags[i].field = true;
			return;
		}
	}
	fail_msg("unknown flag %s", word);
}

static bool read_tunable(struct run *run, const char *key, const char *value)
{
	for (enum cw_tunable tunable = 0; tunable < CW_TUNABLE_COUNT; tunable++) {
		if (strcmp(key, cw_tunables[tunable].name) != 0)
			continue;
		if (cw_tuning_set(&run->info.tuning, tunable, "", value ?: "enable",
				  &(struct cw_error){ "" }) < 0)
			run->info.tuning.values[tunable] = CW_TUNING_MALFORMED;
		return true;
	}
	return false;
}

static void read_detail(struct run *run, char *value)
{
	const char *key = strsep(&value, "=");

	if (read_tunable(run, key, value))
		return;
	if (strcmp(key, "late") == 0) {
		run->request.is_late = true;
	} else if (!value) {
		set_flag(&run->info, key);
	} else if (strcmp(key, "created") == 0) {
		run->info.created = strtol(value, NULL, 10);
	} else if (strcmp(key, "on") == 0) {
		run->request.found_cpus = scenario_cpus(value);
	} else if (strcmp(key, "given") == 0) {
		run->info.runtime_cpus = scenario_cpus(value);
	} else if (strcmp(key, "cpuset") == 0) {
		run->info.cpuset = scenario_cpus(value);
	} else if (strcmp(key, "claim") == 0) {
		int node = (int)strtol(value, &value, 10), count = (int)strtol(value + 1, NULL, 10);

		run->info.per_node.on[node] = count;
		run->info.per_node.total += count;
	} else if (strcmp(key, "device") == 0) {
		cw_container_add_device(&run->info, scenario_cpus(value).words[0]);
	} else {
		assert_int_equal(key[0], '+');
		add_to_pod(run, key + 1, value);
		run->info.has_peers = true;
		run->request.pod = &run->pod;
	}
}

static void read_container(struct run *run, char *rest)
{
	struct cw_container_info *info = &run->info;
	char *amount = strsep(&rest, " "), *name = strsep(&amount, "=");
	const struct cw_container_spec *spec;

	if (cw_request_has_cgroup(&run->request))
		run->request.cgroup_id = id_of(run, name);
	*info = (struct cw_container_info){ .identity = identity_of(name) };
	info->qos = cw_text_after(name, "burstable")    ? CW_QOS_BURSTABLE
		    : cw_text_after(name, "besteffort") ? CW_QOS_BEST_EFFORT
							: CW_QOS_GUARANTEED;
	run->pod = (struct cw_pod_spec){ .uid = info->identity.pod_uid,
					 .qos = info->qos,
					 .containers = run->containers };
	spec = add_to_pod(run, info->identity.name, amount ?: "0");
	info->kind = spec->kind;
	info->cpu_milli = spec->cpu_milli;
	run->request.container = info;
	while (rest)
		read_detail(run, strsep(&rest, " "));
}

static void read_cgroup(struct run *run, char *rest)
{
	run->request.cgroup_id = rest ? id_of(run, rest) : 0;
}

static void read_pod(struct run *run, char *rest)
{
	run->request.pod_uid = strsep(&rest, " ");
	run->request.withholds_cpus = rest != NULL;
}

static void read_decisions(struct run *run, char *rest)
{
	run->kubelet = (struct cw_kubelet_decisions){
		.shared = scenario_cpus(strsep(&rest, " ")),
		.assignments = run->kubelet_assignments,
		.stamp.inode = run->kubelet.stamp.inode + 1,
	};
	while (rest) {
		struct cw_assignment *each = &run->kubelet_assignments[run->kubelet.count++];
		struct cw_identity identity = identity_of(strsep(&rest, "="));

		memcpy(each->pod_uid, identity.pod_uid, CW_NAME_SIZE);
		memcpy(each->container, identity.name, CW_NAME_SIZE);
		each->cpus = scenario_cpus(strsep(&rest, " "));
	}
	run->request.decisions = &run->kubelet;
}

static void read_online(struct run *run, char *rest)
{
	run->topology.online = scenario_cpus(rest);
	run->request.online = &run->topology.online;
}

static void read_topology(struct run *run, char *rest)
{
	read_online(run, rest);
	run->request.topology = &run->topology;
}

static void read_reservation(struct run *run, char *rest)
{
	run->config = *cw_ledger_config(run->ledger);
	run->config.reserved_cpus = scenario_cpus(rest);
	run->request.config = &run->config;
}

static void read_request(struct run *run, const char *action)
{
	static const struct {
		const char *word;
		enum cw_request_type type;
		void (*read)(struct run *run, char *rest);
	} verbs[] = {
		{ "admit", CW_REQUEST_ADMIT, read_container },
		{ "start", CW_REQUEST_START, read_container },
		{ "arrive", CW_REQUEST_ARRIVE, read_container },
		{ "resize", CW_REQUEST_RESIZE, read_container },
		{ "reclaim", CW_REQUEST_RECLAIM, read_container },
		{ "withdraw", CW_REQUEST_WITHDRAW, read_container },
		{ "stop", CW_REQUEST_STOP, read_cgroup },
		{ "found", CW_REQUEST_POD_FOUND, read_pod },
		{ "init-done", CW_REQUEST_INIT_DONE, read_pod },
		{ "ended", CW_REQUEST_POD_ENDED, read_pod },
		{ "follow", CW_REQUEST_FOLLOW, read_decisions },
		{ "online", CW_REQUEST_HOTPLUG, read_topology },
		{ "unreadable", CW_REQUEST_HOTPLUG, read_online },
		{ "reserve", CW_REQUEST_CONFIGURE, read_reservation },
		{ "synced", CW_REQUEST_SYNCED, NULL },
		{ "retry", CW_REQUEST_RETRY, read_cgroup },
	};
	char *rest = run->words;

	assert_true(cw_text_copy(run->words, sizeof(run->words), action));
	action = strsep(&rest, " ");
	for (size_t i = 0; i < CW_ARRAY_SIZE(verbs); i++) {
		if (strcmp(verbs[i].word, action) != 0)
			continue;
		run->request = (struct cw_request){ .type = verbs[i].type, .before = &run->before };
		if (verbs[i].read)
			verbs[i].read(run, rest);
		return;
	}
	fail_msg("unknown request %s", action);
}

static void say_change(const struct run *run, const struct cw_change *change, struct cw_error *text)
{
	for (size_t i = 0; i < change->count; i++) {
		const struct cw_target *target = change->targets[i];

		say(text, "%s=%s%s%s", run->names[target->cgroup_id],
		    cw_target_has_cpus(target) ? CW_CPULIST(&target->owned) : "any",
		    target->uses_shared ? "shared" : "", target->uses_reserved ? "+reserved" : "");
	}
	if (change->pools_changed)
		say(text, "pool %s",
		    cw_cpuset_is_empty(&change->pools.shared) ? "empty"
							      : CW_CPULIST(&change->pools.shared));
	if (!cw_cpuset_is_empty(&change->claimed))
		say(text, "claims %s", CW_CPULIST(&change->claimed));
}

static void say_decision(const struct run *run, int r, const struct cw_answer *answer,
			 struct cw_error *text)
{
	const struct cw_decision *decision = &run->decision;
	const char *verb = answer->exclusive ? "owns" : answer->waiting ? "waits on" : "shares";

	if (r < 0)
		say(text, "%s",
		    run->request.container ? cw_refusal_reason_name(answer->refusal.reason)
					   : "fails");
	if (run->request.container)
		say(text, "%s %s", verb,
		    cw_cpuset_is_empty(&answer->cpus) ? "nothing" : CW_CPULIST(&answer->cpus));
	if (decision->has_change)
		say_change(run, &decision->change, text);
	for (size_t i = 0; i < decision->incident_count; i++) {
		const struct cw_incident *incident = &decision->incidents[i];

		say(text, "%s %s%s%s", cw_kind_name(incident->kind), incident->container.pod_uid,
		    incident->victim.name[0] ? " on " : "", CW_CPULIST(&incident->wanted));
	}
	for (size_t i = 0; i < decision->adopted_count; i++)
		say(text, "adopts %s", run->names[decision->adopted[i]->target.cgroup_id]);
	if (decision->ledger_changed)
		say(text, "saves");
	if (!*text->message)
		say(text, "%s", decision->has_change ? "looks again" : "nothing");
}

static void say_properties(const struct cw_target *target, struct cw_error *text)
{
	const struct {
		const char *words;
		bool is_set;
	} properties[] = {
		{ "lifts quota", target->quota == CW_QUOTA_LIFT },
		{ "restores quota", target->quota == CW_QUOTA_RESTORE },
		{ "parent's too", target->parent_has_quota },
		{ "was as found", target->original == CW_ORIGINAL_FOUND },
		{ "was empty", target->original == CW_ORIGINAL_EMPTY },
		{ "starting", target->is_starting },
		{ "unwatched", !target->watches_tasks },
		{ "may leave", target->tasks_may_leave },
		{ "mixed", target->uses_mixed },
		{ "root", target->partition == CW_PARTITION_ROOT },
		{ "isolated", target->partition == CW_PARTITION_ISOLATED },
		{ "may ask for reserved", target->tasks_may_ask_for_reserved },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(properties); i++)
		if (properties[i].is_set)
			say(text, "%s", properties[i].words);
}

/* Of one container, or if `name` is NULL the counts. */
static void say_state(struct run *run, const char *name, struct cw_error *text)
{
	CW_AUTO_FREE struct cw_snapshot *snapshot = cw_allocator_snapshot(run->allocator);

	if (!name)
		say(text, "%d asked, %d refused", (int)snapshot->pinning_requests,
		    (int)snapshot->pinning_errors);
	if (name && strcmp(name, "reserved") == 0)
		say(text, "'%s', waiting '%s'", CW_CPULIST(&snapshot->reserved),
		    CW_CPULIST(&snapshot->reserved_waiting));
	for (size_t i = 0; name && i < snapshot->container_count; i++) {
		const struct cw_container_view *view = &snapshot->containers[i];
		uint64_t id = view->status.cgroup_id;

		if (id != id_of(run, name))
			continue;
		say(text, "%s %dm", cw_placement_name(view->placement), (int)view->info->cpu_milli);
		if (view->missing_cpus)
			say(text, "lacks %d", view->missing_cpus);
		say_properties(&cw_allocator_find(run->allocator, id)->target, text);
		for (int tunable = 0; view->owner && tunable < CW_TUNABLE_COUNT; tunable++)
			if (view->owner->refusals[tunable])
				say(text, "no %s: %.20s", cw_tunables[tunable].name,
				    view->owner->refusals[tunable]);
	}
}

static void say_needs(const struct run *run, struct cw_error *text)
{
	struct cw_owners_needs needs;

	cw_allocator_needs(run->allocator, &needs);
	say(text, "no irqs '%s', housekeeping '%s', idle '%s'", CW_CPULIST(&needs.without_irqs),
	    CW_CPULIST(&needs.housekeeping), CW_CPULIST(&needs.idle));
	for (int cpu = 0; cpu < CW_MAX_CPUS; cpu++)
		if (needs.plan.values[CW_CPU_IDLE_STATES][cpu])
			say(text, "%d %s", cpu,
			    cw_tuning_format(needs.plan.values[CW_CPU_IDLE_STATES][cpu],
					     (char[CW_TUNING_TEXT_SIZE]){ "" }));
}

static void set_machine(struct run *run, const char *words)
{
	const struct cw_machine machine = {
		.why_no_partitions = cw_text_has_word(words, "unsafe") ? "unsafe" : NULL,
		.shields_with_partitions = cw_text_has_word(words, "shield"),
		.unbalanced = scenario_cpus(cw_text_has_word(words, "isolcpus") ? "7" : ""),
		.lacks_resume_latency = cw_text_has_word(words, "sleepless"),
	};

	cw_allocator_set_machine(run->allocator, &machine);
}

static int handle(struct run *run, const char *action, struct cw_error *text)
{
	const struct cw_change *change = &run->decision.change;
	struct cw_answer answer = { 0 };
	int r;

	read_request(run, action);
	r = cw_allocator_handle(run->allocator, &run->request, &answer, &run->decision);
	run->before = answer.before;
	run->must_announce = true;
	say_decision(run, r, &answer, text);
	if (run->decision.has_change)
		assert_int_equal(change->stamp.inode, run->kubelet.stamp.inode);
	if (run->decision.has_change && cw_request_has_cgroup(&run->request))
		assert_int_equal(change->subject_id, run->request.cgroup_id);
	return r;
}

static void undo(struct run *run, int code, struct cw_error *text)
{
	struct cw_answer answer = { 0 };

	if (!run->decision.change.can_be_undone) {
		say(text, "cannot");
		return;
	}
	cw_allocator_undo(run->allocator, &run->request, code, &answer, &run->decision);
	say_decision(run, run->request.container && code != -ENODEV ? code : 0, &answer, text);
}

static void announce(struct run *run)
{
	struct cw_decision *decision = &run->decision;
	size_t first = decision->incident_count;

	cw_allocator_announce(run->allocator, &run->request, !run->is_paused, decision);
	for (size_t i = first; i < decision->incident_count; i++) {
		const struct cw_incident *incident = &decision->incidents[i];
		bool has_cause = incident->kind == CW_KIND_CHANGE;

		say(&run->news, "%s %s %s>%s%s%s", cw_kind_name(incident->kind),
		    incident->container.pod_uid, CW_CPULIST(&incident->found),
		    CW_CPULIST(&incident->wanted), has_cause ? ": " : "",
		    has_cause ? incident->detail : "");
	}
}

static int perform(struct run *run, const char *action, struct cw_error *text)
{
	if (!cw_text_after(action, "undo") && CW_TAKE(run->must_announce, false))
		announce(run);
	if (strcmp(action, "news") == 0) {
		say(text, "%s", *run->news.message ? run->news.message : "none");
		run->news = (struct cw_error){ "" };
		return 0;
	}
	if (cw_text_has_word("pause resume", action)) {
		run->is_paused = *action == 'p';
		return 0;
	}
	if (strcmp(action, "restart") == 0) {
		cw_allocator_free(&run->allocator);
		return cw_allocator_new(run->ledger, &run->allocator);
	}
	if (strcmp(action, "counts") == 0 || cw_text_after(action, "show "))
		say_state(run, cw_text_after(action, "show "), text);
	else if (strcmp(action, "needs") == 0)
		say_needs(run, text);
	else if (cw_text_after(action, "machine "))
		set_machine(run, action);
	else if (cw_text_after(action, "undo"))
		undo(run, strcmp(action, "undo-gone") == 0 ? -ENODEV : -EBUSY, text);
	else
		return handle(run, action, text);
	return 0;
}

static void take_step(struct run *run, const char *step)
{
	const char *arrow = strstr(step, " -> ");
	CW_AUTO_FREE char *action = strndup(step, arrow ? (size_t)(arrow - step) : strlen(step));
	struct cw_error text = { "" };
	int r = perform(run, action, &text);

	if (arrow ? strcmp(arrow + strlen(" -> "), text.message) != 0 : r < 0)
		fail_msg("\nwanted %s\n   got %s -> %s", step, action, text.message);
}

static void run_dialogue(void **state)
{
	const struct dialogue *dialogue = *state;
	struct run run = { 0 };
	struct cw_error error;

	if (scenario_ledger(dialogue->machine, dialogue->settings, &run.ledger, &error) < 0)
		fail_msg("%s", error.message);
	run.topology = *cw_ledger_topology(run.ledger);
	assert_int_equal(cw_allocator_new(run.ledger, &run.allocator), 0);
	for (size_t i = 0; i < CW_ARRAY_SIZE(dialogue->steps) && dialogue->steps[i]; i++)
		take_step(&run, dialogue->steps[i]);
	cw_allocator_free(&run.allocator);
	cw_ledger_free(&run.ledger);
}

int dialogue_run_all(const struct dialogue *dialogues, size_t count)
{
	CW_AUTO_FREE struct CMUnitTest *tests = calloc(count, sizeof(*tests));

	if (!tests)
		return 1;
	for (size_t i = 0; i < count; i++)
		tests[i] = (struct CMUnitTest){
			.name = dialogues[i].name,
			.test_func = run_dialogue,
			.initial_state = (void *)&dialogues[i],
		};
	return _cmocka_run_group_tests("dialogues", tests, count, NULL, NULL);
}
