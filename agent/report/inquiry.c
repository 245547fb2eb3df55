#include "report/inquiry.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/json.h"
#include "report/incident.h"

#define MAX_STINTS 3
#define MAX_EVENTS 10
/* Periods that are closer than this follow on from each other. */
#define GAP_NS (100 * CW_MILLISECOND)

void cw_inquiry_clear(struct cw_inquiry *inquiry)
{
	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++)
		json_decref(CW_TAKE_PTR(inquiry->stints[loss]));
	json_decref(CW_TAKE_PTR(inquiry->containers));
	json_decref(CW_TAKE_PTR(inquiry->tenures));
	json_decref(CW_TAKE_PTR(inquiry->open_tenures));
	json_decref(CW_TAKE_PTR(inquiry->events));
}

static bool is_within(const struct cw_span *span, uint64_t time_ns, uint64_t length_ns)
{
	return time_ns < span->until_ns && time_ns + length_ns > span->from_ns;
}

static uint64_t end_of(const json_t *tenure)
{
	return (uint64_t)json_integer_value(cw_json_at(tenure, "until"));
}

static void add_tenure(struct cw_inquiry *inquiry, const char *name, const char *cpus,
		       const struct cw_span *part)
{
	json_t *last = cw_json_at(inquiry->open_tenures, name);

	if (last && strcmp(cw_json_text(last, "cpus"), cpus) == 0 &&
	    part->from_ns < end_of(last) + GAP_NS) {
		(void)json_integer_set(cw_json_at(last, "until"), (json_int_t)part->until_ns);
		return;
	}
	inquiry->tenures = inquiry->tenures ?: json_array();
	inquiry->open_tenures = inquiry->open_tenures ?: json_object();
	last = json_pack("{so ss sI sI}", "name", cw_json_from_text(name), "cpus", cpus, "from",
			 (json_int_t)part->from_ns, "until", (json_int_t)part->until_ns);
	(void)json_object_set(inquiry->open_tenures, name, last);
	(void)json_array_append_new(inquiry->tenures, last);
}

static void add_container(struct cw_inquiry *inquiry, const struct cw_identity *owner)
{
	char pod[CW_FULL_NAME_SIZE];

	snprintf(pod, sizeof(pod), "%s/%s", owner->namespace, owner->pod);
	inquiry->containers = inquiry->containers ?: json_object();
	if (!cw_json_at(inquiry->containers, pod))
		(void)json_object_set_new(inquiry->containers, pod, json_object());
	(void)json_object_set_new(cw_json_at(inquiry->containers, pod), CW_FULL_NAME(owner),
				  json_null());
}

static bool has_same_culprit(const json_t *a, const json_t *b)
{
	return strcmp(cw_json_text(a, "command"), cw_json_text(b, "command")) == 0 &&
	       strcmp(cw_json_text(a, "container"), cw_json_text(b, "container")) == 0;
}

/* Keeps the list in order, the longest first. */
static void add_stint(json_t **list, json_t *stint)
{
	size_t i, place = 0;
	const json_t *each;

	*list = *list ?: json_array();
	json_array_foreach(*list, i, each) {
		bool is_longer = cw_record_ns(each, "length") >= cw_record_ns(stint, "length");

		if (has_same_culprit(each, stint)) {
			if (is_longer)
				return;
			(void)json_array_remove(*list, i);
			break;
		}
		place += is_longer;
	}
	(void)json_array_insert(*list, place, stint);
	(void)json_array_remove(*list, MAX_STINTS);
}

