#include "support/dialogue.h"

#include <string.h>

#include "support/dialogue_request.h"

/* Adds to a list that commas separate. */
#define say(text, format, ...)                                                                     \
	cw_error_format(text, "%s%s" format, (text)->message, *(text)->message ? ", " : "",        \
			##__VA_ARGS__)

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
		{ "has rules", target->thread_rules },
	};
	const struct cw_cpuset mems = cw_cpuset_of_word(target->mems);

	for (size_t i = 0; i < CW_ARRAY_SIZE(properties); i++)
		if (properties[i].is_set)
			say(text, "%s", properties[i].words);
	if (target->mems)
		say(text, "mems %s", CW_CPULIST(&mems));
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
		say(text, "%s %dm", cw_placement_name(view->placement),
		    (int)view->info->demand.cpu_milli);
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
			    cw_tuning_format(
				    &(struct cw_tuning){
					    .values[CW_TUNABLE_CPU_C_STATES] =
						    needs.plan.values[CW_CPU_IDLE_STATES][cpu] },
				    CW_TUNABLE_CPU_C_STATES, (char[CW_TUNING_TEXT_SIZE]){ "" }));
}

static void read_memory(CW_UNUSED void *context, CW_UNUSED const struct cw_container_info *info,
			struct cw_memory_facts *facts)
{
	for (int node = 0; node < 2; node++) {
		facts->total.on[node].bytes[CW_PAGES_ORDINARY] = UINT64_C(10) << 30;
		facts->available.on[node].bytes[CW_PAGES_ORDINARY] = (uint64_t)(node ? 10 : 6)
								     << 30;
	}
}

static void set_machine(struct run *run, const char *words)
{
	const struct cw_machine machine = {
		.why_no_partitions = cw_text_has_word(words, "unsafe") ? "unsafe" : NULL,
		.shields_host = cw_text_has_word(words, "host"),
		.choices = &run->choices,
		.shields_with_partitions = cw_text_has_word(words, "shield"),
		.unbalanced = scenario_cpus(cw_text_has_word(words, "isolcpus") ? "7" : ""),
		.lacks_resume_latency = cw_text_has_word(words, "sleepless"),
		.max_thread_priority = 80,
		.memory_nodes = cw_text_has_word(words, "numa") ? 0x3 : 0,
		.binds_memory = cw_text_has_word(words, "local"),
		.kubelet_binds_memory = cw_text_has_word(words, "memory-manager"),
		.read_memory = read_memory,
	};

	run->choices.is_partial = cw_text_has_word(words, "partial");
	cw_allocator_set_machine(run->allocator, &machine);
}

static void add_choice(struct run *run, const char *words)
{
	static const char *const kinds[] = { "cpuset",   "affinity", "setting",
					     "launcher", "policy",   "pages" };
	char cgroup[32], kind[32], cpus[32];
	struct cw_choice choice = { .cgroup = cgroup, .who = cgroup, .how = kind };

	assert_int_equal(sscanf(words, "%31s %31s %31s", cgroup, kind, cpus), 3);
	while (choice.kind < CW_CHOICE_PAGES && strcmp(kinds[choice.kind], kind) != 0)
		choice.kind++;
	choice.cpus = scenario_cpus(cpus);
	choice.is_firm = !cw_text_has_word(words, "weak");
	choice.stops_start = cw_text_has_word("setting launcher", kind);
	choice.needs_all = cw_text_has_word(words, "all");
	assert_int_equal(cw_choices_add(&run->choices, &choice), 0);
}

static int take_batch_step(struct run *run, const char *name, struct cw_error *error)
{
	say(&run->steps, "%s", name);
	if (strcmp(run->failing, name) != 0)
		return 0;
	run->failing = "";
	return cw_fail(error, -EIO, "%s fails", name);
}

static int check(void *run, struct cw_error *error)
{
	return take_batch_step(run, "check", error);
}

static int record(void *run, bool with_batch, struct cw_error *error)
{
	return take_batch_step(run, with_batch ? "record" : "unrecord", error);
}

static int complete(void *run, struct cw_error *error)
{
	return take_batch_step(run, "complete", error);
}

static int track(void *context, struct cw_batch_item *item, struct cw_error *error)
{
	struct run *run = context;

	item->cgroup_id = run->ids[item - run->items];
	return strcmp(run->failing, "track") == 0 ? take_batch_step(run, "track", error) : 0;
}

static int apply(void *context, CW_UNUSED const struct cw_batch *batch,
		 const struct cw_decision *decision, struct cw_error *error)
{
	struct run *run = context;
	int r = decision->has_change ? take_batch_step(run, "kernel", error) : 0;

	if (decision->has_change)
		say_change(run, &decision->change, &run->steps);
	return r;
}

