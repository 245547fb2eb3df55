#include "cgroup/holders.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "cgroup/attribute.h"
#include "cgroup/cgroup.h"
#include "cgroup/nesting.h"
#include "cgroup/partition.h"

struct search {
	const struct cw_trees *trees;
	int root_fd;
	struct cw_withheld *withheld;
	struct cw_cpuset ours;
	int result;
};

static bool is_above_a_tree(const struct cw_trees *trees, const char *path)
{
	cw_trees_foreach(tree, trees)
		if (cw_cgroup_path_is_within(tree->top, path))
			return true;
	return false;
}

static bool is_in_a_tree(const struct cw_trees *trees, const char *path)
{
	cw_trees_foreach(tree, trees)
		if (cw_cgroup_path_is_within(path, tree->top))
			return true;
	return cw_cgroup_path_is_within(path, trees->run_base);
}

static int read_file(const struct search *search, const char *path, const char *name,
		     struct cw_cpulist *content)
{
	char file[CW_CGROUP_PATH_SIZE + 32];

	snprintf(file, sizeof(file), ".%s/%s", path, name);
	return cw_cgroup_read_text_at(search->root_fd, file, content->text, sizeof(content->text));
}

static void note_result(struct search *search, int result)
{
	if (result < 0 && !cw_cgroup_is_gone(result))
		search->result = result;
}

static bool says(struct search *search, const char *path, const char *name, const char *first,
		 const char *second)
{
	struct cw_cpulist content;
	int r = read_file(search, path, name, &content);

	note_result(search, r);
	return r == 0 && (strcmp(content.text, first) == 0 || strcmp(content.text, second) == 0);
}

static struct cw_cpuset cpus_of(struct search *search, const char *path, const char *name)
{
	struct cw_cpuset cpus = { 0 };
	struct cw_cpulist content;
	int r = read_file(search, path, name, &content);

	note_result(search, r < 0 ? r : cw_cpuset_parse(content.text, &cpus));
	return cpus;
}

/* Whether the agent made this cgroup a partition. The note also covers one under repair. */
static bool take_note(struct search *search, const char *path)
{
	CW_AUTO_CLOSE int fd =
		openat(search->root_fd, path + 1, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct cw_partition_note note;

	if (fd < 0 || cw_partition_read_note(fd, search->trees->run_base, &note) < 0)
		return false;
	search->ours = cw_cpuset_or(&search->ours, &note.cpus);
	return note.kind != CW_PARTITION_NONE;
}

/* A partition may lie at any depth, and its effective CPUs exclude those of nested partitions. */
static bool note_partition(const char *path, void *context)
{
	struct search *search = context;
	struct cw_cpuset cpus;

	if (take_note(search, path))
		return false;
	if (!says(search, path, CW_PARTITION_FILE, "root\n", "isolated\n"))
		return true;
	cpus = cpus_of(search, path, "cpuset.cpus.effective");
	if (is_in_a_tree(search->trees, path) || is_above_a_tree(search->trees, path))
		search->ours = cw_cpuset_or(&search->ours, &cpus);
	else
		cw_withheld_add(search->withheld, path, &cpus);
	return true;
}

/* cpu_exclusive restricts only siblings, and can be set only if the parent has it too. */
static bool note_exclusive(const char *path, void *context)
{
	struct search *search = context;
	struct cw_cpuset cpus;

	if (!says(search, path, "cpuset.cpu_exclusive", "1\n", "1"))
		return false;
	if (search->trees && is_in_a_tree(search->trees, path))
		return false;
	if (search->trees && is_above_a_tree(search->trees, path))
		return true;
	cpus = cpus_of(search, path, "cpuset.cpus");
	cw_withheld_add(search->withheld, path, &cpus);
	return false;
}

static int run(struct search *search, bool (*note)(const char *path, void *context))
{
	const struct cw_cgroup_visitor visitor = { .should_enter = note, .context = search };

	*search->withheld = (struct cw_withheld){ 0 };
	if (search->root_fd < 0)
		return search->root_fd;
	return cw_cgroup_walk(search->root_fd, "/", &visitor) ?: search->result;
}

/* The root's effective set shows which CPUs are missing; the walk only finds their holders. */
static int find_partitions(struct search *search)
{
	struct cw_cpuset online, left, missing;
	int r = cw_cgroup_read_cpus_at(AT_FDCWD, CW_ONLINE_FILE, &online);

	*search->withheld = (struct cw_withheld){ 0 };
	if (r == 0)
		r = cw_cgroup_read_cpus_at(search->root_fd, "cpuset.cpus.effective", &left);
	if (r < 0 || cw_cpuset_is_subset(&online, &left))
		return r;
	r = run(search, note_partition);
	missing = cw_cpuset_minus(&online, &left);
	missing = cw_cpuset_minus(&missing, &search->ours);
	/* A partition may have ended during the search. */
	if (cw_cgroup_read_cpus_at(search->root_fd, "cpuset.cpus.effective", &left) == 0)
		missing = cw_cpuset_minus(&missing, &left);
	cw_withheld_add(search->withheld, "", &missing);
	return r;
}

int cw_holders_find(const struct cw_hierarchy *hierarchy, const struct cw_trees *trees,
		    struct cw_withheld *withheld, struct cw_cpuset *ours, struct cw_error *error)
{
	CW_AUTO_CLOSE int root_fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, "/");
	struct search search = { .trees = trees, .root_fd = root_fd, .withheld = withheld };
	int r = root_fd;

	if (root_fd >= 0)
		r = cw_hierarchy_is_v2(hierarchy) ? find_partitions(&search)
						  : run(&search, note_exclusive);
	if (r < 0)
		return cw_fail(error, r, "cannot tell which CPUs other cgroups hold: %s",
			       strerror(-r));
	*ours = search.ours;
	return 0;
}

