/*
 * A record's shift is how far the wall clock has been stepped since the record was written. Only
 * later records reveal that. So a first pass notes each line's times, the shifts are worked out
 * from the newest line backwards, and a second pass parses only the lines within the span.
 */
#include "report/timeline.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/json.h"
#include "model/identity.h"

/*
 * A smaller difference is no clock step: it comes from reading clocks, or from handing a CPU over.
 */
#define LEAST_STEP_US 100000

/* Times are as they were written. */
struct line {
	int64_t from_us, until_us; /* 0 if it has none */
	struct cw_stamp stamp;
	size_t sequel; /* the next line about the same owner and CPUs, or 0 */
	int64_t shift_us;
};

struct reading {
	struct cw_timeline *timeline;
	cw_record_handler *take;
	void *context;

	struct line *lines;
	size_t count, room, next;
	json_t *last_lines; /* by owner and CPUs */
};

static void reading_clear(struct reading *reading)
{
	free(reading->lines);
	json_decref(reading->last_lines);
}

static int64_t microseconds(uint64_t ns)
{
	return (int64_t)(ns / CW_MICROSECOND);
}

static int64_t as_step(int64_t us)
{
	return llabs(us) < LEAST_STEP_US ? 0 : us;
}

/* What it takes to bring `time` back to `limit`, if it is later. */
static int64_t step_back(int64_t time, int64_t limit)
{
	return as_step(MIN(0, limit - time));
}

static struct line describe(json_t *record)
{
	struct line line = { .stamp = cw_stamp_take(record) };

	return cw_record_extent(record, &line.from_us, &line.until_us) ? line : (struct line){ 0 };
}

static int link_to_last(struct reading *reading, const json_t *record)
{
	char key[2 * CW_FULL_NAME_SIZE];
	const json_t *last;

	snprintf(key, sizeof(key), "%s/%s/%s %s", cw_json_text(record, "namespace"),
		 cw_json_text(record, "pod"), cw_json_text(record, "name"),
		 cw_json_text(record, "cpus"));
	last = cw_json_at(reading->last_lines, key);
	if (last)
		reading->lines[json_integer_value(last)].sequel = reading->count;
	if (json_object_set_new_nocheck(reading->last_lines, key,
					json_integer((json_int_t)reading->count)) < 0)
		return -ENOMEM;
	return 0;
}

static json_t *parse(const char *text, size_t length)
{
	json_auto_t *record = json_loadb(text, length, 0, NULL);

	return json_is_object(record) ? json_incref(record) : NULL;
}

static int note_line(void *context, const char *text, size_t length)
{
	json_auto_t *record = parse(text, length);
	struct reading *reading = context;
	struct line line = describe(record);

	if (reading->count == reading->room) {
		size_t room = 2 * reading->room + 64;
		struct line *lines = reallocarray(reading->lines, room, sizeof(*lines));

		if (!lines)
			return -ENOMEM;
		reading->lines = lines;
		reading->room = room;
	}
	if (line.from_us < line.until_us && link_to_last(reading, record) < 0)
		return -ENOMEM;
	reading->timeline->damaged += !record;
	reading->lines[reading->count++] = line;
	return 0;
}

/* What the lines that were written later have shown. Times are by the clock as it is now set. */
struct hindsight {
	int64_t now_us;
	struct cw_stamp boot;  /* of the last line that had a stamp */
	int64_t boot_limit_us; /* any other boot had ended by then */
	int64_t until_us;      /* of the last line */
	int64_t step_us;       /* how far back the clock went, among the lines with no stamp */
};

/*
 * Within one boot the stamps give the shift exactly. An earlier boot is dated by its last stamp,
 * and moved back if it would otherwise overlap the next boot.
 */
static int64_t shift_by_stamp(struct hindsight *later, const struct line *line)
{
	if (strcmp(line->stamp.boot, later->boot.boot) != 0) {
		later->boot = line->stamp;
		later->boot.boot_time_us += step_back(line->until_us, later->boot_limit_us);
	}
	later->boot_limit_us = later->boot.boot_time_us;
	return as_step(later->boot.boot_time_us - line->stamp.boot_time_us);
}

