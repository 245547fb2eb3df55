#include "report/audit_checks.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>

#include "cgroup/cgroup.h"

bool cw_audit_read(const struct cw_audit *audit, struct cw_line *text, const char *format, ...)
{
	char path[PATH_MAX];
	int length = snprintf(path, sizeof(path), "%s", audit->root);
	va_list arguments;
	bool is_read;

	va_start(arguments, format);
	vsnprintf(path + length, sizeof(path) - (size_t)length, format, arguments);
	va_end(arguments);
	is_read = cw_cgroup_read_text_at(AT_FDCWD, path, text->line, sizeof(text->line)) >= 0;
	text->line[is_read ? strcspn(text->line, "\n") : 0] = '\0';
	return is_read;
}

struct cw_cpuset cw_audit_cpus(const char *list)
{
	struct cw_cpuset cpus = { 0 };

	(void)cw_cpuset_parse_possible(list, &cpus);
	return cpus;
}

struct cw_cpuset cw_audit_boot_cpus(const struct cw_audit *audit, const char *list)
{
	struct cw_line possible;
	const char *last;

	(void)cw_audit_read(audit, &possible, CW_CPU_DIR "/possible");
	last = possible.line + strlen(possible.line);
	while (last > possible.line && isdigit((unsigned char)last[-1]))
		last--;
	return cw_command_line_cpus(list, (int)strtol(last, NULL, 10));
}

bool cw_audit_argument(const struct cw_audit *audit, const char *name, struct cw_argument *argument)
{
	struct cw_line text;

	(void)cw_audit_read(audit, &text, "/proc/cmdline");
	return cw_command_line_find(text.line, name, argument);
}
