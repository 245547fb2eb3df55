#include "base/span.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define DAY 86400
/* In seconds, for clocks that differ and for stalls that are noticed late. */
#define MARGIN 5

int cw_span_since(const char *age, uint64_t now, struct cw_span *span, struct cw_error *error)
{
	size_t digits = strspn(age, DIGITS);
	int64_t us = 0;

	if (digits && digits < 6 && strcmp(age + digits, "d") == 0)
		us = strtol(age, NULL, 10) * DAY * INT64_C(1000000);
	else
		(void)cw_duration_parse(age, &us);
	if (us <= 0)
		return cw_fail(error, -EINVAL,
			       "--since cannot be '%.64s'; give an age, such as 90s, 10m or 2d",
			       age);
	span->from_ns = now - MIN((uint64_t)us, now / CW_MICROSECOND) * CW_MICROSECOND;
	span->until_ns = now;
	return 0;
}

/* Returns what follows the time of day, or NULL. `length` gets its precision, in seconds. */
static const char *read_time_of_day(const char *text, struct tm *fields, time_t *length)
{
	const char *rest = strptime(text, "%H:%M", fields);

	*length = 60;
	if (!rest || *rest != ':')
		return rest;
	*length = 1;
	rest = strptime(rest, ":%S", fields);
	return rest && *rest == '.' ? rest + 1 + strspn(rest + 1, DIGITS) : rest;
}

static bool read_time(const char *text, time_t now, time_t *time, time_t *length)
{
	struct tm fields, dated;
	const char *rest;
	bool has_date;
	long offset;
	int day;

	if (!gmtime_r(&now, &fields))
		return false;
	fields.tm_sec = 0;
	dated = fields;
	rest = strptime(text, "%Y-%m-%d", &dated);
	has_date = rest;
	if (has_date) {
		fields = dated;
		text = rest + (*rest == 'T');
	}
	rest = read_time_of_day(text, &fields, length);
	if (rest && *rest && strcmp(rest, " UTC") != 0)
		rest = strptime(rest, "%z", &fields);
	if (!rest || (*rest && strcmp(rest, " UTC") != 0))
		return false;

	offset = fields.tm_gmtoff;
	day = fields.tm_mday;
	*time = timegm(&fields) - offset;
	if (!has_date)
		*time = now - ((now - *time) % DAY + DAY) % DAY;
	/* timegm() takes 30 February for a day in March. */
	return *time > MARGIN && fields.tm_mday == day;
}

/* Whoever gives no zone may have meant the local one. */
static void note_zone(const char *text, time_t time, struct cw_error *note)
{
	const char *clock = strchr(text, ':');
	char utc[16], local[64], offset[8];
	struct tm fields;

	if (strpbrk(clock, "+-ZzU") || !localtime_r(&time, &fields) || !fields.tm_gmtoff)
		return;
	(void)strftime(local, sizeof(local), "%H:%M %Z", &fields);
	(void)strftime(offset, sizeof(offset), "%z", &fields);
	(void)strftime(utc, sizeof(utc), "%H:%M", gmtime_r(&time, &fields));
	cw_error_format(
		note,
		"--at is read as %s UTC, which is %s here; for local time, give --at '%.64s%s'",
		utc, local, text, offset);
}

int cw_span_at(const char *text, uint64_t now, struct cw_span *span, struct cw_error *note,
	       struct cw_error *error)
{
	time_t time, length;

	if (!read_time(text, (time_t)(now / CW_SECOND), &time, &length))
		return cw_fail(
			error, -EINVAL,
			"--at cannot be '%.64s'; give a time in UTC, such as 03:12, 03:12:40 or "
			"2026-01-31T03:12, or add an offset, as in 04:12+01:00",
			text);
	note_zone(text, time, note);
	if (time > (time_t)(now / CW_SECOND))
		return cw_fail(error, -EINVAL, "--at %.64s is still to come; times are in UTC",
			       text);
	span->from_ns = (uint64_t)(time - MARGIN) * CW_SECOND;
	span->until_ns = MIN((uint64_t)(time + length + MARGIN) * CW_SECOND, now);
	return 0;
}
