#include "cgroup/unit.h"

#include <fcntl.h>
#include <linux/mempolicy.h>
#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "base/host.h"
#include "cgroup/slice.h"

#define UNIT CW_SYSTEMD ".Unit"
#define SERVICE CW_SYSTEMD ".Service"
#define ENVIRONMENT_LIMIT (1024 * 1024)

/* The interface that has the unit's cgroup settings, or NULL. */
static const char *interface_of(const char *name)
{
	const char *type = strrchr(name, '.') ?: "";

	if (strcmp(type, ".service") == 0)
		return SERVICE;
	if (strcmp(type, ".scope") == 0)
		return CW_SYSTEMD ".Scope";
	return cw_is_slice(name) ? CW_SYSTEMD ".Slice" : NULL;
}

static int read_text(sd_bus_message *value, char *text, size_t size)
{
	const char *found = "";
	int r = sd_bus_message_read(value, "v", "s", &found);

	if (r < 0)
		return r;
	return cw_text_copy(text, size, found) ? 0 : -ENAMETOOLONG;
}

static int read_cpus(sd_bus_message *value, struct cw_cpuset *cpus)
{
	int r = sd_bus_message_enter_container(value, 'v', "ay");
	const uint8_t *mask = NULL;
	size_t size = 0;

	if (r >= 0)
		r = sd_bus_message_read_array(value, 'y', (const void **)&mask, &size);
	for (size_t cpu = 0; r >= 0 && cpu < MIN(8 * size, CW_MAX_CPUS); cpu++)
		if (mask[cpu / 8] >> (cpu % 8) & 1)
			cw_cpuset_add(cpus, (int)cpu);
	return r;
}

static int read_load_state(sd_bus_message *value, CW_UNUSED struct cw_unit *unit)
{
	char state[32];

	return read_text(value, state, sizeof(state))
		       ?: (cw_text_has_word("not-found masked", state) ? -ENOENT : 0);
}

static int read_id(sd_bus_message *value, struct cw_unit *unit)
{
	return read_text(value, unit->name, sizeof(unit->name));
}

static int read_active_state(sd_bus_message *value, struct cw_unit *unit)
{
	char state[32] = "";
	int r = read_text(value, state, sizeof(state));

	unit->is_up = cw_text_has_word("active activating reloading", state);
	return r;
}

static int read_allowed(sd_bus_message *value, struct cw_unit *unit)
{
	return read_cpus(value, &unit->cpus.allowed);
}

static int read_affinity(sd_bus_message *value, struct cw_unit *unit)
{
	return read_cpus(value, &unit->cpus.affinity);
}

static int read_cgroup(sd_bus_message *value, struct cw_unit *unit)
{
	return read_text(value, unit->cgroup, sizeof(unit->cgroup));
}

/* A unit that is stopped has no cgroup, but its slice says where that will be. */
static int read_slice(sd_bus_message *value, struct cw_unit *unit)
{
	CW_AUTO_FCLOSE FILE *path = NULL;
	char slice[CW_UNIT_NAME_SIZE];
	int r = read_text(value, slice, sizeof(slice));

	if (r < 0 || *unit->cgroup)
		return r;
	path = fmemopen(unit->cgroup, sizeof(unit->cgroup), "w");
	r = path ? cw_slice_write_path(path, slice) : -ENOMEM;
	if (r == 0)
		fprintf(path, "/%s", unit->name);
	return r;
}

static int read_delegate(sd_bus_message *value, struct cw_unit *unit)
{
	int delegates = false, r = sd_bus_message_read(value, "v", "b", &delegates);

	unit->delegates = delegates;
	return r;
}

static void free_words(char ***words)
{
	for (char **word = *words; word && *word; word++)
		free(*word);
	cw_free(words);
}

static void note_command(struct cw_unit *unit, char *const *argv)
{
	size_t used = 0;

	unit->cpus.command = cw_command_read(argv);
	for (; *argv && used < sizeof(unit->line); argv++)
		used += (size_t)snprintf(unit->line + used, sizeof(unit->line) - used, "%s ",
					 *argv);
	if (!unit->cpus.command.launcher || !strchr(unit->line, '$'))
		unit->line[0] = '\0';
}

