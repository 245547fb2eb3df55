#include "report/period.h"

#include "base/clock.h"
#include "base/json.h"

#define OWNERS_SOURCES 32
#define SHARERS_SOURCES 12
/* The bytes of a record that its sources may take. */
#define OWNERS_SOURCES_SIZE 1400
#define SHARERS_SOURCES_SIZE 700

void cw_period_clear(struct cw_period *period)
{
	json_decref(period->samples);
	cw_source_list_clear(&period->sources);
	*period = (struct cw_period){ 0 };
}

static void keep_if_longer(struct cw_period *period, const char *name, json_t *sample)
{
	if (cw_record_ns(sample, "length") <=
	    cw_record_ns(cw_json_at(period->samples, name), "length"))
		return;
	period->samples = period->samples ?: json_object();
	(void)json_object_set(period->samples, name, sample);
}

/* Each is left out of a record if it is not known. */
static json_t *name_json(const char command[CW_ABI_COMMAND_SIZE])
{
	char text[CW_ABI_COMMAND_SIZE];

	snprintf(text, sizeof(text), "%.*s", CW_ABI_COMMAND_SIZE - 1, command);
	return *text ? cw_json_from_text(text) : NULL;
}

static json_t *id_json(__u32 id)
{
	return id ? json_integer(id) : NULL;
}

static json_t *length_json(uint64_t ns)
{
	return ns ? cw_record_time(ns) : NULL;
}

void cw_period_add_sample(struct cw_period *period, const struct cw_sample *sample,
			  const struct cw_identity *container, uint64_t time_ns)
{
	json_auto_t *entry = json_pack(
		"{so so si so* so* so* so* so*}", "time", cw_record_time(time_ns), "length",
		cw_record_time(sample->length_ns), "cpu", (int)sample->cpu, "thread",
		id_json(sample->tid), "command", name_json(sample->command), "container",
		container ? cw_json_from_text(CW_FULL_NAME(container)) : NULL, "waiter_thread",
		id_json(sample->waiter_tid), "waiter", name_json(sample->waiter));

	keep_if_longer(period, cw_loss_kinds[sample->loss].name, entry);
}

void cw_period_add_source(struct cw_period *period, const struct cw_source *source)
{
	cw_source_list_add(&period->sources, source, 1,
			   period->shares ? SHARERS_SOURCES : OWNERS_SOURCES);
}

void cw_period_extend(struct cw_period *period, const struct cw_period *next)
{
	const char *name;
	json_t *sample;

	period->length_ns += next->length_ns;
	period->until_ns = next->until_ns;
	period->sibling_ns += next->sibling_ns;
	period->shares = next->shares;
	period->counts_smis |= next->counts_smis;
	period->smis += next->smis;
	for (size_t i = 0; i < next->sources.count; i++)
		cw_period_add_source(period, &next->sources.each[i]);
	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++) {
		period->lost_ns[loss] += next->lost_ns[loss];
		period->delayed_ns[loss] += next->delayed_ns[loss];
		period->is_unknown[loss] = next->is_unknown[loss] && !period->lost_ns[loss];
	}
	if (next->longest_ns > period->longest_ns) {
		period->longest_ns = next->longest_ns;
		period->longest_time_ns = next->longest_time_ns;
	}
	json_object_foreach(next->samples, name, sample)
		keep_if_longer(period, name, sample);
}

json_t *cw_period_to_json(const struct cw_period *period, const struct cw_identity *owner,
			  const struct cw_cpuset *cpus)
{
	size_t room = period->shares ? SHARERS_SOURCES_SIZE : OWNERS_SOURCES_SIZE;
	json_t *lost = json_object(), *delayed = json_object();

	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++) {
		const char *name = cw_loss_kinds[loss].name;

		if (period->is_unknown[loss] || period->lost_ns[loss])
			(void)json_object_set_new(lost, name,
						  period->is_unknown[loss]
							  ? json_null()
							  : cw_record_time(period->lost_ns[loss]));
		if (period->delayed_ns[loss])
			(void)json_object_set_new(delayed, name,
						  cw_record_time(period->delayed_ns[loss]));
	}
	return json_pack(
		"{so so so so so so so so so* so* so* so* so* sO* so*}", "until",
		cw_record_time(period->until_ns), "length", cw_record_time(period->length_ns),
		"namespace", cw_json_from_text(owner->namespace), "pod",
		cw_json_from_text(owner->pod), "name", cw_json_from_text(owner->name), "cpus",
		cw_json_from_cpuset(cpus), "lost", lost, "delayed", delayed, "shares",
		period->shares ? json_true() : NULL, "smis",
		period->counts_smis ? json_integer((json_int_t)period->smis) : NULL, "sibling",
		length_json(period->sibling_ns), "longest", length_json(period->longest_ns),
		"longest_time", length_json(period->longest_time_ns), "stints", period->samples,
		"sources", cw_source_list_to_json(&period->sources, room));
}

bool cw_period_from_json(const json_t *record, struct cw_period *period)
{
	const json_t *lost = cw_json_at(record, "lost"), *delayed = cw_json_at(record, "delayed");
	const json_t *smis = cw_json_at(record, "smis");

	*period = (struct cw_period){
		.length_ns = cw_record_ns(record, "length"),
		.until_ns = cw_record_ns(record, "until"),
		.lacks_delays = !delayed,
		.shares = json_is_true(cw_json_at(record, "shares")),
		.counts_smis = json_is_integer(smis),
		.smis = (uint32_t)json_integer_value(smis),
		.sibling_ns = cw_record_ns(record, "sibling"),
		.longest_ns = cw_record_ns(record, "longest"),
		.longest_time_ns = cw_record_ns(record, "longest_time"),
		.samples = json_incref(cw_json_at(record, "stints")),
	};
	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++) {
		const struct cw_loss_info *kind = &cw_loss_kinds[loss];

		period->lost_ns[loss] = cw_record_ns(lost, kind->name);
		period->delayed_ns[loss] = cw_record_ns(delayed ?: lost, kind->name);
		period->is_unknown[loss] = json_is_null(cw_json_at(lost, kind->name)) ||
					   (period->shares && kind->is_owners_only) ||
					   (!delayed && cw_loss_blocks(loss));
	}
	cw_source_list_from_json(cw_json_at(record, "sources"), &period->sources);
	return json_is_object(lost) && period->length_ns && period->length_ns <= period->until_ns;
}
