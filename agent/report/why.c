#include "report/why.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/json.h"
#include "model/thread_rule.h"
#include "report/incident.h"

#define MAX_SAMPLES 3
#define MAX_EVENTS 10
#define MAX_SOURCES 256
#define SOURCES_PER_LOSS 10
/* Periods that are closer than this follow on from each other. */
#define GAP_NS (100 * CW_MILLISECOND)

static void forget_losses(struct cw_why *question)
{
	cw_period_clear(&question->sum);
	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++) {
		json_decref(CW_TAKE_PTR(question->samples[loss]));
		question->was_known[loss] = question->lacks_delay[loss] = false;
	}
}

void cw_why_clear(struct cw_why *question)
{
	forget_losses(question);
	cw_roster_clear(&question->roster);
	json_decref(CW_TAKE_PTR(question->intervals));
	json_decref(CW_TAKE_PTR(question->open_intervals));
	json_decref(CW_TAKE_PTR(question->pool_changes));
	json_decref(CW_TAKE_PTR(question->events));
}

static bool is_within(const struct cw_span *span, uint64_t time_ns, uint64_t length_ns)
{
	return time_ns < span->until_ns && time_ns + length_ns > span->from_ns;
}

/* Keeps only the latest few. */
static void append_recent(json_t **list, json_t *item)
{
	*list = *list ?: json_array();
	(void)json_array_append(*list, item);
	if (json_array_size(*list) > MAX_EVENTS)
		(void)json_array_remove(*list, 0);
}

static uint64_t end_of(const json_t *interval)
{
	return (uint64_t)json_integer_value(cw_json_at(interval, "until"));
}

/* The owner's last interval, if that was on these CPUs. */
static json_t *last_interval(const struct cw_why *question, const char *name, const char *cpus)
{
	json_t *last = cw_json_at(question->open_intervals, name);

	return last && strcmp(cw_json_text(last, "cpus"), cpus) == 0 ? last : NULL;
}

static void add_interval(struct cw_why *question, const char *name, const char *cpus,
			 const struct cw_span *part)
{
	json_t *last = last_interval(question, name, cpus);

	if (last && part->from_ns < end_of(last) + GAP_NS) {
		(void)json_integer_set(cw_json_at(last, "until"),
				       (json_int_t)MAX(part->until_ns, end_of(last)));
		return;
	}
	question->intervals = question->intervals ?: json_array();
	question->open_intervals = question->open_intervals ?: json_object();
	last = json_pack("{so ss sI sI}", "name", cw_json_from_text(name), "cpus", cpus, "from",
			 (json_int_t)part->from_ns, "until", (json_int_t)part->until_ns);
	(void)json_object_set(question->open_intervals, name, last);
	/* A sharer has no CPUs to list. */
	if (*cpus)
		(void)json_array_append(question->intervals, last);
	json_decref(last);
}

static bool has_same_culprit(const json_t *a, const json_t *b)
{
	return strcmp(cw_json_text(a, "command"), cw_json_text(b, "command")) == 0 &&
	       strcmp(cw_json_text(a, "container"), cw_json_text(b, "container")) == 0;
}

/* Keeps the list in order, the longest first. */
static void add_sample(json_t **list, json_t *sample)
{
	size_t i, place = 0;
	const json_t *each;

	*list = *list ?: json_array();
	json_array_foreach(*list, i, each) {
		bool is_longer = cw_record_ns(each, "length") >= cw_record_ns(sample, "length");

		if (has_same_culprit(each, sample)) {
			if (is_longer)
				return;
			(void)json_array_remove(*list, i);
			break;
		}
		place += is_longer;
	}
	(void)json_array_insert(*list, place, sample);
	(void)json_array_remove(*list, MAX_SAMPLES);
}

static void take_sample(struct cw_why *question, enum cw_loss loss, json_t *sample)
{
	uint64_t time_ns = cw_record_ns(sample, "time"), length_ns = cw_record_ns(sample, "length");

	if (!is_within(&question->span, time_ns, length_ns))
		return;
	add_sample(&question->samples[loss], sample);
	/*
	 * A record's `longest` covers only waits for a CPU, so check the samples of blocking too.
	 */
	if (cw_loss_blocks(loss) && length_ns > question->sum.longest_ns) {
		question->sum.longest_ns = length_ns;
		question->sum.longest_time_ns = time_ns + length_ns;
	}
}