static void add_losses(struct cw_inquiry *inquiry, const struct cw_period *period,
		       uint64_t length_ns)
{
	double share = (double)length_ns / (double)period->length_ns;
	struct cw_period *sum = &inquiry->sum;

	sum->sibling_ns += (uint64_t)((double)period->sibling_ns * share);
	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++) {
		json_t *stint = cw_json_at(period->stints, cw_loss_kinds[loss].name);

		sum->lost_ns[loss] += (uint64_t)((double)period->lost_ns[loss] * share);
		inquiry->was_known[loss] |= !period->is_unknown[loss];
		if (is_within(&inquiry->span, cw_record_ns(stint, "time"),
			      cw_record_ns(stint, "length")))
			add_stint(&inquiry->stints[loss], stint);
	}
	/* Its time is known to the second. */
	if (period->longest_ns > sum->longest_ns &&
	    is_within(&inquiry->span, period->longest_time_ns - CW_SECOND / 2, CW_SECOND)) {
		sum->longest_ns = period->longest_ns;
		sum->longest_time_ns = period->longest_time_ns;
	}
}

void cw_inquiry_take_period(void *context, json_t *record)
{
	CW_AUTO(cw_period_clear) struct cw_period period = { 0 };
	struct cw_inquiry *inquiry = context;
	struct cw_identity owner;
	struct cw_span part;

	if (!cw_period_from_json(record, &period))
		return;
	part.from_ns = MAX(inquiry->span.from_ns, period.until_ns - period.length_ns);
	part.until_ns = MIN(inquiry->span.until_ns, period.until_ns);
	if (part.from_ns >= part.until_ns)
		return;
	owner = cw_identity_from_json(record);
	add_tenure(inquiry, CW_FULL_NAME(&owner), cw_json_text(record, "cpus"), &part);
	if (!cw_identity_answers_to(&owner, inquiry->name))
		return;
	add_container(inquiry, &owner);
	add_losses(inquiry, &period, part.until_ns - part.from_ns);
}

void cw_inquiry_take_event(void *context, json_t *event)
{
	struct cw_inquiry *inquiry = context;

	/* The losses name their intruders. */
	if (!cw_event_is_within(event, &inquiry->span) ||
	    !cw_event_concerns(event, inquiry->name) ||
	    strcmp(cw_json_text(event, "kind"), cw_kind_name(CW_KIND_INTRUSION)) == 0)
		return;
	inquiry->events = inquiry->events ?: json_array();
	(void)json_array_append(inquiry->events, event);
	if (json_array_size(inquiry->events) > MAX_EVENTS)
		(void)json_array_remove(inquiry->events, 0);
}

static json_t *stints_json(const json_t *stints)
{
	json_t *list = json_array();
	const json_t *each;
	size_t i;

	json_array_foreach(stints, i, each)
		(void)json_array_append_new(
			list,
			json_pack("{so so sO? sO? sO? sO? sO? sO?}", "time",
				  cw_json_from_time(cw_record_ns(each, "time")), "seconds",
				  cw_json_from_duration(cw_record_ns(each, "length")), "cpu",
				  cw_json_at(each, "cpu"), "thread", cw_json_at(each, "thread"),
				  "command", cw_json_at(each, "command"), "container",
				  cw_json_at(each, "container"), "waiter_thread",
				  cw_json_at(each, "waiter_thread"), "waiter",
				  cw_json_at(each, "waiter")));
	return list;
}

static int by_time_lost(const void *a, const void *b, void *context)
{
	const __u64 *lost_ns = context;
	uint64_t first = lost_ns[*(const enum cw_loss *)a],
		 second = lost_ns[*(const enum cw_loss *)b];

	return (first < second) - (first > second);
}

static json_t *losses_json(const struct cw_inquiry *inquiry)
{
	enum cw_loss order[CW_LOSS_COUNT];
	json_t *list = json_array();

	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++)
		order[loss] = loss;
	qsort_r(order, CW_LOSS_COUNT, sizeof(order[0]), by_time_lost, (void *)inquiry->sum.lost_ns);
	for (size_t i = 0; i < CW_LOSS_COUNT && inquiry->sum.lost_ns[order[i]]; i++) {
		const struct cw_loss_info *info = &cw_loss_kinds[order[i]];

		(void)json_array_append_new(
			list, json_pack("{ss ss so ss ss so}", "cause", cw_cause_name(info->cause),
					"kind", info->name, "seconds",
					cw_json_from_duration(inquiry->sum.lost_ns[order[i]]),
					"description", info->words, "cure", info->cure, "longest",
					stints_json(inquiry->stints[order[i]])));
	}
	return list;
}

