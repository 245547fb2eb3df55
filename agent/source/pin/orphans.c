#include "source/pin/orphans.h"

#include <string.h>

#include "base/log.h"
#include "cgroup/cgroup.h"
#include "source/pin/drop_in.h"
#include "source/pin/pin.h"
#include "source/pin/record.h"
#include "source/pin/restore.h"
#include "source/pin/rules.h"

static void adopt(struct cw_pins *pins, const struct cw_pin_workload *workload, const char *cgroup)
{
	struct cw_pin *pin = cw_pin_new_leaving(pins, workload, cgroup);

	if (!pin)
		return;
	cw_log_warning("%s was pinned, and is on no record; it is put back", workload->text);
	pin->change_id = pins->changes;
	/* An earlier agent may have ended between removing the drop-in and the reload. */
	pin->must_reload = true;
}

static bool may_be_pinned(const char *path, void *pins)
{
	return cw_pins_may_contain(pins, path);
}

static int visit_cgroup(int dir_fd, const char *path, void *context)
{
	struct cw_pins *pins = context;
	struct cw_pin_spec spec = { 0 };
	struct cw_cpuset cpus;

	if (!cw_pins_read_mark(pins, dir_fd, &spec.workload))
		return 0;
	cw_pins_foreach(pin, pins)
		if (strcmp(pin->terms.cgroup, path) == 0)
			return 0;
	/* A labelled container is pinned again once it has been put back, so remember its CPUs. */
	cpus = cw_pins_marked_cpus(pins, path);
	if (pins->containers[spec.workload.kind])
		cw_pins_set_former(pins, &spec, &cpus);
	adopt(pins, &spec.workload, path);
	return 0;
}

static void visit_drop_in(const char *unit, void *context)
{
	struct cw_pin_workload workload;
	struct cw_pins *pins = context;

	if (cw_pin_workload_make(CW_PIN_UNIT, unit, &workload, &(struct cw_error){ "" }) < 0)
		return;
	cw_pins_foreach(pin, pins)
		if (strcmp(pin->terms.spec.workload.text, workload.text) == 0)
			return;
	adopt(pins, &workload, "");
}

void cw_pins_adopt_orphans(struct cw_pins *pins)
{
	const struct cw_cgroup_visitor visitor = { visit_cgroup, .should_enter = may_be_pinned,
						   .context = pins };
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(pins->config.hierarchy, CW_CONTROLLER_CPUSET, "/");

	if (fd >= 0)
		(void)cw_cgroup_walk(fd, "/", &visitor);
	cw_drop_ins_list(pins->config.trees->run_base, visit_drop_in, pins);
}