static void note_variable(struct cw_unit *unit, const char *assignment)
{
	size_t used = strlen(unit->variables), length;

	assignment += strspn(assignment, " \t");
	length = strcspn(assignment, "=");
	if (!length || !memmem(unit->line, strlen(unit->line), assignment, length))
		return;
	snprintf(unit->variables + used, sizeof(unit->variables) - used, "%.100s\n", assignment);
	unit->cpus.command = cw_command_expand(unit->line, unit->variables);
}

static int read_environment(sd_bus_message *value, struct cw_unit *unit)
{
	CW_AUTO(free_words) char **assignments = NULL;
	int r = sd_bus_message_enter_container(value, 'v', "as");

	if (r >= 0)
		r = sd_bus_message_read_strv(value, &assignments);
	for (char **each = assignments; each && *each; each++)
		note_variable(unit, *each);
	return r;
}

static int read_environment_files(sd_bus_message *value, struct cw_unit *unit)
{
	int r = sd_bus_message_enter_container(value, 'v', "a(sb)");
	const char *path;

	if (r >= 0)
		r = sd_bus_message_enter_container(value, 'a', "(sb)");
	while (r >= 0 && (r = sd_bus_message_read(value, "(sb)", &path, NULL)) > 0) {
		CW_AUTO_FREE char *text = NULL;

		if (cw_file_read(AT_FDCWD, CW_HOST_PATH(path), ENVIRONMENT_LIMIT, &text, NULL) == 0)
			for (char *rest = text; rest;)
				note_variable(unit, strsep(&rest, "\n"));
	}
	return r;
}

/* If there are several commands, the last one counts. */
static int read_command(sd_bus_message *value, struct cw_unit *unit)
{
	int r = sd_bus_message_enter_container(value, 'v', "a(sasbttttuii)");

	if (r >= 0)
		r = sd_bus_message_enter_container(value, 'a', "(sasbttttuii)");
	while (r >= 0 && (r = sd_bus_message_enter_container(value, 'r', "sasbttttuii")) > 0) {
		CW_AUTO(free_words) char **argv = NULL;

		r = sd_bus_message_skip(value, "s");
		if (r >= 0)
			r = sd_bus_message_read_strv(value, &argv);
		if (r >= 0 && argv)
			note_command(unit, argv);
		if (r >= 0)
			r = sd_bus_message_skip(value, "bttttuii");
		if (r >= 0)
			r = sd_bus_message_exit_container(value);
	}
	return r;
}

static int read_numa_mask(sd_bus_message *value, struct cw_unit *unit)
{
	return read_cpus(value, &unit->cpus.memory_nodes);
}

static int read_numa_policy(sd_bus_message *value, struct cw_unit *unit)
{
	int policy = 0, r = sd_bus_message_read(value, "v", "i", &policy);

	if (policy != MPOL_BIND && policy != MPOL_PREFERRED)
		unit->cpus.memory_nodes = (struct cw_cpuset){ 0 };
	return r;
}

static int read_allowed_nodes(sd_bus_message *value, struct cw_unit *unit)
{
	return read_cpus(value, &unit->cpus.allowed_nodes);
}

static int read_quota(sd_bus_message *value, struct cw_unit *unit)
{
	uint64_t per_second_us = UINT64_MAX;
	int r = sd_bus_message_read(value, "v", "t", &per_second_us);

	unit->cpus.quota_milli = per_second_us == UINT64_MAX ? 0 : per_second_us / 1000;
	return r;
}

static int read_memory_max(sd_bus_message *value, struct cw_unit *unit)
{
	uint64_t bytes = UINT64_MAX;
	int r = sd_bus_message_read(value, "v", "t", &bytes);

	unit->cpus.memory_max = bytes == UINT64_MAX ? 0 : bytes;
	return r;
}

static int read_sub_state(sd_bus_message *value, struct cw_unit *unit)
{
	char state[32] = "";
	int r = read_text(value, state, sizeof(state));

	unit->has_exited = strcmp(state, "exited") == 0;
	return r;
}