static json_t *seconds_json(const struct cw_inquiry *inquiry)
{
	bool is_unknown[CW_LOSS_COUNT];
	json_t *seconds = json_object();
	uint64_t ns;

	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++)
		is_unknown[loss] = !inquiry->was_known[loss];
	for (enum cw_cause cause = 0; cause < CW_CAUSE_COUNT; cause++)
		(void)json_object_set_new(seconds, cw_cause_name(cause),
					  cw_cause_sum(cause, inquiry->sum.lost_ns, is_unknown, &ns)
						  ? cw_json_from_duration(ns)
						  : json_null());
	return seconds;
}

static json_t *tenures_json(const json_t *tenures)
{
	json_t *list = json_array();
	const json_t *each;
	size_t i;

	json_array_foreach(tenures, i, each)
		(void)json_array_append_new(
			list, json_pack("{sO sO so so}", "name", cw_json_at(each, "name"), "cpus",
					cw_json_at(each, "cpus"), "from",
					cw_json_from_time((uint64_t)json_integer_value(
						cw_json_at(each, "from"))),
					"until", cw_json_from_time(end_of(each))));
	return list;
}

static json_t *keys_of(json_t *object)
{
	json_t *list = json_array(), *value;
	const char *key;

	json_object_foreach(object, key, value)
		(void)json_array_append_new(list, json_string(key));
	return list;
}

static void append_keys(struct cw_error *error, json_t *object)
{
	const char *key, *separator = "";
	json_t *value;

	json_object_foreach(object, key, value)
		cw_error_format(error, "%s%s %s", error->message, CW_TAKE(separator, ","), key);
}

static int explain_no_match(const struct cw_inquiry *inquiry, struct cw_error *error)
{
	json_auto_t *from = cw_json_from_time(inquiry->span.from_ns);
	json_auto_t *until = cw_json_from_time(inquiry->span.until_ns);

	cw_error_format(
		error, "the history has no exclusive CPUs of '%.200s' from %.19sZ to %.19sZ; %s",
		inquiry->name, json_string_value(from) ?: "", json_string_value(until) ?: "",
		inquiry->open_tenures ? "it has those of" : "it has nobody's");
	append_keys(error, inquiry->open_tenures);
	return -ENOENT;
}

int cw_inquiry_answer(const struct cw_inquiry *inquiry, json_t **answer, struct cw_error *error)
{
	const struct cw_period *sum = &inquiry->sum;

	if (!inquiry->containers)
		return explain_no_match(inquiry, error);
	if (json_object_size(inquiry->containers) > 1) {
		cw_error_format(error, "'%.200s' could mean more than one; name one of",
				inquiry->name);
		append_keys(error, inquiry->containers);
		return -ENOTUNIQ;
	}
	*answer = json_pack("{so so so so so so so so so so}", "containers",
			    keys_of(json_object_iter_value(json_object_iter(inquiry->containers))),
			    "from", cw_json_from_time(inquiry->span.from_ns), "until",
			    cw_json_from_time(inquiry->span.until_ns), "seconds",
			    seconds_json(inquiry), "losses", losses_json(inquiry),
			    "longest_stall_seconds", cw_json_from_duration(sum->longest_ns),
			    "longest_stall_time",
			    sum->longest_ns ? cw_json_from_time(sum->longest_time_ns) : json_null(),
			    "sibling_busy_seconds", cw_json_from_duration(sum->sibling_ns),
			    "owners", tenures_json(inquiry->tenures), "events",
			    json_incref(inquiry->events) ?: json_array());
	return *answer ? 0 : cw_fail_oom(error);
}
