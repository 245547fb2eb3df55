#include "report/stamp.h"

#include <systemd/sd-id128.h>

#include "base/clock.h"
#include "base/json.h"
#include "base/text.h"

json_t *cw_record_time(uint64_t ns)
{
	return json_integer((json_int_t)((ns + CW_MICROSECOND / 2) / CW_MICROSECOND));
}

uint64_t cw_record_ns(const json_t *object, const char *key)
{
	json_int_t value = json_integer_value(cw_json_at(object, key));

	return value > 0 && value < INT64_MAX / 1000 ? (uint64_t)value * CW_MICROSECOND : 0;
}

/* Retries if preempted between the two reads, which would look like a step of the clock. */
static uint64_t read_boot_time(void)
{
	uint64_t before, real;

	do {
		before = cw_clock_read(CLOCK_BOOTTIME);
		real = cw_clock_read(CLOCK_REALTIME);
	} while (cw_clock_read(CLOCK_BOOTTIME) - before > CW_MILLISECOND);
	return real - before;
}

struct cw_stamp cw_stamp_now(void)
{
	struct cw_stamp stamp = { .boot_time_us = (int64_t)read_boot_time() / 1000 };
	sd_id128_t boot;

	if (sd_id128_get_boot(&boot) >= 0)
		(void)cw_text_copy(stamp.boot, sizeof(stamp.boot), SD_ID128_TO_STRING(boot));
	return stamp;
}

void cw_stamp_put(json_t *record, const struct cw_stamp *stamp)
{
	(void)json_object_update_new(record, json_pack("{ss sI}", "boot", stamp->boot, "boot_time",
						       (json_int_t)stamp->boot_time_us));
}

static int64_t microseconds_at(const json_t *object, const char *key)
{
	return (int64_t)(cw_record_ns(object, key) / CW_MICROSECOND);
}

struct cw_stamp cw_stamp_take(json_t *record)
{
	struct cw_stamp stamp = { .boot_time_us = microseconds_at(record, "boot_time") };

	if (stamp.boot_time_us)
		(void)cw_text_copy(stamp.boot, sizeof(stamp.boot), cw_json_text(record, "boot"));
	(void)json_object_del(record, "boot");
	(void)json_object_del(record, "boot_time");
	return stamp;
}

/* 0 if it has none. */
static int64_t time_of_event(const json_t *event)
{
	struct tm fields = { 0 };
	const char *fraction = strptime(cw_json_text(event, "time"), "%FT%T", &fields);

	if (!fraction)
		return 0;
	return timegm(&fields) * INT64_C(1000000) +
	       (*fraction == '.' ? labs(strtol(fraction + 1, NULL, 10) % 1000000) : 0);
}

bool cw_record_extent(const json_t *record, int64_t *from_us, int64_t *until_us)
{
	*until_us = microseconds_at(record, "until") ?: time_of_event(record);
	*from_us = *until_us - microseconds_at(record, "length");
	return *until_us > 0 && *from_us >= 0;
}

static void shift_member(json_t *object, const char *key, int64_t us)
{
	int64_t time = microseconds_at(object, key);

	if (time)
		(void)json_integer_set(cw_json_at(object, key), time + us);
}

void cw_record_shift(json_t *record, int64_t us)
{
	int64_t time = time_of_event(record);
	const char *loss;
	json_t *sample;

	if (time)
		(void)json_object_set_new(
			record, "time", cw_json_from_time((uint64_t)(time + us) * CW_MICROSECOND));
	shift_member(record, "until", us);
	shift_member(record, "longest_time", us);
	json_object_foreach(cw_json_at(record, "stints"), loss, sample)
		shift_member(sample, "time", us);
}

json_t *cw_record_dated(const json_t *record)
{
	const struct cw_stamp stamp = cw_stamp_now();
	json_t *copy = json_deep_copy(record);

	cw_record_shift(copy, stamp.boot_time_us);
	cw_stamp_put(copy, &stamp);
	return copy;
}
