/* Lists the cpusets of the host: those of all cgroups beside the pod trees. */
#include <fcntl.h>
#include <string.h>

#include "cgroup/cgroup.h"
#include "cgroup/driver.h"
#include "shield/host_cgroup.h"
#include "shield/pass.h"

struct survey {
	struct cw_shield_plan *plan;
	struct cw_kubelet_trees kubelets;
	char run_tree[CW_CGROUP_PATH_SIZE];
};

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

static enum relation relation_to_pods(const struct survey *survey, const char *path)
{
	enum relation relation = relation_to(path, survey->run_tree);

	for (size_t i = 0; relation == BESIDE && i < survey->kubelets.count; i++)
		relation = relation_to(path, survey->kubelets.each[i].top);
	return relation;
}

static int list_below(const struct survey *survey, const char *path, int parent);

/* On v2 a cpuset bounds all below it. On v1 each must be narrowed. */
static int list(const struct survey *survey, const char *path, int parent)
{
	const struct cw_hierarchy *hierarchy = survey->plan->site->hierarchy;
	enum relation relation = relation_to_pods(survey, path);
	bool is_v2 = cw_hierarchy_is_v2(hierarchy);
	char file[PATH_MAX];
	int index;

	if (relation != BESIDE)
		return relation == ABOVE ? list_below(survey, path, CW_MASK_NO_PARENT) : 0;
	snprintf(file, sizeof(file), "%s%s/cpuset.cpus",
		 hierarchy->mounts[CW_CONTROLLER_CPUSET].path, path);
	index = cw_shield_plan_add(survey->plan, file,
				   is_v2 ? CW_MASK_CPUSET_V2 : CW_MASK_CPUSET_V1, parent);
	if (index < 0)
		return index;
	return is_v2 ? 0 : list_below(survey, path, index);
}

static int list_below(const struct survey *survey, const char *path, int parent)
{
	const struct cw_hierarchy *hierarchy = survey->plan->site->hierarchy;
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, path);
	CW_AUTO_CLOSEDIR DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	int r = 0;

	if (!dir)
		return fd < 0 ? fd : cw_errno();
	(void)CW_TAKE_FD(fd);
	if (cw_hierarchy_is_v2(hierarchy) && !cw_shield_plan_lifts(survey->plan))
		r = cw_cgroup_enable_cpuset(dirfd(dir));
	for (const struct dirent *entry; r == 0 && (entry = readdir(dir));) {
		char child[CW_CGROUP_PATH_SIZE];

		if (entry->d_type != DT_DIR || strcmp(entry->d_name, ".") == 0 ||
		    strcmp(entry->d_name, "..") == 0 ||
		    cw_cgroup_path_join(child, path, entry->d_name) < 0)
			continue;
		r = list(survey, child, parent);
		r = cw_cgroup_is_gone(r) ? 0 : r;
	}
	return r;
}

static int list_masks(struct cw_shield_plan *plan)
{
	const struct cw_shield_site *site = plan->site;
	struct survey survey = { .plan = plan };
	int r = cw_driver_kubelet_trees(site->cgroup_root, &survey.kubelets);

	if (r == 0)
		r = cw_cgroup_path_join(survey.run_tree, site->cgroup_root, site->run_tree);
	return r < 0 ? r : list_below(&survey, "/", CW_MASK_NO_PARENT);
}

int cw_shield_host(struct cw_shield_plan *plan, struct cw_error *error)
{
	const struct cw_hierarchy *hierarchy = plan->site->hierarchy;
	bool lifts = cw_shield_plan_lifts(plan);
	/* The record is also what says that the shelter is ours to remove. */
	int r = plan->record ? 0 : cw_shield_plan_save(plan, error);

	if (r == 0 && !lifts)
		r = cw_shelter_open(hierarchy, error);
	if (r < 0)
		return r;
	r = list_masks(plan);
	if (r < 0)
		return cw_fail(error, r, "cannot read the host's cpusets: %s", strerror(-r));
	r = cw_shield_plan_carry_out(plan, error);
	if (r == 0 && lifts)
		return cw_shelter_close(hierarchy, error);
	if (r == 0)
		plan->result.unmovable += cw_shelter_fill(hierarchy);
	return r;
}
