#include "daemon/hotplug.h"

#include <fcntl.h>
#include <sys/eventfd.h>

#include "base/events.h"
#include "base/log.h"
#include "cgroup/cgroup.h"
#include "cgroup/holders.h"
#include "kernel/hwloc.h"

/*
 * The search is slow. On v2 it is skipped unless the root's effective CPUs, or the online CPUs,
 * changed.
 */
static int search(struct cw_hotplug *hotplug, bool has_plugged, struct cw_error *error)
{
	struct cw_cpuset root_cpus = { 0 }, ours;
	struct cw_withheld held;
	int r;

	if (hotplug->root_fd >= 0 && cw_cgroup_read_cpus(hotplug->root_fd, &root_cpus) == 0 &&
	    cw_cpuset_equal(&root_cpus, &hotplug->root_cpus) && !has_plugged)
		return 0;
	r = cw_holders_find(hotplug->config.hierarchy, hotplug->config.trees, &held, &ours, error);
	hotplug->root_cpus = r < 0 ? (struct cw_cpuset){ 0 } : root_cpus;
	if (r < 0)
		return r;
	hotplug->found_held = held;
	hotplug->found_ours = ours;
	return 0;
}

static int find_holders(struct cw_hotplug *hotplug, bool has_plugged, struct cw_error *error)
{
	const struct cw_hotplug_config *config = &hotplug->config;
	int r = search(hotplug, has_plugged, error);
	CW_AUTO_FREE const char **pinned =
		hotplug->found_held.count ? config->pinned_cgroups(config->context) : NULL;

	hotplug->held = hotplug->found_held;
	hotplug->ours = hotplug->found_ours;
	for (const char **path = pinned; path && *path; path++)
		cw_holders_exempt(config->hierarchy, *path, &hotplug->held, &hotplug->ours);
	for (size_t i = 0; i < CW_ARRAY_SIZE(hotplug->ours.words); i++)
		hotplug->in_our_partitions[i] = hotplug->ours.words[i];
	return r;
}

/*
 * On v1 our cgroups lack the CPUs that another manager held, and must get them once they are free.
 */
static void update_withheld(struct cw_hotplug *hotplug)
{
	const struct cw_hotplug_config *config = &hotplug->config;
	struct cw_cpuset before = hotplug->withheld.cpus;
	struct cw_cpuset freed = cw_cpuset_minus(&before, &hotplug->held.cpus);
	struct cw_error text;

	hotplug->withheld = hotplug->held;
	freed = cw_cpuset_and(&freed, &hotplug->online);
	if (!cw_cpuset_is_empty(&freed)) {
		if (config->may_write(config->context))
			cw_cpuset_complete_seeds(config->hierarchy, config->trees->run_base,
						 &freed);
		cw_holders_add_lacking(config->hierarchy, config->cgroup_root, &freed,
				       &hotplug->withheld);
	}
	if (cw_cpuset_equal(&before, &hotplug->withheld.cpus))
		return;
	if (hotplug->withheld.count)
		cw_log_info("%s; they are left out like offline ones",
			    cw_withheld_describe(&hotplug->withheld, &text));
	else
		cw_log_info("no other cgroup holds CPUs %s any more", CW_CPULIST(&before));
}

static void look(struct cw_hotplug *hotplug)
{
	struct cw_cpuset online = hotplug->online;
	struct cw_error error;
	bool has_plugged;

	(void)cw_cgroup_read_cpus(hotplug->online_fd, &online);
	has_plugged = !cw_cpuset_equal(&online, &hotplug->online);
	if (has_plugged)
		cw_log_info("CPUs %s are online, where %s were", CW_CPULIST(&online),
			    CW_CPULIST(&hotplug->online));
	hotplug->online = online;
	if (find_holders(hotplug, has_plugged, &error) < 0)
		cw_log_debug("%s", error.message);
	update_withheld(hotplug);
}

