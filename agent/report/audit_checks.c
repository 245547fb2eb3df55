#include "report/audit_checks.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>

#include "base/cgroup_path.h"
#include "base/json.h"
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

struct cw_cpuset cw_audit_tickless_cpus(const struct cw_audit *audit)
{
	struct cw_line text;

	(void)cw_audit_read(audit, &text, CW_CPU_DIR "/nohz_full");
	return cw_audit_cpus(text.line);
}

struct cw_cpuset cw_audit_to_isolate(const struct cw_audit *audit, const struct cw_cpuset *already)
{
	struct cw_cpuset all = cw_audit_boot_cpus(audit, "all");
	struct cw_cpuset wanted = cw_cpuset_or(&audit->cpus, already);

	return cw_cpuset_is_subset(&all, &wanted)
		       ? cw_cpuset_minus(&wanted, &(struct cw_cpuset){ { 1 } })
		       : wanted;
}

static bool read_in(const char *cgroup, const char *file, struct cw_line *text)
{
	char path[PATH_MAX + NAME_MAX];

	snprintf(path, sizeof(path), "%s/%s", cgroup, file);
	return cw_cgroup_read_text_at(AT_FDCWD, path, text->line, sizeof(text->line)) >= 0;
}

/* Without a limit, cpu.max begins with "max" and io.max is empty. */
int cw_audit_find_limit(const json_t *container, const char *file, char cgroup[PATH_MAX])
{
	struct cw_line text;

	(void)cw_text_copy(cgroup, PATH_MAX, cw_json_text(container, "cgroup"));
	if (*cgroup != '/' || !read_in(cgroup, "cgroup.controllers", &text))
		return -ENOENT;
	do {
		if (read_in(cgroup, file, &text) && isdigit((unsigned char)*text.line))
			return 1;
	} while (cw_cgroup_path_ascend(cgroup));
	return 0;
}
