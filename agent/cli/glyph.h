/* Text as a terminal shows it. What would not show as itself becomes \xNN. */
#pragma once

#include <stdbool.h>

/* One character. */
struct cw_glyph {
	char text[8];
	int width; /* in columns */
};

/* Takes the first character off `text`. With `utf8`, LC_CTYPE must be a UTF-8 locale. */
struct cw_glyph cw_glyph_next(const char **text, bool utf8);

int cw_glyph_width(const char *text, bool utf8);
