#include "base/error.h"

#include <stdarg.h>

void cw_error_format(struct cw_error *error, const char *format, ...)
{
	struct cw_error fresh;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(fresh.message, sizeof(fresh.message), format, arguments);
	va_end(arguments);
	*error = fresh;
}
