/* The parts of a screen of `top`, and what they share. */
#pragma once

#include "base/text.h"
#include "cli/pen.h"
#include "cli/top/view.h"

/* A container that loses at least this many seconds per second counts as a victim. */
#define CW_TOP_NOTABLE_RATE 0.01

#define CW_TOP_TABLE_TITLE_LINES 2

struct cw_top_text {
	char text[3 * CW_NAME_SIZE];
};

/* A container of the status or of an event, as namespace/pod/name. */
struct cw_top_text cw_top_name(const json_t *container);
struct cw_top_text cw_top_percent(double load);

/* The letter that stands for a row in the map. A victim's is a capital. */
void cw_top_draw_letter(struct cw_pen *pen, const struct cw_top_row *row);

/* In as much detail as `height` lines hold, or not at all. */
void cw_top_draw_map(struct cw_pen *pen, const struct cw_top_frame *frame, int height);

void cw_top_draw_table(struct cw_pen *pen, const struct cw_top_frame *frame, int first, int count);

/* In at most `height` lines, of which the title is one. */
void cw_top_draw_events(struct cw_pen *pen, const struct cw_top_frame *frame, int height);
