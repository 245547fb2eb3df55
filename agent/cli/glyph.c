#include "cli/glyph.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "base/text.h"

#define MICRO "\xc2\xb5"

struct cw_glyph cw_glyph_next(const char **text, bool utf8)
{
	unsigned char first = **text;
	struct cw_glyph glyph = { .width = 1 };
	wchar_t character = first;
	size_t length = 1;

	/* The agent's messages give times in µs. */
	if (!utf8 && cw_text_after(*text, MICRO)) {
		*text += strlen(MICRO);
		return (struct cw_glyph){ "u", 1 };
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

int cw_glyph_width(const char *text, bool utf8)
{
	int width = 0;

	while (*text)
		width += cw_glyph_next(&text, utf8).width;
	return width;
}