void cw_holders_exempt(const struct cw_hierarchy *hierarchy, const char *pinned,
		       struct cw_withheld *withheld, struct cw_cpuset *ours)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, pinned);
	const struct cw_withheld before = CW_TAKE(*withheld, (struct cw_withheld){ 0 });
	struct cw_cpuset its = { 0 };

	(void)cw_cgroup_read_cpus_at(fd, "cpuset.cpus", &its);
	for (const struct cw_holder *each = before.holders; each < before.holders + before.count;
	     each++) {
		struct cw_cpuset exempt = { 0 }, rest;

		if (*each->cgroup && (cw_cgroup_path_is_within(each->cgroup, pinned) ||
				      cw_cgroup_path_is_within(pinned, each->cgroup)))
			exempt = cw_cpuset_and(&each->cpus, &its);
		rest = cw_cpuset_minus(&each->cpus, &exempt);
		*ours = cw_cpuset_or(ours, &exempt);
		cw_withheld_add(withheld, each->cgroup, &rest);
	}
}

static int seed_around_siblings(int dir_fd)
{
	CW_AUTO_CLOSE int parent_fd = openat(dir_fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct cw_withheld withheld;
	struct search search = { .root_fd = parent_fd, .withheld = &withheld };
	struct cw_cpuset cpus;
	int r = parent_fd < 0 ? cw_errno() : run(&search, note_exclusive);

	if (r == 0)
		r = cw_cgroup_read_cpus_at(parent_fd, "cpuset.cpus", &cpus);
	if (r == 0)
		r = cw_attribute_write(dir_fd, CW_ATTRIBUTE_WITHHELD, CW_CPULIST(&withheld.cpus));
	if (r < 0)
		return r;
	cpus = cw_cpuset_minus(&cpus, &withheld.cpus);
	return cw_cpuset_is_empty(&cpus) ? -ENOSPC
					 : cw_file_write(dir_fd, "cpuset.cpus", CW_CPULIST(&cpus));
}

int cw_cpuset_seed(int dir_fd, const char *path, struct cw_error *error)
{
	static const char *const files[] = { "cpuset.cpus", "cpuset.mems" };

	for (size_t i = 0; i < CW_ARRAY_SIZE(files); i++) {
		struct cw_cpuset own;
		int r = cw_cgroup_read_cpus_at(dir_fd, files[i], &own);

		if (r < 0)
			return cw_fail(error, r, "cannot read %s of cgroup %s: %s", files[i], path,
				       strerror(-r));
		if (!cw_cpuset_is_empty(&own))
			continue;
		r = cw_cgroup_inherit(dir_fd, files[i]);
		if (r == -EINVAL && i == 0)
			r = seed_around_siblings(dir_fd);
		if (r < 0)
			return cw_fail(error, r, "cannot copy %s to cgroup %s from its parent: %s",
				       files[i], path, strerror(-r));
	}
	return 0;
}

static const char *parent_of(const char *path, char parent[CW_CGROUP_PATH_SIZE])
{
	(void)cw_text_copy(parent, CW_CGROUP_PATH_SIZE, path);
	return cw_cgroup_path_ascend(parent) ? parent : NULL;
}

struct cw_cpuset cw_cpuset_seeded_without(const struct cw_hierarchy *hierarchy, const char *path)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, path);
	struct cw_cpuset own = { 0 }, above = { 0 };
	char parent[CW_CGROUP_PATH_SIZE];
	struct cw_cpulist note;

	if (cw_attribute_read(fd, CW_ATTRIBUTE_WITHHELD, note.text, sizeof(note.text)) == 0)
		(void)cw_cpuset_parse(note.text, &own);
	if (parent_of(path, parent))
		above = cw_cpuset_seeded_without(hierarchy, parent);
	return cw_cpuset_or(&own, &above);
}

