#include "base/text.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool cw_text_copy(char *target, size_t size, const char *source)
{
	size_t length = strnlen(source, size - 1);

	memcpy(target, source, length);
	target[length] = '\0';
	return source[length] == '\0';
}

/* The length of the UTF-8 character at `text`, or 0 if there is none. Needs no locale. */
static size_t decode(const char *text, uint32_t *character)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;

	*character = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf7)
		return 0;
	*character &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*character = *character << 6 | (bytes[i] & 0x3f);
	}
	if (*character < smallest[length] || *character > 0x10ffff ||
	    (*character >= 0xd800 && *character <= 0xdfff))
		return 0;
	return length;
}

/* Control characters, Unicode's line separators, and its bidirectional controls. */
static bool steers_terminal(uint32_t character)
{
	return character < 0x20 || (character >= 0x7f && character <= 0x9f) ||
	       (character >= 0x2028 && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

const char *cw_text_escape(char *target, size_t size, const char *source)
{
	size_t used = 0;

	while (*source) {
		uint32_t character;
		size_t length = decode(source, &character);
		bool plain = length && !steers_terminal(character);
		size_t width = plain ? length : 4;

		if (used + width >= size)
			break;
		if (plain)
			memcpy(target + used, source, length);
		else
			sprintf(target + used, "\\x%02x", (unsigned char)*source);
		used += width;
		source += plain ? length : 1;
	}
	target[used] = '\0';
	return target;
}

const char *cw_text_unescape(char *target, size_t size, const char *source)
{
	size_t used = 0;

	for (; *source && used + 1 < size; used++) {
		char digits[3] = "";
		long byte;

		if (cw_text_after(source, "\\x") && strspn(source + 2, "0123456789abcdef") >= 2)
			memcpy(digits, source + 2, 2);
		byte = strtol(digits, NULL, 16);
		if (byte >= ' ' && byte <= '~')
			byte = 0;
		target[used] = (char)(byte ?: *source);
		source += byte ? 4 : 1;
	}
	target[used] = '\0';
	return target;
}

bool cw_text_is_utf8(const char *text)
{
	uint32_t character;

	for (size_t length; *text; text += length) {
		length = decode(text, &character);
		if (!length)
			return false;
	}
	return true;
}

const char *cw_text_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool cw_text_has_word(const char *list, const char *word)
{
	static const char separators[] = ", \n";

	while (*list) {
		size_t length = strcspn(list, separators);

		if (length && length == strlen(word) && memcmp(list, word, length) == 0)
			return true;
		list += length + strspn(list + length, separators);
	}
	return false;
}
