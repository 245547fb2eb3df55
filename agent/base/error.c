#include "base/error.h"

#include <stdarg.h>
#include <string.h>

static const struct {
	int code;
	const char *cure;
} shortages[] = {
	{ ENFILE, "raise the sysctl fs.file-max" },
	{ EMFILE, "raise the limit on open files (LimitNOFILE=, ulimit -n)" },
	{ ENOMEM, "free some memory, or raise the limit on it" },
};

static void cure_shortage(struct cw_error *error)
{
	for (size_t i = 0; i < CW_ARRAY_SIZE(shortages); i++) {
		char *cause = strstr(error->message, strerror(shortages[i].code));
		char *cure = cause ? strchrnul(cause, ';') : NULL;

		if (!cure)
			continue;
		snprintf(cure, (size_t)(error->message + sizeof(error->message) - cure), "; %s",
			 shortages[i].cure);
		return;
	}
}

/* CW_ENOTREGULAR borrows an unrelated errno, so the text from strerror() would mislead. */
static void reword_not_regular(struct cw_error *error)
{
	const struct cw_error given = *error;
	const char *words = strerror(CW_ENOTREGULAR), *cause = strstr(given.message, words);

	if (cause)
		snprintf(error->message, sizeof(error->message), "%.*sNot a regular file%s",
			 (int)(cause - given.message), given.message, cause + strlen(words));
}

void cw_error_format(struct cw_error *error, const char *format, ...)
{
	struct cw_error fresh;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(fresh.message, sizeof(fresh.message), format, arguments);
	va_end(arguments);
	cure_shortage(&fresh);
	reword_not_regular(&fresh);
	*error = fresh;
}