static void add_losses(struct cw_why *question, const struct cw_period *period, uint64_t length_ns)
{
	double share = (double)length_ns / (double)period->length_ns;
	struct cw_period *sum = &question->sum;

	sum->shares = period->shares;
	sum->sibling_ns += (uint64_t)((double)period->sibling_ns * share);
	sum->counts_smis |= period->counts_smis;
	sum->smis += (uint64_t)llround((double)period->smis * share);
	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++) {
		sum->lost_ns[loss] += (uint64_t)((double)period->lost_ns[loss] * share);
		sum->delayed_ns[loss] += (uint64_t)((double)period->delayed_ns[loss] * share);
		question->was_known[loss] |= !period->is_unknown[loss];
		question->lacks_delay[loss] |= period->lacks_delays && period->lost_ns[loss];
		take_sample(question, loss, cw_json_at(period->samples, cw_loss_kinds[loss].name));
	}
	for (size_t i = 0; i < period->sources.count; i++)
		cw_source_list_add(&sum->sources, &period->sources.each[i], share, MAX_SOURCES);
	/* The time of a period's longest stall is known only to the second. */
	if (period->longest_ns > sum->longest_ns &&
	    is_within(&question->span, period->longest_time_ns - CW_SECOND / 2, CW_SECOND)) {
		sum->longest_ns = period->longest_ns;
		sum->longest_time_ns = MIN(MAX(period->longest_time_ns, question->span.from_ns),
					   question->span.until_ns);
	}
}

static void take_period(struct cw_why *question, json_t *record, bool is_open)
{
	const char *cpus = cw_json_text(record, "cpus");
	CW_AUTO(cw_period_clear) struct cw_period period = { 0 };
	struct cw_identity owner;
	struct cw_span part;

	if (!cw_period_from_json(record, &period))
		return;
	part.from_ns = MAX(question->span.from_ns, period.until_ns - period.length_ns);
	part.until_ns = MIN(question->span.until_ns, period.until_ns);
	if (part.from_ns >= part.until_ns)
		return;
	owner = cw_identity_from_json(record);
	if (is_open && end_of(last_interval(question, CW_FULL_NAME(&owner), cpus)) >
			       part.from_ns / 2 + part.until_ns / 2)
		return;
	add_interval(question, CW_FULL_NAME(&owner), cpus, &part);
	if (cw_roster_add(&question->roster, &owner))
		forget_losses(question);
	if (cw_roster_may_mean(&question->roster, &owner))
		add_losses(question, &period, part.until_ns - part.from_ns);
}

static void take_pool_change(struct cw_why *question, const json_t *record)
{
	json_auto_t *change = json_pack(
		"{so ss ss}", "time", cw_json_from_time(cw_record_ns(record, "until")), "before",
		cw_json_text(record, "before"), "cpus", cw_json_text(record, "pool"));

	append_recent(&question->pool_changes, change);
}

void cw_why_take_period(void *question, json_t *record)
{
	if (cw_json_at(record, "pool"))
		take_pool_change(question, record);
	else
		take_period(question, record, false);
}

void cw_why_take_open_period(void *question, json_t *record)
{
	take_period(question, record, true);
}

static bool is_meant(const struct cw_why *question, const json_t *event, const char *role)
{
	struct cw_identity container = cw_identity_from_json(cw_json_at(event, role));

	return cw_roster_means(&question->roster, &container);
}

void cw_why_take_event(void *context, json_t *event)
{
	struct cw_why *question = context;

	/* Intrusions are left out, because the losses already name their intruders. */
	if ((!is_meant(question, event, "container") && !is_meant(question, event, "victim")) ||
	    strcmp(cw_json_text(event, "kind"), cw_kind_name(CW_KIND_INTRUSION)) == 0)
		return;
	append_recent(&question->events, event);
}

static json_t *vcpu_json(const json_t *sample, const char *name)
{
	int vcpu = cw_vcpu_of_thread(cw_json_text(sample, name));

	return vcpu < 0 ? json_null() : json_integer(vcpu);
}

static json_t *samples_json(const json_t *samples)
{
	json_t *list = json_array();
	const json_t *each;
	size_t i;

	json_array_foreach(samples, i, each)
		(void)json_array_append_new(
			list,
			json_pack("{so so sO? sO? sO? sO? sO? sO? so so}", "time",
				  cw_json_from_time(cw_record_ns(each, "time")), "seconds",
				  cw_json_from_duration(cw_record_ns(each, "length")), "cpu",
				  cw_json_at(each, "cpu"), "thread", cw_json_at(each, "thread"),
				  "command", cw_json_at(each, "command"), "container",
				  cw_json_at(each, "container"), "waiter_thread",
				  cw_json_at(each, "waiter_thread"), "waiter",
				  cw_json_at(each, "waiter"), "vcpu", vcpu_json(each, "command"),
				  "waiter_vcpu", vcpu_json(each, "waiter")));
	return list;
}

static int by_harm(const void *first, const void *second, void *context)
{
	enum cw_loss a = *(const enum cw_loss *)first, b = *(const enum cw_loss *)second;
	const struct cw_period *sum = context;
	const __u64 *ns = sum->delayed_ns[a] != sum->delayed_ns[b] ? sum->delayed_ns : sum->lost_ns;

	return (ns[a] < ns[b]) - (ns[a] > ns[b]);
}