static int read_pam_name(sd_bus_message *value, struct cw_unit *unit)
{
	const char *name = "";
	int r = sd_bus_message_read(value, "v", "s", &name);

	unit->opens_session = *name;
	return r;
}

static int read_main_pid(sd_bus_message *value, struct cw_unit *unit)
{
	return sd_bus_message_read(value, "v", "u", &unit->main_pid);
}

static int read_parts(sd_bus_message *value, struct cw_unit *unit)
{
	CW_AUTO(free_words) char **names = NULL;
	int r = sd_bus_message_enter_container(value, 'v', "as");

	if (r >= 0)
		r = sd_bus_message_read_strv(value, &names);
	(void)cw_text_copy(unit->part, sizeof(unit->part), names && *names ? *names : "");
	return r;
}

/* In the order in which they are asked for. */
static const struct property {
	enum cw_unit_topic topic;
	const char *interface; /* NULL for the interface of the unit's type */
	const char *name;
	int (*read)(sd_bus_message *value, struct cw_unit *unit);
} properties[] = {
	{ CW_UNIT_NAME, UNIT, "LoadState", read_load_state },
	{ CW_UNIT_NAME, UNIT, "Id", read_id },
	{ CW_UNIT_STATE, UNIT, "ActiveState", read_active_state },
	{ CW_UNIT_CPUS, NULL, "AllowedCPUs", read_allowed },
	{ CW_UNIT_CPUS, SERVICE, "CPUAffinity", read_affinity },
	{ CW_UNIT_CPUS, SERVICE, "ExecStart", read_command },
	{ CW_UNIT_CPUS, SERVICE, "Environment", read_environment },
	{ CW_UNIT_CPUS, SERVICE, "EnvironmentFiles", read_environment_files },
	{ CW_UNIT_DETAILS, SERVICE, "NUMAMask", read_numa_mask },
	{ CW_UNIT_DETAILS, SERVICE, "NUMAPolicy", read_numa_policy },
	{ CW_UNIT_DETAILS, NULL, "AllowedMemoryNodes", read_allowed_nodes },
	{ CW_UNIT_DETAILS, NULL, "CPUQuotaPerSecUSec", read_quota },
	{ CW_UNIT_DETAILS, NULL, "MemoryMax", read_memory_max },
	{ CW_UNIT_DETAILS, UNIT, "SubState", read_sub_state },
	{ CW_UNIT_DETAILS, UNIT, "ConsistsOf", read_parts },
	{ CW_UNIT_DETAILS, SERVICE, "PAMName", read_pam_name },
	{ CW_UNIT_DETAILS, SERVICE, "MainPID", read_main_pid },
	{ CW_UNIT_CGROUP, NULL, "ControlGroup", read_cgroup },
	{ CW_UNIT_CGROUP, NULL, "Slice", read_slice },
	{ CW_UNIT_CGROUP, NULL, "Delegate", read_delegate },
};

static bool is_wanted(const struct cw_unit_query *query, const struct property *property)
{
	const char *interface = property->interface ?: UNIT;

	if (cw_text_after(property->name, "Environment") && !*query->unit.line)
		return false;
	return (query->topics & property->topic) &&
	       (strcmp(interface, UNIT) == 0 ||
		strcmp(interface, interface_of(query->unit.name) ?: "") == 0);
}

static cw_bus_callback on_property;

/* systemd loads a unit that is asked about. Returns false if there is nothing more to ask. */
static bool ask_next(struct cw_unit_query *query)
{
	CW_AUTO(sd_bus_message_unrefp) sd_bus_message *call = NULL;
	const struct property *property;
	CW_AUTO_FREE char *path = NULL;
	int r;

	while (query->next < CW_ARRAY_SIZE(properties) &&
	       !is_wanted(query, &properties[query->next]))
		query->next++;
	if (query->next == CW_ARRAY_SIZE(properties))
		return false;
	property = &properties[query->next];
	r = sd_bus_path_encode(CW_SYSTEMD_PATH "/unit", query->unit.name, &path);
	if (r >= 0)
		r = cw_bus_new_call(query->bus, path, "org.freedesktop.DBus.Properties", "Get",
				    &call);
	if (r >= 0)
		r = sd_bus_message_append(call, "ss",
					  property->interface ?: interface_of(query->unit.name) ?: UNIT,
					  property->name);
	cw_bus_call(query->bus, &query->call, r, call, on_property, query);
	return true;
}