void cw_cpuset_complete_seeds(const struct cw_hierarchy *hierarchy, const char *path,
			      const struct cw_cpuset *cpus)
{
	CW_AUTO_CLOSE int dir_fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, path);
	struct cw_cpuset due = cw_cpuset_seeded_without(hierarchy, path);
	char parent[CW_CGROUP_PATH_SIZE];
	CW_AUTO_CLOSE int fd = -1;

	due = cw_cpuset_and(&due, cpus);
	if (cw_cpuset_is_empty(&due) || !parent_of(path, parent))
		return;
	cw_cpuset_complete_seeds(hierarchy, parent, cpus);
	fd = openat(dir_fd, "cpuset.cpus", O_RDWR | O_CLOEXEC);
	(void)cw_nesting_widen(fd, &due, false);
}

void cw_holders_add_lacking(const struct cw_hierarchy *hierarchy, const char *path,
			    const struct cw_cpuset *cpus, struct cw_withheld *withheld)
{
	char parent[CW_CGROUP_PATH_SIZE];
	CW_AUTO_CLOSE int fd = -1;
	struct cw_cpuset has;

	if (!parent_of(path, parent))
		return;
	cw_holders_add_lacking(hierarchy, parent, cpus, withheld);
	fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, path);
	if (cw_cgroup_read_cpus_at(fd, cw_cgroup_effective_file(hierarchy), &has) < 0 ||
	    cw_cpuset_is_empty(&has))
		return;
	has = cw_cpuset_minus(cpus, &has);
	cw_withheld_add(withheld, path, &has);
}

int cw_holders_check_root(const struct cw_hierarchy *hierarchy, const char *root,
			  const struct cw_cpuset *online, const struct cw_withheld *withheld,
			  const struct cw_cpuset *ours, struct cw_error *error)
{
	struct cw_cpuset seeded_without = cw_cpuset_seeded_without(hierarchy, root);
	struct cw_cpuset needed = cw_cpuset_minus(online, &withheld->cpus), has;
	struct cw_withheld lacking = { 0 };

	needed = cw_cpuset_minus(&needed, &seeded_without);
	needed = cw_cpuset_minus(&needed, ours);
	cw_holders_add_lacking(hierarchy, root, &needed, &lacking);
	if (!lacking.count)
		return 0;
	has = cw_cpuset_minus(&needed, &lacking.holders[0].cpus);
	return cw_fail(error, -ERANGE,
		       "cgroup %s has only CPUs %.200s of %.200s; widen it, or choose another "
		       "--cgroup-root",
		       lacking.holders[0].cgroup, CW_CPULIST(&has), CW_CPULIST(&needed));
}
