/* From the agent's counters and the kernel's ticks to rates. */
#include "cli/top/view.h"

#include <math.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/machine_map.h"

static const char *const counter_keys[CW_TOP_COUNTERS][3] = {
	[CW_TOP_BY_CONTAINERS] = { "stolen_seconds", "container" },
	[CW_TOP_BY_HOST] = { "stolen_seconds", "host" },
	[CW_TOP_BY_KERNEL] = { "stolen_seconds", "kernel" },
	[CW_TOP_INTERRUPTS] = { "interrupts" },
	[CW_TOP_INTERRUPT_TIME] = { "interrupt_seconds" },
};

static double read_counter(const json_t *container, enum cw_top_counter counter)
{
	const json_t *value = cw_json_walk(container, counter_keys[counter]);

	return json_is_number(value) ? json_number_value(value) : NAN;
}

static bool is_exclusive(const json_t *container)
{
	return json_is_true(cw_json_at(container, "exclusive"));
}

/* By cgroup, because a container that restarts keeps its names. */
static json_t *index_containers(const json_t *status)
{
	json_t *index = json_object(), *container;
	size_t i;

	json_array_foreach(cw_json_at(status, "containers"), i, container)
		if (is_exclusive(container))
			(void)json_object_set(index, cw_json_text(container, "cgroup"), container);
	return index;
}

static void measure_row(struct cw_top_row *row, const json_t *earlier, double seconds)
{
	/* If one counter has fallen, all have been reset, so the earlier sample is useless. */
	for (int counter = 0; counter < CW_TOP_COUNTERS; counter++)
		if (read_counter(row->container, counter) < read_counter(earlier, counter))
			earlier = NULL;

	for (int counter = 0; counter < CW_TOP_COUNTERS; counter++) {
		double total = read_counter(row->container, counter);

		row->rates[counter] = (total - read_counter(earlier, counter)) / seconds;
		if (counter <= CW_TOP_BY_KERNEL) {
			row->stolen_rate += row->rates[counter];
			row->stolen_seconds += total;
		}
	}
}

/* Letters follow the map, not the table, so that they stay as they are while rows trade places. */
static void number_rows(struct cw_top_frame *frame)
{
	int order[CW_MAX_CPUS], count = cw_machine_order(frame->topology, order), next = 0;

	for (int i = 0; i < count; i++)
		for (struct cw_top_row *row = frame->rows; row < frame->rows + frame->row_count;
		     row++)
			if (row->position < 0 && cw_cpuset_has(&row->cpus, order[i]))
				row->position = next++;
}

static int larger_first(double a, double b)
{
	/* fmax() passes over a NAN, so what is unknown comes last. */
	return (fmax(a, -1) < fmax(b, -1)) - (fmax(a, -1) > fmax(b, -1));
}

static int compare_rows(const void *left, const void *right)
{
	const struct cw_top_row *a = left, *b = right;
	int order = larger_first(a->stolen_rate, b->stolen_rate);

	if (!order)
		order = larger_first(a->stolen_seconds, b->stolen_seconds);
	return order ?: a->position - b->position;
}

struct cw_top_frame *cw_top_measure(const struct cw_topology *topology,
				    const struct cw_top_sample *before,
				    const struct cw_top_sample *after)
{
	const json_t *containers = cw_json_at(after->status, "containers"), *container;
	json_auto_t *earlier = index_containers(before->status);
	struct cw_top_frame *frame;
	size_t i, count = 0;

	json_array_foreach(containers, i, container)
		count += is_exclusive(container);
	frame = calloc(1, sizeof(*frame) + count * sizeof(*frame->rows));
	if (!frame)
		return NULL;
	frame->topology = topology;
	frame->sample = after;
	frame->seconds = NAN;
	if (before->status && !before->stale && !after->stale && after->taken_ns > before->taken_ns)
		frame->seconds = (double)(after->taken_ns - before->taken_ns) / CW_SECOND;
	for (int cpu = 0; cpu < CW_MAX_CPUS; cpu++)
		frame->load[cpu] = cw_load_between(&before->load, &after->load, cpu);

	json_array_foreach(containers, i, container) {
		struct cw_top_row *row = &frame->rows[frame->row_count];

		if (!is_exclusive(container))
			continue;
		*row = (struct cw_top_row){ .container = container, .position = -1 };
		(void)cw_json_to_cpuset(cw_json_at(container, "cpus"), &row->cpus);
		measure_row(row, json_object_get(earlier, cw_json_text(container, "cgroup")),
			    frame->seconds);
		frame->row_count++;
	}
	number_rows(frame);
	qsort(frame->rows, frame->row_count, sizeof(*frame->rows), compare_rows);
	return frame;
}

double cw_top_load(const struct cw_top_frame *frame, const struct cw_cpuset *cpus)
{
	double sum = 0;
	int known = 0;

	cw_cpuset_foreach(cpu, cpus) {
		if (isnan(frame->load[cpu]))
			continue;
		sum += frame->load[cpu];
		known++;
	}
	return known ? sum / known : NAN;
}

static json_t *figure(double value)
{
	return json_real(value) ?: json_null();
}

static json_t *row_json(const struct cw_top_frame *frame, const struct cw_top_row *row)
{
	json_auto_t *object = json_deep_copy(row->container);
	json_t *rates = json_pack(
		"{so s{so so so} so so}", "load", figure(cw_top_load(frame, &row->cpus)),
		"stolen_rate", "container", figure(row->rates[CW_TOP_BY_CONTAINERS]), "host",
		figure(row->rates[CW_TOP_BY_HOST]), "kernel", figure(row->rates[CW_TOP_BY_KERNEL]),
		"interrupt_rate", figure(row->rates[CW_TOP_INTERRUPTS]), "interrupt_time_rate",
		figure(row->rates[CW_TOP_INTERRUPT_TIME]));

	return json_object_update_new(object, rates) < 0 ? NULL : CW_TAKE_PTR(object);
}

json_t *cw_top_json(const struct cw_top_frame *frame)
{
	json_auto_t *object = NULL, *rows = json_array(), *load = json_object();
	char time[32], number[16];

	strftime(time, sizeof(time), "%FT%TZ", gmtime_r(&frame->time, &(struct tm){ 0 }));
	if (frame->sample->stale)
		return json_pack("{ss ss}", "time", time, "error",
				 cw_text_is_utf8(frame->problem) ? frame->problem : "no answer");

	for (size_t i = 0; i < frame->row_count; i++)
		if (json_array_append_new(rows, row_json(frame, &frame->rows[i])) < 0)
			return NULL;
	cw_cpuset_foreach(cpu, &frame->topology->online) {
		snprintf(number, sizeof(number), "%d", cpu);
		if (json_object_set_new(load, number, figure(frame->load[cpu])) < 0)
			return NULL;
	}
	object = json_pack("{ss so sO sO}", "time", time, "seconds", figure(frame->seconds), "load",
			   load, "containers", rows);
	return json_object_update_missing(object, frame->sample->status) < 0 ? NULL
									     : CW_TAKE_PTR(object);
}
