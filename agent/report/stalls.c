#include "report/stalls.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/json.h"
#include "report/cpunode.h"

#define DAY_NS (CW_SECOND * 24 * 3600)
#define MAX_KEPT 128
#define MAX_SHOWN 16
#define HOUR_LENGTH (sizeof("2026-01-31T03") - 1)

static uint64_t sampled_ns(const struct cw_period *period, enum cw_loss loss)
{
	return cw_record_ns(cw_json_at(period->samples, cw_loss_kinds[loss].name), "length");
}

/*
 * Blames the kind of loss that kept a thread waiting longest in one stretch. The sums alone would
 * blame the tick, whose many short stretches add up. Returns CW_LOSS_COUNT if no kind delayed one.
 */
static enum cw_loss cause_of_wait(const struct cw_period *period)
{
	enum cw_loss worst = CW_LOSS_COUNT;
	uint64_t worst_stretch = 0;

	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++) {
		uint64_t stretch = MIN(sampled_ns(period, loss), period->delayed_ns[loss]);

		if (cw_loss_blocks(loss) || loss == CW_LOSS_HYPERVISOR ||
		    !period->delayed_ns[loss] || stretch < worst_stretch)
			continue;
		if (worst == CW_LOSS_COUNT || stretch > worst_stretch ||
		    period->delayed_ns[loss] > period->delayed_ns[worst]) {
			worst = loss;
			worst_stretch = stretch;
		}
	}
	return worst;
}

/* Prefers the source whose command ran in the longest stretch, and then the longest delay. */
static const struct cw_source *source_of(const struct cw_period *period, enum cw_loss loss)
{
	const char *command = cw_json_text(period->samples, cw_loss_kinds[loss].name, "command");
	const struct cw_source *worst = NULL;
	bool worst_fits = false;

	for (size_t i = 0; i < period->sources.count; i++) {
		const struct cw_source *source = &period->sources.each[i];
		bool fits = *command && strcmp(source->command, command) == 0;

		if (source->loss != loss || !source->delayed_ns || fits < worst_fits)
			continue;
		if (!worst || fits > worst_fits || source->delayed_ns > worst->delayed_ns) {
			worst = source;
			worst_fits = fits;
		}
	}
	return worst;
}

struct cw_stall cw_stall_of(const struct cw_period *period)
{
	struct cw_stall stall = { cause_of_wait(period), .length_ns = period->longest_ns };

	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++)
		if (cw_loss_blocks(loss) && sampled_ns(period, loss) > stall.length_ns)
			stall = (struct cw_stall){ loss, .length_ns = sampled_ns(period, loss) };
	if (stall.loss < CW_LOSS_COUNT)
		stall.source = source_of(period, stall.loss);
	return stall;
}

struct cw_error cw_stall_author(const struct cw_stall *stall)
{
	const struct cw_source *source = stall->source;
	struct cw_error text = { "" };

	if (source && source->workload)
		cw_error_format(&text, "%s (%s)", json_string_value(source->workload),
				source->command);
	else if (source)
		cw_error_format(&text, "%s",
				*source->command ? source->command : source->function.name);
	return text;
}

json_t *cw_stall_as_answer(const struct cw_stall *stall, const struct cw_identity *victim,
			   const struct cw_cpuset *cpus)
{
	const struct cw_loss_info *kind = &cw_loss_kinds[stall->loss];
	json_auto_t *name = cw_json_from_text(CW_FULL_NAME(victim));

	return json_pack("{s[O] s[{sO so}] s{so} s[{ss s[o*]}]}", "containers", name, "owners",
			 "name", name, "cpus", cw_json_from_cpuset(cpus), "seconds",
			 cw_cause_name(kind->cause), cw_json_from_duration(stall->length_ns),
			 "losses", "kind", kind->name, "sources",
			 stall->source ? cw_source_describe(stall->source) : NULL);
}

json_t *cw_stall_json(const struct cw_stall *stall, const struct cw_identity *victim,
		      uint64_t time_ns)
{
	return json_pack("{so so so so sI ss* so* so*}", "time", cw_cpunode_time(time_ns),
			 "namespace", cw_cpunode_text(victim->namespace), "pod",
			 cw_cpunode_text(victim->pod), "container", cw_cpunode_text(victim->name),
			 "microseconds", (json_int_t)(stall->length_ns / CW_MICROSECOND), "cause",
			 stall->loss < CW_LOSS_COUNT
				 ? cw_cause_name(cw_loss_kinds[stall->loss].cause)
				 : NULL,
			 "author", cw_cpunode_text(cw_stall_author(stall).message), "function",
			 cw_cpunode_text(stall->source ? stall->source->function.name : ""));
}

static json_int_t length_of(const json_t *entry)
{
	return json_integer_value(cw_json_at(entry, "microseconds"));
}

static bool has_same_victim(const json_t *a, const json_t *b)
{
	return json_equal(cw_json_at(a, "container"), cw_json_at(b, "container")) &&
	       json_equal(cw_json_at(a, "pod"), cw_json_at(b, "pod")) &&
	       json_equal(cw_json_at(a, "namespace"), cw_json_at(b, "namespace"));
}

static bool is_shown(const json_t *list, const json_t *entry)
{
	const json_t *each;
	size_t i;

	json_array_foreach(list, i, each)
		if (has_same_victim(each, entry))
			return true;
	return false;
}

/* Drops the shortest stall that is not its victim's worst, so that no victim is crowded out. */
static void make_room(json_t *day)
{
	json_auto_t *victims = json_array();
	size_t i, last = json_array_size(day) - 1;
	json_t *each;

	json_array_foreach(day, i, each)
		if (is_shown(victims, each))
			last = i;
		else
			(void)json_array_append(victims, each);
	(void)json_array_remove(day, last);
}

bool cw_stalls_add(json_t *day, json_t *entry)
{
	size_t i, place = 0;
	const json_t *each;

	json_array_foreach(day, i, each) {
		bool is_longer = length_of(each) >= length_of(entry);

		if (has_same_victim(each, entry) &&
		    strncmp(cw_json_text(each, "time"), cw_json_text(entry, "time"), HOUR_LENGTH) ==
			    0) {
			if (is_longer)
				return false;
			(void)json_array_remove(day, i);
			break;
		}
		place += is_longer;
	}
	if (json_array_insert(day, place, entry) < 0)
		return false;
	if (json_array_size(day) > MAX_KEPT)
		make_room(day);
	return true;
}

json_t *cw_stalls_worst(json_t *day, uint64_t now_ns)
{
	json_auto_t *oldest = cw_cpunode_time(now_ns - MIN(now_ns, DAY_NS));
	json_t *worst = json_array(), *each;
	size_t i;

	/* Times of one format sort as their texts do. */
	for (i = json_array_size(day); oldest && i--;)
		if (strcmp(cw_json_text(json_array_get(day, i), "time"),
			   json_string_value(oldest)) < 0)
			(void)json_array_remove(day, i);
	json_array_foreach(day, i, each)
		if (json_array_size(worst) < MAX_SHOWN && !is_shown(worst, each))
			(void)json_array_append(worst, each);
	return worst;
}
