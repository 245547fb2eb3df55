/* Narrows the host's cpusets: those of all cgroups outside the pod trees and the pins. */
#include "shield/host.h"

#include <fcntl.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "cgroup/cgroup.h"
#include "cgroup/slice.h"
#include "cgroup/unit.h"
#include "shield/host_cgroup.h"
#include "shield/watch.h"

enum relation {
	BESIDE,
	ABOVE,
	IS_TREE,
};

static enum relation relation_to(const char *path, const char *tree)
{
	if (strcmp(path, tree) == 0)
		return IS_TREE;
	return cw_cgroup_path_is_within(tree, path) ? ABOVE : BESIDE;
}

/* Kata can mistake systemd's "SLICE:PREFIX:ID" for a path, and make a pod's cgroup at the root. */
static bool is_stray_sandbox(const char *path)
{
	return cw_text_after(path, "/kubepods-") && strstr(path, ".slice:");
}

/*
 * A service cannot restart in a cgroup where the agent has enabled a controller while it had
 * processes. So while the pinned cgroup within a service is gone, the service is narrowed as a
 * whole.
 */
static enum relation relation_to_pin(const struct cw_shield_site *site, const char *path,
				     const char *pin)
{
	enum relation relation = relation_to(path, pin);
	const char *unit = relation == ABOVE ? cw_unit_of_cgroup(path) : NULL;
	CW_AUTO_CLOSE int fd = -1;

	if (!unit || cw_is_slice(unit))
		return relation;
	fd = cw_hierarchy_open(site->hierarchy, CW_CONTROLLER_CPUSET, pin);
	return fd == -ENOENT ? BESIDE : ABOVE;
}

static enum relation relation_to_owners(const struct cw_shield_site *site, const char *path)
{
	const struct cw_trees *trees = site->trees;
	enum relation relation =
		is_stray_sandbox(path) ? IS_TREE : relation_to(path, trees->run_base);

	cw_trees_foreach(tree, trees)
		if (relation == BESIDE)
			relation = relation_to(path, tree->top);
	for (const char *const *pin = site->pinned; pin && *pin && relation == BESIDE; pin++)
		relation = relation_to_pin(site, path, *pin);
	return relation;
}

static enum cw_setting_style style_of(const struct cw_hierarchy *hierarchy)
{
	return cw_hierarchy_is_v2(hierarchy) ? CW_MASK_CPUSET_V2 : CW_MASK_CPUSET_V1;
}

static const char *file_of(const struct cw_shield_site *site, const char *cgroup, const char *name,
			   char file[PATH_MAX])
{
	snprintf(file, PATH_MAX, "%s%s/%s", site->hierarchy->mounts[CW_CONTROLLER_CPUSET].path,
		 cgroup, name);
	return file;
}

static void watch(const struct cw_shield_pass *pass, const char *cgroup, const char *name)
{
	char file[PATH_MAX];

	if (!cw_shield_pass_lifts(pass))
		cw_shield_watch_add(
			pass->site->watch,
			CW_SITE_PATH(pass->site, file_of(pass->site, cgroup, name, file)));
}

static int list_below(struct cw_shield_pass *pass, const char *path, int parent,
		      struct cw_error *error);

/* On v2 a cpuset bounds all below it. On v1 each must be narrowed. */
static int list(struct cw_shield_pass *pass, const char *path, int parent, struct cw_error *error)
{
	const struct cw_hierarchy *hierarchy = pass->site->hierarchy;
	enum relation relation = relation_to_owners(pass->site, path);
	bool is_v2 = cw_hierarchy_is_v2(hierarchy);
	char file[PATH_MAX];
	int index;

	if (relation != BESIDE)
		return relation == ABOVE ? list_below(pass, path, CW_SETTING_NO_PARENT, error) : 0;
	watch(pass, path, "cpuset.cpus");
	index = cw_shield_pass_add(pass, file_of(pass->site, path, "cpuset.cpus", file),
				   style_of(hierarchy), parent, error);
	if (index < 0)
		return index;
	return is_v2 ? 0 : list_below(pass, path, index, error);
}

