#include "cli/pen.h"

#include <limits.h>
#include <locale.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

#include "base/text.h"

#define ELLIPSIS "\xe2\x80\xa6"
#define MICRO "\xc2\xb5"

/* One character, as a terminal shows it. */
struct glyph {
	char text[8];
	int width; /* in columns */
};

bool cw_wants_colour(FILE *stream)
{
	const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");

	return isatty(fileno(stream)) && !(no_colour && *no_colour) &&
	       !(terminal && strcmp(terminal, "dumb") == 0);
}

struct cw_pen cw_pen_unbounded(FILE *out, bool colour)
{
	/* Names are UTF-8 whatever the user's locale is, and sudo may have dropped that. */
	return (struct cw_pen){ out, INT_MAX, INT_MAX, colour,
				.utf8 = setlocale(LC_CTYPE, "C.UTF-8") };
}

/* Takes the first character off `text`. What would not show as itself becomes \xNN. */
static struct glyph next_glyph(const char **text, bool utf8)
{
	unsigned char first = **text;
	struct glyph glyph = { .width = 1 };
	wchar_t character = first;
	size_t length = 1;

	if (first >= ' ' && first <= '~')
		return (struct glyph){ { *(*text)++ }, 1 };
	/* The agent's messages give times in µs. */
	if (!utf8 && cw_text_after(*text, MICRO)) {
		*text += strlen(MICRO);
		return (struct glyph){ "u", 1 };
	}
	if (first >= 0x80)
		length = utf8 ? mbrtowc(&character, *text, strnlen(*text, 4), &(mbstate_t){ 0 })
			      : SIZE_MAX;
	/* Characters of no width are escaped too: some of them reorder the line. */
	glyph.width = length <= 4 ? wcwidth(character) : 0;
	if (glyph.width > 0) {
		memcpy(glyph.text, *text, length);
		*text += length;
	} else {
		glyph.width = snprintf(glyph.text, sizeof(glyph.text), "\\x%02x", first);
		*text += 1;
	}
	return glyph;
}

int cw_pen_measure(const struct cw_pen *pen, const char *text)
{
	int width = 0;

	while (*text)
		width += next_glyph(&text, pen->utf8).width;
	return width;
}

static void emit(struct cw_pen *pen, const char *style, struct glyph glyph, bool *styled)
{
	if (pen->line < pen->height && pen->column + glyph.width <= pen->width) {
		for (; pen->written < pen->column; pen->written++)
			fputc_unlocked(' ', pen->out);
		if (style && pen->colour && !CW_TAKE(*styled, true))
			fprintf(pen->out, "\033[%sm", style);
		fputs_unlocked(glyph.text, pen->out);
		pen->written = pen->column + glyph.width;
	}
	pen->column += glyph.width;
}

/* Writes as much as `width` columns hold, and returns the rest. */
static const char *put_part(struct cw_pen *pen, const char *style, const char *text, int width)
{
	bool styled = false;

	while (*text) {
		const char *rest = text;
		struct glyph glyph = next_glyph(&rest, pen->utf8);

		width -= glyph.width;
		if (width < 0)
			break;
		emit(pen, style, glyph, &styled);
		text = rest;
	}
	if (styled)
		fputs("\033[0m", pen->out);
	return text;
}

static const char *ellipsis(const struct cw_pen *pen)
{
	return pen->utf8 ? ELLIPSIS : "~";
}

void cw_pen_cut(struct cw_pen *pen, const char *style, const char *text, int width)
{
	int end;

	width = MIN(width, pen->width - pen->column);
	end = pen->column + width;
	if (cw_pen_measure(pen, text) <= width) {
		put_part(pen, style, text, width);
		return;
	}
	put_part(pen, style, text, width - 1);
	put_part(pen, style, ellipsis(pen), 1);
	cw_pen_move(pen, end);
}

void cw_pen_put(struct cw_pen *pen, const char *style, const char *text)
{
	cw_pen_cut(pen, style, text, pen->width);
}

void cw_pen_print(struct cw_pen *pen, const char *style, const char *format, ...)
{
	va_list arguments;
	char text[1024];

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	cw_pen_put(pen, style, text);
}

void cw_pen_fit(struct cw_pen *pen, const char *style, const char *text, int width)
{
	int end = pen->column + width;

	if (cw_pen_measure(pen, text) > width) {
		text = put_part(pen, style, text, (width - 1) / 2);
		put_part(pen, style, ellipsis(pen), 1);
		for (int left = cw_pen_measure(pen, text); *text && left > end - pen->column;)
			left -= next_glyph(&text, pen->utf8).width;
	}
	cw_pen_put(pen, style, text);
}

void cw_pen_wrap(struct cw_pen *pen, const char *text, int indent, int margin, int breaks)
{
	while (breaks-- > 0 && pen->column + cw_pen_measure(pen, text) > margin) {
		/* A word that is too long for a line of its own is not broken. */
		bool needs_a_word = pen->column <= indent;
		int width = 0, whole_words = 0;

		for (const char *rest = text;
		     *rest && (pen->column + width <= margin || (needs_a_word && !whole_words));
		     width += next_glyph(&rest, pen->utf8).width)
			if (*rest == ' ')
				whole_words = width;
		if (needs_a_word && !whole_words)
			break;
		text = put_part(pen, CW_STYLE_PLAIN, text, whole_words);
		text += strspn(text, " ");
		cw_pen_end_line(pen);
		cw_pen_move(pen, indent);
	}
	cw_pen_put(pen, CW_STYLE_PLAIN, text);
}

void cw_pen_move(struct cw_pen *pen, int column)
{
	pen->column = MAX(pen->column, column);
}

void cw_pen_end_line(struct cw_pen *pen)
{
	if (pen->line++ < pen->height)
		fputc('\n', pen->out);
	pen->column = pen->written = 0;
}