void cw_hotplug_check(struct cw_hotplug *hotplug)
{
	CW_AUTO_FREE struct cw_topology *topology = NULL;
	struct cw_request request = { .type = CW_REQUEST_HOTPLUG, .online = &hotplug->told };
	struct cw_cpuset usable;
	struct cw_answer answer;
	struct cw_error error;
	bool is_update;

	look(hotplug);
	usable = cw_cpuset_minus(&hotplug->online, &hotplug->withheld.cpus);
	is_update = !cw_cpuset_equal(&usable, &hotplug->told);
	if (!is_update && !hotplug->lacks_topology)
		return;
	hotplug->told = usable;
	hotplug->lacks_topology = cw_hwloc_load(NULL, &topology, &error) < 0;
	if (topology)
		topology->online = cw_cpuset_minus(&topology->online, &hotplug->withheld.cpus);
	else if (!is_update)
		return;
	request.topology = topology;
	if (cw_emit(&hotplug->config.sink, &request, &answer) < 0 || !topology)
		cw_log_warning("cannot allocate by the new topology: %s; CPUs that have gone are "
			       "left out of cpusets, but may still be promised",
			       topology ? answer.refusal.error.message : error.message);
}

static bool lacks_any(int fd, const struct cw_cpuset *cpus)
{
	struct cw_cpuset listed;

	return fd >= 0 && cw_cgroup_read_cpus(fd, &listed) == 0 &&
	       !cw_cpuset_is_subset(cpus, &listed);
}

bool cw_hotplug_explains(const struct cw_hotplug *hotplug, const struct cw_cpuset *cpus)
{
	struct cw_cpuset others = *cpus;

	if (cw_cpuset_is_empty(cpus))
		return false;
	for (size_t i = 0; i < CW_ARRAY_SIZE(others.words); i++)
		others.words[i] &= ~hotplug->in_our_partitions[i];
	if (!lacks_any(hotplug->online_fd, cpus) && !lacks_any(hotplug->root_fd, &others))
		return false;
	(void)eventfd_write(hotplug->wake_fd, 1);
	return true;
}

static CW_CALLBACK(on_wake, context)
{
	struct cw_hotplug *hotplug = context;

	(void)eventfd_read(hotplug->wake_fd, &(eventfd_t){ 0 });
	cw_hotplug_check(hotplug);
}

static int open_files(struct cw_hotplug *hotplug, struct cw_error *error)
{
	const struct cw_hierarchy *hierarchy = hotplug->config.hierarchy;
	CW_AUTO_CLOSE int dir_fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, "/");

	hotplug->online_fd = open(CW_ONLINE_FILE, O_RDONLY | O_CLOEXEC);
	if (hotplug->online_fd < 0)
		return cw_fail(error, cw_errno(), "cannot open " CW_ONLINE_FILE ": %m; mount /sys");
	if (cw_hierarchy_is_v2(hierarchy))
		hotplug->root_fd = openat(dir_fd, "cpuset.cpus.effective", O_RDONLY | O_CLOEXEC);
	hotplug->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return hotplug->wake_fd < 0 ? cw_fail(error, cw_errno(), "cannot make an eventfd: %m") : 0;
}

int cw_hotplug_start(struct cw_hotplug *hotplug, struct event_base *base,
		     const struct cw_hotplug_config *config, const struct cw_cpuset *online,
		     struct cw_error *error)
{
	struct cw_cpuset seeded_without =
		cw_cpuset_seeded_without(config->hierarchy, config->cgroup_root);
	int r;

	hotplug->config = *config;
	hotplug->online = hotplug->told = *online;
	r = open_files(hotplug, error);
	if (r == 0)
		r = find_holders(hotplug, true, error);
	if (r == 0)
		r = cw_holders_check_root(config->hierarchy, config->cgroup_root, online,
					  &hotplug->held, &hotplug->ours, error);
	if (r < 0)
		return r;
	/* The cgroup that held these CPUs may have been removed while no agent ran. */
	seeded_without = cw_cpuset_minus(&seeded_without, &hotplug->held.cpus);
	cw_holders_add_lacking(config->hierarchy, config->cgroup_root, &seeded_without,
			       &hotplug->withheld);
	hotplug->wake_event = cw_event_on_readable(base, hotplug->wake_fd, on_wake, hotplug);
	return hotplug->wake_event ? 0 : cw_fail_oom(error);
}

void cw_hotplug_stop(struct cw_hotplug *hotplug)
{
	cw_event_free(&hotplug->wake_event);
	cw_close(&hotplug->wake_fd);
	cw_close(&hotplug->root_fd);
	cw_close(&hotplug->online_fd);
}