static int list_below(struct cw_shield_pass *pass, const char *path, int parent,
		      struct cw_error *error)
{
	const struct cw_hierarchy *hierarchy = pass->site->hierarchy;
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, path);
	CW_AUTO_CLOSEDIR DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	int r;

	if (!dir) {
		r = fd < 0 ? fd : cw_errno();
		return cw_fail(error, r, "cannot list cgroup %s: %s", path, strerror(-r));
	}
	(void)CW_TAKE_FD(fd);
	watch(pass, path, "cgroup.subtree_control");
	if (cw_hierarchy_is_v2(hierarchy) && !cw_shield_pass_lifts(pass) &&
	    !cw_cgroup_passes_cpuset(dirfd(dir))) {
		cw_affinities_save(&pass->affinities, hierarchy, pass->site->trees);
		r = cw_cgroup_enable_cpuset(dirfd(dir));
		if (r < 0)
			return cw_fail(error, r,
				       "cannot add cpuset to cgroup.subtree_control of %s: %s",
				       path, strerror(-r));
	}
	for (const struct dirent *entry; (entry = readdir(dir));) {
		char child[CW_CGROUP_PATH_SIZE];

		if (entry->d_type != DT_DIR || strcmp(entry->d_name, ".") == 0 ||
		    strcmp(entry->d_name, "..") == 0 ||
		    cw_cgroup_path_join(child, path, entry->d_name) < 0)
			continue;
		r = list(pass, child, parent, error);
		if (r < 0 && !cw_cgroup_is_gone(r))
			return r;
	}
	return 0;
}

static int set_cpusets(struct cw_shield_pass *pass, struct cw_error *error)
{
	int r = list_below(pass, "/", CW_SETTING_NO_PARENT, error);

	/* Restore cgroups that are no longer covered, because pins have come or gone near them. */
	if (r == 0)
		r = cw_shield_pass_release_others(pass, style_of(pass->site->hierarchy), error);
	for (size_t i = 0; i < pass->count; i++)
		if (cw_setting_is_to_change(&pass->settings[i]))
			cw_affinities_save(&pass->affinities, pass->site->hierarchy,
					   pass->site->trees);
	return r < 0 ? r : cw_shield_pass_carry_out(pass, error);
}

static int lift(struct cw_shield_pass *pass, struct cw_error *error)
{
	int r = set_cpusets(pass, error);

	return r < 0 ? r : cw_host_cgroup_close(pass->site->hierarchy, error);
}

int cw_shield_host(struct cw_shield_pass *pass, struct cw_error *error)
{
	const struct cw_hierarchy *hierarchy = pass->site->hierarchy;
	json_auto_t *stuck = NULL;
	int r;

	if (cw_shield_pass_lifts(pass))
		return lift(pass, error);
	/* Save the record first, because it also marks the host cgroup as the agent's to remove. */
	if (!pass->record.content) {
		r = cw_shield_pass_save(pass, error);
		if (r < 0)
			return r;
	}
	r = cw_host_cgroup_open(hierarchy, error);
	if (r < 0)
		return r;
	if (r > 0)
		cw_affinities_save(&pass->affinities, hierarchy, pass->site->trees);
	r = set_cpusets(pass, error);
	if (r < 0)
		return r;
	stuck = cw_host_cgroup_fill(hierarchy);
	pass->result.unmovable += json_array_size(stuck);
	for (size_t i = 0; i < json_array_size(stuck); i++)
		cw_shield_name_fault(&pass->result.names.unmovable,
				     json_incref(json_array_get(stuck, i)));
	return 0;
}

struct cw_shield_record cw_shield_host_record(const struct cw_shield_site *site)
{
	struct cw_shield_record record = { .site = site, .name = cw_shield_name(CW_SHIELD_HOST) };

	(void)cw_shield_record_load(&record, &(struct cw_error){ "" });
	return record;
}

void cw_shield_recall_cpuset(const struct cw_shield_record *record, const char *cgroup,
			     struct cw_cpuset *cpus)
{
	struct cw_shield_setting setting = { .style = style_of(record->site->hierarchy),
					     .found.cpus = *cpus };
	struct cw_cpuset online;
	char file[PATH_MAX];
	const json_t *entry =
		cw_json_at(record->content, "masks",
			   CW_PRINTABLE(file_of(record->site, cgroup, "cpuset.cpus", file)));

	if (entry && cw_cgroup_read_cpus_at(AT_FDCWD, CW_ONLINE_FILE, &online) == 0 &&
	    cw_setting_recall(&setting, entry, &online))
		*cpus = setting.original.cpus;
}