static void on_property(void *context, int result, sd_bus_message *value)
{
	struct cw_unit_query *query = context;
	int r = result ?: properties[query->next++].read(value, &query->unit);

	if (r < 0 || !ask_next(query))
		query->done(query->context, MIN(r, 0));
}

static void begin(struct cw_unit_query *query, struct cw_bus *bus, cw_unit_callback *done,
		  void *context)
{
	cw_bus_call_cancel(&query->call);
	*query = (struct cw_unit_query){ .bus = bus, .done = done, .context = context };
}

void cw_unit_describe(struct cw_unit_query *query, struct cw_bus *bus, const char *name,
		      unsigned int topics, cw_unit_callback *done, void *context)
{
	begin(query, bus, done, context);
	(void)cw_text_copy(query->unit.name, sizeof(query->unit.name), name);
	query->topics = topics;
	(void)ask_next(query);
}

static void on_list(void *context, int result, sd_bus_message *reply)
{
	struct cw_unit_query *query = context;
	int r = result ?: sd_bus_message_enter_container(reply, 'a', "(ssssssouso)");
	const char *name, *state;

	while (r >= 0 && (r = sd_bus_message_read(reply, "(ssssssouso)", &name, NULL, &state, NULL,
						  NULL, NULL, NULL, NULL, NULL, NULL)) > 0)
		if (strcmp(state, "loaded") == 0)
			query->found(name, query->context);
	query->done(query->context, r);
}

void cw_units_list(struct cw_unit_query *query, struct cw_bus *bus, char **patterns,
		   void (*found)(const char *name, void *context), cw_unit_callback *done,
		   void *context)
{
	CW_AUTO(sd_bus_message_unrefp) sd_bus_message *call = NULL;
	int r = cw_bus_new_call(bus, CW_SYSTEMD_PATH, CW_SYSTEMD ".Manager", "ListUnitsByPatterns",
				&call);

	/* An empty list of states matches every state. */
	if (r >= 0)
		r = sd_bus_message_append_strv(call, NULL);
	if (r >= 0)
		r = sd_bus_message_append_strv(call, patterns);
	begin(query, bus, done, context);
	query->found = found;
	cw_bus_call(bus, &query->call, r, call, on_list, query);
}

/*
 * systemd answers Reload before it rewrites the cgroups, but rewrites them before it answers the
 * next call. So one more query waits for those writes.
 */
static void on_reload(void *context, int result, CW_UNUSED sd_bus_message *reply)
{
	struct cw_unit_query *query = context;

	if (result < 0)
		query->done(query->context, result);
	else
		cw_unit_describe(query, query->bus, "-.slice", CW_UNIT_STATE, query->done,
				 query->context);
}

void cw_units_reload(struct cw_unit_query *query, struct cw_bus *bus, cw_unit_callback *done,
		     void *context)
{
	CW_AUTO(sd_bus_message_unrefp) sd_bus_message *call = NULL;
	int r = cw_bus_new_call(bus, CW_SYSTEMD_PATH, CW_SYSTEMD ".Manager", "Reload", &call);

	begin(query, bus, done, context);
	cw_bus_call(bus, &query->call, r, call, on_reload, query);
}

const char *cw_unit_of_cgroup(const char *cgroup)
{
	const char *name = cgroup + 1;

	for (const char *slash; (slash = strchr(name, '/')); name = slash + 1)
		if (slash - cgroup < (int)sizeof(".slice") ||
		    !cw_text_after(slash - strlen(".slice"), ".slice/"))
			return NULL;
	/* systemd escapes a name that could be taken for a controller's file. */
	name += *name == '_';
	return interface_of(name) ? name : NULL;
}

bool cw_systemd_is_unit(const char *cgroup)
{
	const char *suffix = strrchr(cgroup, '.');

	return suffix && (strcmp(suffix, ".slice") == 0 || strcmp(suffix, ".scope") == 0);
}
