/*
 * The times in a record of either stream. The clock can be set, so each record says in which boot
 * it was made, and when that boot began by the clock of the moment.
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
/* Removes it from the record. */
struct cw_stamp cw_stamp_take(json_t *record);

/* The time that it covers, which for an event is a moment. Returns false if it does not say. */
bool cw_record_extent(const json_t *record, int64_t *from_us, int64_t *until_us);

/* Moves every time in it. */
void cw_record_shift(json_t *record, int64_t us);

/* Records have all times in microseconds. Reading gives 0 for what is none. */
json_t *cw_record_time(uint64_t ns);
uint64_t cw_record_ns(const json_t *object, const char *key);

/*
 * An open period counts from the boot, so that setting the clock cannot tear it. This gives a copy
 * of its record with the time of day, and a stamp.
 */
json_t *cw_record_dated(const json_t *record);
