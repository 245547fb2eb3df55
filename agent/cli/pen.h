/* Writes text by screen columns. It escapes control characters, and stays within the page. */
#pragma once

#include <stdbool.h>

#include "base/cleanup.h"

/* Styles are SGR parameters. They only add emphasis: the text must be complete without them. */
#define CW_STYLE_PLAIN NULL
#define CW_STYLE_TITLE "1"
#define CW_STYLE_FAINT "2"
#define CW_STYLE_BAR "7"
#define CW_STYLE_WARNING "1;33"
#define CW_STYLE_ALARM "1;31"

struct cw_pen {
	FILE *out;
	int width, height;
	bool colour;
	bool utf8; /* LC_CTYPE must agree, since it measures the characters */
	int line, column;
	int written; /* spaces up to `column` are written only if something follows them */
};

/* Whether `stream` is a terminal whose user has not turned colour off. */
bool cw_wants_colour(FILE *stream);

/* A pen with no edges, for output that is not a screen. It sets LC_CTYPE. */
struct cw_pen cw_pen_unbounded(FILE *out, bool colour);

/* In columns, once it is escaped. */
int cw_pen_measure(const struct cw_pen *pen, const char *text);

void cw_pen_put(struct cw_pen *pen, const char *style, const char *text);
void cw_pen_print(struct cw_pen *pen, const char *style, const char *format, ...) CW_PRINTF(3, 4);

/* A text wider than `width` loses its end, as does any at the edge of the page. */
void cw_pen_cut(struct cw_pen *pen, const char *style, const char *text, int width);

/* A text wider than `width` loses its middle, because names differ most at their ends. */
void cw_pen_fit(struct cw_pen *pen, const char *style, const char *text, int width);

/* Wraps at column `margin` onto at most `breaks` more lines, each starting at `indent`. */
void cw_pen_wrap(struct cw_pen *pen, const char *text, int indent, int margin, int breaks);

/* Never moves back. */
void cw_pen_move(struct cw_pen *pen, int column);
void cw_pen_end_line(struct cw_pen *pen);