static int transact(struct run *run, struct cw_error *text)
{
	const struct cw_enforcement enforcement = { track, apply, run };
	const struct cw_decision *decision = &run->decision;
	struct cw_answer answer = { 0 };
	int r;

	run->batch.steps = (struct cw_batch_steps){ check, record, complete };
	run->batch.context = run;
	run->steps = (struct cw_error){ "" };
	assert_int_equal(json_array_clear(run->said), 0);
	r = cw_allocator_transact(run->allocator, &run->batch, &enforcement, &answer,
				  &run->decision);
	if (run->batch.refused)
		(void)json_array_append_new(run->said, json_string(answer.refusal.error.message));
	*text = run->steps;
	if (run->batch.refused)
		say(text, "refuses %s", run->batch.refused->container->identity.pod_uid);
	else if (r < 0)
		say(text, "fails");
	for (size_t i = 0; i < decision->incident_count; i++)
		say(text, "%s %s", cw_kind_name(decision->incidents[i].kind),
		    decision->incidents[i].container.pod_uid);
	if (decision->ledger_changed)
		say(text, "saves");
	if (decision->has_freed_cpus)
		say(text, "frees");
	return r;
}

static void say_ledger(const struct run *run, struct cw_error *text)
{
	size_t count;
	const struct cw_assignment *each = cw_ledger_assignments(run->ledger, &count);

	for (; count > 0; count--, each++)
		say(text, "%s=%s", each->pod_uid, CW_CPULIST(&each->cpus));
}

static void say_changed_holds(const struct run *run, struct cw_error *text)
{
	for (const struct cw_hold *hold; (hold = cw_allocator_take_changed_hold(run->allocator));)
		say(text, "%s=%s%s", hold->info.identity.pod_uid,
		    CW_CPULIST(&hold->outcome.cpus.own),
		    *hold->outcome.shortage.message ? " short" : "");
	if (!*text->message)
		say(text, "none");
}

static void say_texts(const json_t *texts, struct cw_error *text)
{
	for (size_t i = 0; i < json_array_size(texts); i++)
		say(text, "%s", json_string_value(json_array_get(texts, i)));
}

static void say_start(struct run *run, const char *name, struct cw_error *text)
{
	static const char *const words[] = { "unknown", "on time", "raced", "late" };

	say(text, "%s", words[cw_allocator_find(run->allocator, id_of(run, name))->start]);
}

static int handle(struct run *run, const char *action, struct cw_error *text)
{
	const struct cw_change *change = &run->decision.change;
	struct cw_answer answer = { 0 };
	int r;

	read_request(run, action);
	run->must_announce = true;
	if (run->request.type == CW_REQUEST_BATCH)
		return transact(run, text);
	r = cw_allocator_handle(run->allocator, &run->request, &answer, &run->decision);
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
		return cw_allocator_new(run->ledger, run->role, &run->allocator);
	}
	if (strcmp(action, "counts") == 0 || cw_text_after(action, "show "))
		say_state(run, cw_text_after(action, "show "), text);
	else if (strcmp(action, "ledger") == 0)
		say_ledger(run, text);
	else if (strcmp(action, "holds") == 0)
		say_changed_holds(run, text);
	else if (strcmp(action, "needs") == 0)
		say_needs(run, text);
	else if (strcmp(action, "said") == 0)
		say_texts(run->said, text);
	else if (cw_text_after(action, "began "))
		say_start(run, cw_text_after(action, "began "), text);
	else if (cw_text_after(action, "chose "))
		add_choice(run, cw_text_after(action, "chose "));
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
	struct run run = { .said = json_array() };
	struct cw_error error;

	if (scenario_ledger(dialogue->machine, dialogue->settings, &run.ledger, &error) < 0)
		fail_msg("%s", error.message);
	run.topology = *cw_ledger_topology(run.ledger);
	for (size_t i = 0; i < CW_ARRAY_SIZE(dialogue->steps) && dialogue->steps[i]; i++)
		if (cw_text_after(dialogue->steps[i], "follow "))
			run.role = CW_ROLE_FOLLOW;
	assert_int_equal(cw_allocator_new(run.ledger, run.role, &run.allocator), 0);
	for (size_t i = 0; i < CW_ARRAY_SIZE(dialogue->steps) && dialogue->steps[i]; i++)
		take_step(&run, dialogue->steps[i]);
	cw_allocator_free(&run.allocator);
	cw_ledger_free(&run.ledger);
	cw_choices_clear(&run.choices);
	json_decref(run.said);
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
