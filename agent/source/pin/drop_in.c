#include "source/pin/drop_in.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/host.h"
#include "cgroup/unit.h"

/* Drop-ins apply in the order of their names, and override.conf must not come after ours. */
#define FILE_NAME "zz-cpuwarden.conf"
#define SIZE_LIMIT ((2 + CW_VARIABLE_COUNT) * sizeof(struct cw_cpulist))

#define NODES_KEY "AllowedMemoryNodes="
#define HEAD_SIZE (CW_CGROUP_PATH_SIZE + 128)
/* An agent with the default --cgroup-root leaves its name out of the header. */
#define USUAL_AGENT "/cpuwarden"

static void compose_head(const char *agent, char head[HEAD_SIZE])
{
	bool is_usual = strcmp(agent, USUAL_AGENT) == 0;

	snprintf(head, HEAD_SIZE, "# Written by cpuwarden%s%s. 'cpuwarden unpin' removes it.\n",
		 is_usual ? "" : " in ", is_usual ? "" : agent);
}

static void print_environment(FILE *out, const struct cw_owner_cpus *cpus)
{
	struct cw_variable variables[CW_VARIABLE_COUNT];

	cw_owner_cpus_variables(cpus, variables);
	for (size_t i = 0; i < CW_VARIABLE_COUNT; i++)
		if (!cw_cpuset_is_empty(&variables[i].cpus))
			fprintf(out, "Environment=%s=%s\n", variables[i].name,
				CW_CPULIST(&variables[i].cpus));
}

/*
 * An empty assignment clears the unit's own list. CPUAffinity= lists every CPU: if it were empty,
 * the service would inherit systemd's affinity, and if it listed only the pin's CPUs, the service
 * could not start while its cpuset lacked them.
 */
static int compose(const char *unit, const char *agent, const struct cw_owner_cpus *cpus,
		   char **text)
{
	struct cw_cpuset allowed = cw_owner_cpus_allowed(cpus);
	const struct cw_cpuset nodes = cw_cpuset_of_word(cpus->nodes);
	const char *type = strrchr(unit, '.');
	bool is_service = strcmp(type, ".service") == 0;
	char head[HEAD_SIZE];
	size_t size;
	FILE *out = open_memstream(text, &size);

	if (!out)
		return -ENOMEM;
	compose_head(agent, head);
	fputs(head, out);
	fprintf(out, "[%s]\nStartupAllowedCPUs=\nAllowedCPUs=\nAllowedCPUs=%s\n",
		is_service                    ? "Service"
		: strcmp(type, ".slice") == 0 ? "Slice"
					      : "Scope",
		CW_CPULIST(&allowed));
	/*
	 * Not cleared first, so that nodes which the unit sets itself are merged in and can be
	 * noticed.
	 */
	if (cpus->nodes)
		fprintf(out, NODES_KEY "%s\n", CW_CPULIST(&nodes));
	if (is_service) {
		fprintf(out, "CPUAffinity=\nCPUAffinity=0-%d\n", CW_MAX_CPUS - 1);
		print_environment(out, cpus);
	}
	return fclose(out) == 0 ? 0 : -ENOMEM;
}

static int write_file(int units_fd, const char *folder, const char *text)
{
	CW_AUTO_FREE char *found = NULL;
	CW_AUTO_CLOSE int fd = -1;
	int r;

	if (mkdirat(units_fd, folder, 0755) < 0 && errno != EEXIST)
		return cw_errno();
	fd = openat(units_fd, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return cw_errno();
	if (cw_file_read(fd, FILE_NAME, SIZE_LIMIT, &found, NULL) == 0 && strcmp(found, text) == 0)
		return 0;
	r = cw_file_publish(fd, FILE_NAME, text);
	if (r < 0)
		(void)unlinkat(units_fd, folder, AT_REMOVEDIR);
	return r ?: 1;
}

static int remove_file(int units_fd, const char *folder)
{
	CW_AUTO_CLOSE int fd = openat(units_fd, folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	bool is_there = fd >= 0 && faccessat(fd, FILE_NAME, F_OK, 0) == 0;

	if (!is_there)
		return errno == ENOENT ? 0 : cw_errno();
	if (unlinkat(fd, FILE_NAME, 0) < 0)
		return cw_errno();
	(void)unlinkat(units_fd, folder, AT_REMOVEDIR);
	return 1;
}

int cw_drop_in_set(const char *unit, const char *agent, const struct cw_owner_cpus *cpus,
		   struct cw_error *error)
{
	CW_AUTO_CLOSE int fd = cw_file_open(AT_FDCWD, CW_HOST_PATH(CW_UNIT_DIR), O_PATH);
	bool removes = cw_cpuset_is_empty(&cpus->own);
	CW_AUTO_FREE char *text = NULL;
	char folder[NAME_MAX + 1];
	int r = fd;

	snprintf(folder, sizeof(folder), "%s.d", unit);
	if (!removes && compose(unit, agent, cpus, &text) < 0)
		return cw_fail_oom(error);
	if (fd >= 0)
		r = removes ? remove_file(fd, folder) : write_file(fd, folder, text);
	if (r < 0)
		return cw_fail(error, r, "cannot %s " CW_UNIT_DIR "/%s/" FILE_NAME ": %s",
			       removes ? "remove" : "write", folder, strerror(-r));
	return r;
}

struct cw_cpuset cw_drop_in_nodes(const char *unit)
{
	struct cw_cpuset nodes = { 0 };
	CW_AUTO_FREE char *text = NULL;
	char path[PATH_MAX], *line;

	snprintf(path, sizeof(path), CW_UNIT_DIR "/%s.d/" FILE_NAME, unit);
	if (cw_file_read(AT_FDCWD, CW_HOST_PATH(path), SIZE_LIMIT, &text, NULL) < 0 ||
	    !(line = strstr(text, NODES_KEY)))
		return nodes;
	line[strcspn(line, "\n")] = '\0';
	(void)cw_cpuset_parse(line + strlen(NODES_KEY), &nodes);
	return nodes;
}

void cw_drop_ins_list(const char *agent, void (*found)(const char *unit, void *context),
		      void *context)
{
	CW_AUTO_CLOSE int fd = cw_file_open(AT_FDCWD, CW_HOST_PATH(CW_UNIT_DIR), O_PATH);
	CW_AUTO_CLOSEDIR DIR *dir = fd < 0 ? NULL : opendir(CW_FD_PATH(fd));
	char head[HEAD_SIZE];

	compose_head(agent, head);
	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		char name[NAME_MAX + sizeof("/" FILE_NAME)];
		CW_AUTO_FREE char *text = NULL;

		if (strcmp(strrchr(entry->d_name, '.') ?: "", ".d") != 0)
			continue;
		snprintf(name, sizeof(name), "%s/" FILE_NAME, entry->d_name);
		if (cw_file_read(fd, name, SIZE_LIMIT, &text, NULL) < 0 ||
		    !cw_text_after(text, head))
			continue;
		name[strlen(entry->d_name) - strlen(".d")] = '\0';
		found(name, context);
	}
}