static json_t *sources_json(const struct cw_source_list *sources, enum cw_loss loss)
{
	json_t *list = json_array();

	for (size_t i = 0; i < sources->count && json_array_size(list) < SOURCES_PER_LOSS; i++)
		if (sources->each[i].loss == loss)
			(void)json_array_append_new(list, cw_source_describe(&sources->each[i]));
	return list;
}

static json_t *loss_json(const struct cw_why *question, enum cw_loss loss)
{
	const struct cw_loss_info *info = &cw_loss_kinds[loss];
	const struct cw_period *sum = &question->sum;

	return json_pack(
		"{ss ss so so ss so so}", "cause", cw_cause_name(info->cause), "kind", info->name,
		"seconds", cw_json_from_duration(sum->lost_ns[loss]), "delayed_seconds",
		question->lacks_delay[loss]
			? json_null()
			: cw_json_from_duration(MIN(sum->delayed_ns[loss], sum->lost_ns[loss])),
		"description", info->words, "longest", samples_json(question->samples[loss]),
		"sources", sources_json(&sum->sources, loss));
}

static json_t *losses_json(const struct cw_why *question)
{
	enum cw_loss order[CW_LOSS_COUNT];
	json_t *list = json_array();

	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++)
		order[loss] = loss;
	qsort_r(order, CW_LOSS_COUNT, sizeof(order[0]), by_harm, (void *)&question->sum);
	cw_source_list_sort(&question->sum.sources);
	for (size_t i = 0; i < CW_LOSS_COUNT; i++)
		if (question->sum.lost_ns[order[i]])
			(void)json_array_append_new(list, loss_json(question, order[i]));
	return list;
}

static json_t *unmeasured_json(const struct cw_why *question)
{
	json_t *list = json_array();

	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++)
		if (!question->was_known[loss])
			(void)json_array_append_new(list, json_string(cw_loss_kinds[loss].name));
	return list;
}

static json_t *seconds_json(const struct cw_why *question)
{
	bool is_unknown[CW_LOSS_COUNT];
	json_t *seconds = json_object();
	uint64_t ns;

	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++)
		is_unknown[loss] = !question->was_known[loss];
	for (enum cw_cause cause = 0; cause < CW_CAUSE_COUNT; cause++)
		(void)json_object_set_new(
			seconds, cw_cause_name(cause),
			cw_cause_sum(cause, question->sum.lost_ns, is_unknown, &ns)
				? cw_json_from_duration(ns)
				: json_null());
	return seconds;
}

static json_t *intervals_json(const json_t *intervals)
{
	json_t *list = json_array();
	const json_t *each;
	size_t i;

	json_array_foreach(intervals, i, each)
		(void)json_array_append_new(
			list, json_pack("{sO sO so so}", "name", cw_json_at(each, "name"), "cpus",
					cw_json_at(each, "cpus"), "from",
					cw_json_from_time((uint64_t)json_integer_value(
						cw_json_at(each, "from"))),
					"until", cw_json_from_time(end_of(each))));
	return list;
}

static int explain_no_match(const struct cw_why *question, struct cw_error *error)
{
	json_auto_t *from = cw_json_from_time(question->span.from_ns);
	json_auto_t *until = cw_json_from_time(question->span.until_ns);

	return cw_fail(error, -ENOENT,
		       "the history has no record of '%.200s' from %.19sZ to %.19sZ; only pods, "
		       "pins and the workloads of 'run' are measured; %s",
		       question->roster.name, json_string_value(from) ?: "",
		       json_string_value(until) ?: "", error->message);
}

bool cw_why_has_match(const struct cw_why *question)
{
	json_auto_t *containers = NULL;

	return cw_roster_resolve(&question->roster, &containers, &(struct cw_error){ "" }) !=
	       -ENOENT;
}

int cw_why_answer(const struct cw_why *question, json_t **answer, struct cw_error *error)
{
	const struct cw_period *sum = &question->sum;
	json_t *containers;
	int r = cw_roster_resolve(&question->roster, &containers, error);

	if (r < 0)
		return r == -ENOENT ? explain_no_match(question, error) : r;
	*answer = json_pack(
		"{so so so so so so so so so so sb so so so}", "containers", containers, "from",
		cw_json_from_time(question->span.from_ns), "until",
		cw_json_from_time(question->span.until_ns), "seconds", seconds_json(question),
		"losses", losses_json(question), "longest_stall_seconds",
		cw_json_from_duration(sum->longest_ns), "longest_stall_time",
		sum->longest_ns ? cw_json_from_time(sum->longest_time_ns) : json_null(),
		"sibling_busy_seconds", cw_json_from_duration(sum->sibling_ns), "owners",
		intervals_json(question->intervals), "events",
		json_incref(question->events) ?: json_array(), "shares", sum->shares,
		"pool_changes", json_incref(question->pool_changes) ?: json_array(), "smis",
		sum->counts_smis ? json_integer((json_int_t)sum->smis) : json_null(),
		"not_measured", unmeasured_json(question));
	return *answer ? 0 : cw_fail_oom(error);
}
