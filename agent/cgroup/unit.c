#include "cgroup/unit.h"

#include <string.h>
#include <sys/param.h>

#include "cgroup/slice.h"

#define UNIT CW_SYSTEMD ".Unit"

/* The interface that has the unit's cgroup settings, or NULL. */
static const char *interface_of(const char *name)
{
	const char *type = strrchr(name, '.') ?: "";

	if (strcmp(type, ".service") == 0)
		return CW_SYSTEMD ".Service";
	if (strcmp(type, ".scope") == 0)
		return CW_SYSTEMD ".Scope";
	return cw_is_slice(name) ? CW_SYSTEMD ".Slice" : NULL;
}

/* systemd loads a unit that is asked about. */
static int get(sd_bus *bus, const char *name, const char *interface, const char *property,
	       const char *type, sd_bus_message **reply)
{
	CW_AUTO_FREE char *path = NULL;
	int r = sd_bus_path_encode(CW_SYSTEMD_PATH "/unit", name, &path);

	if (r < 0)
		return r;
	return sd_bus_get_property(bus, CW_SYSTEMD, path, interface, property, NULL, reply, type);
}

static int get_text(sd_bus *bus, const char *name, const char *interface, const char *property,
		    char *text, size_t size)
{
	CW_AUTO(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
	int r = get(bus, name, interface, property, "s", &reply);
	const char *value = "";

	if (r >= 0)
		r = sd_bus_message_read_basic(reply, 's', (void *)&value);
	if (r < 0)
		return r;
	return cw_text_copy(text, size, value) ? 0 : -ENAMETOOLONG;
}

static int get_cpus(sd_bus *bus, const char *name, const char *property, struct cw_cpuset *cpus)
{
	CW_AUTO(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
	int r = get(bus, name, interface_of(name), property, "ay", &reply);
	const uint8_t *mask = NULL;
	size_t size = 0;

	if (r >= 0)
		r = sd_bus_message_read_array(reply, 'y', (const void **)&mask, &size);
	if (r < 0)
		return r;
	for (size_t cpu = 0; cpu < MIN(8 * size, CW_MAX_CPUS); cpu++)
		if (mask[cpu / 8] >> (cpu % 8) & 1)
			cw_cpuset_add(cpus, (int)cpu);
	return 0;
}

int cw_unit_read_cpus(sd_bus *bus, const char *name, struct cw_unit_cpus *cpus)
{
	const char *interface = interface_of(name);
	int r;

	*cpus = (struct cw_unit_cpus){ 0 };
	if (!interface)
		return -EINVAL;
	r = get_cpus(bus, name, "AllowedCPUs", &cpus->allowed);
	if (r < 0 || strcmp(interface, CW_SYSTEMD ".Service") != 0)
		return r;
	return get_cpus(bus, name, "CPUAffinity", &cpus->affinity);
}

/* A unit that is stopped has no cgroup, but its slice says where that will be. */
static int find_cgroup(sd_bus *bus, struct cw_unit *unit)
{
	const char *interface = interface_of(unit->name);
	char slice[CW_UNIT_NAME_SIZE];
	CW_AUTO_FCLOSE FILE *path = NULL;
	int r = get_text(bus, unit->name, interface, "ControlGroup", unit->cgroup,
			 sizeof(unit->cgroup));

	if (r < 0 || unit->cgroup[0])
		return r;
	r = get_text(bus, unit->name, interface, "Slice", slice, sizeof(slice));
	if (r < 0)
		return r;
	path = fmemopen(unit->cgroup, sizeof(unit->cgroup), "w");
	r = path ? cw_slice_write_path(path, slice) : -ENOMEM;
	if (r == 0)
		fprintf(path, "/%s", unit->name);
	return r;
}

int cw_unit_describe(sd_bus *bus, const char *name, struct cw_unit *unit)
{
	CW_AUTO(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
	int r, delegates = false;
	char state[32];

	*unit = (struct cw_unit){ 0 };
	r = get_text(bus, name, UNIT, "LoadState", state, sizeof(state));
	if (r < 0)
		return r;
	if (cw_text_has_word("not-found masked", state))
		return -ENOENT;
	r = get_text(bus, name, UNIT, "Id", unit->name, sizeof(unit->name));
	if (r == 0)
		r = cw_unit_read_cpus(bus, unit->name, &unit->cpus);
	if (r == 0)
		r = find_cgroup(bus, unit);
	if (r == 0)
		r = get(bus, name, interface_of(name), "Delegate", "b", &reply);
	if (r >= 0)
		r = sd_bus_message_read_basic(reply, 'b', &delegates);
	unit->delegates = delegates;
	return MIN(r, 0);
}

bool cw_unit_is_up(sd_bus *bus, const char *name)
{
	char state[32];

	return get_text(bus, name, UNIT, "ActiveState", state, sizeof(state)) == 0 &&
	       cw_text_has_word("active activating reloading", state);
}

int cw_units_list(sd_bus *bus, char **patterns, void (*found)(const char *name, void *context),
		  void *context)
{
	CW_AUTO(sd_bus_message_unrefp) sd_bus_message *call = NULL;
	CW_AUTO(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
	int r = sd_bus_message_new_method_call(bus, &call, CW_SYSTEMD, CW_SYSTEMD_PATH,
					       CW_SYSTEMD ".Manager", "ListUnitsByPatterns");
	const char *name;

	/* In any state. */
	if (r >= 0)
		r = sd_bus_message_append_strv(call, NULL);
	if (r >= 0)
		r = sd_bus_message_append_strv(call, patterns);
	if (r >= 0)
		r = sd_bus_call(bus, call, 0, NULL, &reply);
	if (r >= 0)
		r = sd_bus_message_enter_container(reply, 'a', "(ssssssouso)");
	while (r >= 0 && (r = sd_bus_message_read(reply, "(ssssssouso)", &name, NULL, NULL, NULL,
						  NULL, NULL, NULL, NULL, NULL, NULL)) > 0)
		found(name, context);
	return r;
}

int cw_units_reload(sd_bus *bus)
{
	int r = sd_bus_call_method(bus, CW_SYSTEMD, CW_SYSTEMD_PATH, CW_SYSTEMD ".Manager",
				   "Reload", NULL, NULL, NULL);
	char state[32];

	/* It answers before it writes the cgroups, and writes them before its next answer. */
	if (r >= 0)
		r = get_text(bus, "-.slice", UNIT, "ActiveState", state, sizeof(state));
	return MIN(r, 0);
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
