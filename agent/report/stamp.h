/*
 * The times in the history's records. The wall clock can be stepped, so each record is stamped with
 * its boot, and with that boot's start time by the wall clock at the time of writing.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Times are in microseconds of CLOCK_REALTIME, as records have them. */
struct cw_stamp {
	char boot[9];         /* the start of its id; empty if it is not known */
	int64_t boot_time_us; /* changes only when the clock is set */
};

struct cw_stamp cw_stamp_now(void);

void cw_stamp_put(json_t *record, const struct cw_stamp *stamp);
/* Returns the record's stamp, and removes it from the record. */
struct cw_stamp cw_stamp_take(json_t *record);

/*
 * The time that the record covers, which for an event is an instant. Returns false if it has none.
 */
bool cw_record_extent(const json_t *record, int64_t *from_us, int64_t *until_us);

/* Adds `us` to every time in the record. */
void cw_record_shift(json_t *record, int64_t us);

/* Records keep all times in microseconds. A missing or invalid time reads as 0. */
json_t *cw_record_time(uint64_t ns);
uint64_t cw_record_ns(const json_t *object, const char *key);

/*
 * An open period uses CLOCK_BOOTTIME, so that a step of the wall clock cannot distort it. This
 * returns a copy of its record with wall-clock times and a stamp.
 */
json_t *cw_record_dated(const json_t *record);