/*
 * Without a stamp, only a backward step can be detected: an owner's periods overlap, or a period
 * lies in the future.
 */
static int64_t shift_by_order(struct hindsight *later, const struct line *line,
			      const struct line *sequel)
{
	int64_t shift = later->step_us;

	if (sequel && !as_step(sequel->from_us - line->until_us))
		shift = sequel->shift_us;
	else if (sequel)
		shift += step_back(line->until_us + shift, sequel->from_us + sequel->shift_us);
	if (step_back(line->until_us + shift, later->now_us))
		shift = later->until_us - line->until_us;
	shift = MAX(shift, -line->from_us);
	later->step_us = MIN(later->step_us, shift);
	return shift;
}

static void find_shifts(struct reading *reading)
{
	const struct cw_timeline *timeline = reading->timeline;
	struct hindsight later = {
		.now_us =
			timeline->stamp.boot_time_us + microseconds(cw_clock_read(CLOCK_BOOTTIME)),
		.boot = timeline->stamp,
		.boot_limit_us = microseconds(timeline->asked_ns),
		.until_us = microseconds(timeline->asked_ns),
	};

	for (size_t i = reading->count; i--;) {
		struct line *line = &reading->lines[i];
		const struct line *sequel = line->sequel ? &reading->lines[line->sequel] : NULL;

		if (!line->until_us)
			continue;
		line->shift_us = *line->stamp.boot ? shift_by_stamp(&later, line)
						   : shift_by_order(&later, line, sequel);
		later.until_us = line->until_us + line->shift_us;
	}
}

static bool is_within(const struct cw_timeline *timeline, const struct line *line)
{
	return line->until_us &&
	       line->until_us + line->shift_us >= microseconds(timeline->span.from_ns) &&
	       line->from_us + line->shift_us <= microseconds(timeline->span.until_ns);
}

static void place(struct cw_timeline *timeline, json_t *record, int64_t shift_us)
{
	if (llabs(shift_us) > llabs(timeline->largest_shift_us))
		timeline->largest_shift_us = shift_us;
	if (shift_us && timeline->moves_times)
		cw_record_shift(record, shift_us);
}

static int pass_line(void *context, const char *text, size_t length)
{
	struct reading *reading = context;
	const struct line *line =
		reading->next < reading->count ? &reading->lines[reading->next++] : NULL;
	json_auto_t *record =
		line && is_within(reading->timeline, line) ? parse(text, length) : NULL;

	if (!record)
		return 0;
	(void)cw_stamp_take(record);
	place(reading->timeline, record, line->shift_us);
	reading->take(reading->context, record);
	return 0;
}

static int pass_any_line(void *context, const char *text, size_t length)
{
	json_auto_t *record = parse(text, length);
	struct reading *reading = context;

	reading->timeline->damaged += !record;
	if (describe(record).until_us)
		reading->take(reading->context, record);
	return 0;
}

int cw_timeline_read(struct cw_timeline *timeline, struct cw_segments *segments,
		     cw_record_handler *take, void *context)
{
	CW_AUTO(reading_clear)
	struct reading reading = { timeline, take, context, .last_lines = json_object() };
	int r;

	/* Reading every record with its original times needs no shifts. */
	if (!timeline->moves_times && !timeline->span.from_ns &&
	    timeline->span.until_ns == UINT64_MAX)
		return cw_segments_read(segments, pass_any_line, &reading);
	r = cw_segments_read(segments, note_line, &reading);
	if (r < 0)
		return r;
	find_shifts(&reading);
	return cw_segments_read(segments, pass_line, &reading);
}

bool cw_timeline_admit(struct cw_timeline *timeline, json_t *record)
{
	struct line line = describe(record);

	if (*line.stamp.boot && strcmp(line.stamp.boot, timeline->stamp.boot) == 0)
		line.shift_us = as_step(timeline->stamp.boot_time_us - line.stamp.boot_time_us);
	if (!is_within(timeline, &line))
		return false;
	place(timeline, record, line.shift_us);
	return true;
}
