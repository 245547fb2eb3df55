#include "kernel/hwloc_source.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "base/cpuset.h"
#include "base/file.h"
#include "base/text.h"

#define XML_SIZE_LIMIT (64 << 20)

/* Plugins bring in X11, OpenCL and libxml2, and we need none of them. */
static int init_without_plugins(hwloc_topology_t *machine)
{
	static const char variable[] = "HWLOC_PLUGINS_PATH";
	bool was_set = getenv(variable);
	int r;

	if (setenv(variable, "", 0) < 0)
		return cw_errno();
	r = hwloc_topology_init(machine) < 0 ? cw_errno() : 0;
	/* A workload that we start must not inherit the variable. */
	if (!was_set)
		(void)unsetenv(variable);
	return r;
}

static int load_this_machine(hwloc_topology_t machine, struct cw_error *error)
{
	if (hwloc_topology_load(machine) < 0)
		return cw_fail(error, cw_errno(), "cannot read this machine's topology: %m");
	if (!hwloc_topology_is_thissystem(machine))
		return cw_fail(
			error, -EINVAL,
			"hwloc describes another machine than this one: unset HWLOC_XMLFILE, "
			"HWLOC_SYNTHETIC, HWLOC_FSROOT, HWLOC_CPUID_PATH and HWLOC_THISSYSTEM");
	return 0;
}

static int load_xml(hwloc_topology_t machine, const char *path, struct cw_error *error)
{
	CW_AUTO_FREE char *xml = NULL;
	size_t size;
	int r = cw_file_read_argument(AT_FDCWD, path, XML_SIZE_LIMIT, &xml, &size);

	if (r < 0)
		return cw_fail(error, r, "cannot read the topology %.400s: %s", CW_PRINTABLE(path),
			       strerror(-r));
	if (hwloc_topology_set_xmlbuffer(machine, xml, (int)size + 1) == 0 &&
	    hwloc_topology_load(machine) == 0)
		return 0;

	if (strstr(xml, "<topology version=\"3."))
		return cw_fail(
			error, -EINVAL,
			"%.400s is in the XML format of hwloc 3: "
			"save it with \"lstopo --disallowed --export-xml-flags v2 FILE.xml\"",
			CW_PRINTABLE(path));
	return cw_fail(error, -EINVAL,
		       "%.400s is not a valid hwloc topology: save one with \"lstopo --disallowed "
		       "FILE.xml\"",
		       CW_PRINTABLE(path));
}

/* Multiplies the counts in a description such as "pack:2 [numa] l3:2(size=8MB) 4 2". */
static bool describes_too_many_cpus(const char *description)
{
	unsigned long cpus = 1;
	int depth = 0;

	for (const char *c = description; *c; c++) {
		bool starts_word = c == description || strchr(": \n)]", c[-1]);
		unsigned long count;

		depth += (*c == '(' || *c == '[') - (*c == ')' || *c == ']');
		if (depth > 0 || !starts_word || !(isdigit((unsigned char)*c) || strchr("+-", *c)))
			continue;
		count = strtoul(c, NULL, 0);
		if (__builtin_mul_overflow(cpus, count, &cpus) || cpus > CW_MAX_CPUS)
			return true;
	}
	return false;
}

static int load_synthetic(hwloc_topology_t machine, const char *description, struct cw_error *error)
{
	/*
	 * Check before hwloc sees the description, since a typo could make it build millions of
	 * objects.
	 */
	if (describes_too_many_cpus(description))
		return cw_fail(
			error, -ERANGE,
			"the topology \"%.400s\" has more than the %d CPUs that are supported",
			CW_PRINTABLE(description), CW_MAX_CPUS);
	if (hwloc_topology_set_synthetic(machine, description) < 0 ||
	    hwloc_topology_load(machine) < 0)
		return cw_fail(error, -EINVAL,
			       "the topology \"%.400s\" is neither a file nor an hwloc synthetic "
			       "description, such as \"pack:2 [numa] core:8 pu:2\"",
			       CW_PRINTABLE(description));
	return 0;
}

static bool names_a_file(const char *description)
{
	return access(description, F_OK) == 0 || strchr(description, '/') ||
	       strstr(description, ".xml");
}

int cw_hwloc_open(const char *description, bool with_devices, hwloc_topology_t *machine,
		  struct cw_error *error)
{
	/* See past our own cpuset, and never hop onto someone's exclusive CPU to read its CPUID. */
	unsigned long flags =
		HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED | HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING;
	enum hwloc_type_filter_e devices =
		with_devices ? HWLOC_TYPE_FILTER_KEEP_ALL : HWLOC_TYPE_FILTER_KEEP_NONE;
	CW_AUTO(cw_hwloc_close) hwloc_topology_t fresh = NULL;
	int r = init_without_plugins(&fresh);

	if (r < 0)
		return cw_fail(error, r, "cannot start hwloc: %s", strerror(-r));
	if (hwloc_topology_set_flags(fresh, flags) < 0 ||
	    hwloc_topology_set_io_types_filter(fresh, devices) < 0)
		return cw_fail(error, cw_errno(), "cannot set up hwloc: %m");

	if (!description)
		r = load_this_machine(fresh, error);
	else if (names_a_file(description))
		r = load_xml(fresh, description, error);
	else
		r = load_synthetic(fresh, description, error);
	if (r < 0)
		return r;
	*machine = CW_TAKE_PTR(fresh);
	return 0;
}

void cw_hwloc_close(hwloc_topology_t *machine)
{
	if (*machine)
		hwloc_topology_destroy(CW_TAKE_PTR(*machine));
}
