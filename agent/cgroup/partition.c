#include "cgroup/partition.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "cgroup/attribute.h"
#include "cgroup/cgroup.h"

#define NOTE_SIZE (sizeof(struct cw_cpulist) + CW_CGROUP_PATH_SIZE + 16)
/* Bounds the search for the cause of a refusal, which runs on the real-time thread. */
#define MOST_SIBLINGS_BLAMED 64

const char *cw_partition_name(enum cw_partition kind)
{
	static const char *const names[] = {
		[CW_PARTITION_NONE] = "member",
		[CW_PARTITION_ROOT] = "root",
		[CW_PARTITION_ISOLATED] = "isolated",
	};

	return names[kind];
}

static enum cw_partition kind_named(const char *name)
{
	enum cw_partition kind = CW_PARTITION_ISOLATED;

	while (kind != CW_PARTITION_NONE && strcmp(name, cw_partition_name(kind)) != 0)
		kind--;
	return kind;
}

int cw_partition_read_note(int dir_fd, const char *agent, struct cw_partition_note *note)
{
	char text[NOTE_SIZE], *rest = text;
	int r = cw_attribute_read(dir_fd, CW_ATTRIBUTE_PARTITION, text, sizeof(text));
	const char *kind, *cpus;

	*note = (struct cw_partition_note){ 0 };
	if (r < 0)
		return r;
	kind = strsep(&rest, " ");
	cpus = strsep(&rest, " ");
	if (!rest || strcmp(rest, agent) != 0 || cw_cpuset_parse(cpus, &note->cpus) < 0)
		return -EBUSY;
	note->kind = kind_named(kind);
	return 0;
}

static int write_note(const struct cw_partition_site *site, const struct cw_partition_note *note,
		      struct cw_error *error)
{
	char text[NOTE_SIZE];
	int r;

	snprintf(text, sizeof(text), "%s %s %s", cw_partition_name(note->kind),
		 CW_CPULIST(&note->cpus), site->agent);
	r = cw_attribute_write(site->dir_fd, CW_ATTRIBUTE_PARTITION, text);
	return r < 0 ? cw_fail(error, r, "cannot label cgroup %.300s: %s", site->path, strerror(-r))
		     : 0;
}

int cw_partition_read(int dir_fd, struct cw_kernel_partition *found)
{
	int r = cw_cgroup_read_text_at(dir_fd, CW_PARTITION_FILE, found->state,
				       sizeof(found->state));

	if (r < 0)
		return r;
	found->state[strcspn(found->state, "\n")] = '\0';
	found->kind = kind_named(found->state);
	r = cw_cgroup_read_cpus_at(dir_fd, CW_EXCLUSIVE_FILE, &found->exclusive);
	return r < 0 ? r : cw_cgroup_read_cpus_at(dir_fd, CW_GRANTED_FILE, &found->granted);
}

static int inspect(const struct cw_partition_site *site, struct cw_kernel_partition *found,
		   struct cw_error *error)
{
	int r = cw_partition_read(site->dir_fd, found);

	return r < 0 ? cw_fail(error, r, "cannot read the partition of cgroup %.300s: %s",
			       site->path, strerror(-r))
		     : 0;
}

/* Reads one file of each child of a cgroup. The walk itself is kept from entering them. */
struct children {
	int dir_fd;
	const char *except;
	struct cw_cpuset cpus;
	struct cw_error *error;
};

static struct cw_cpuset read_child(const struct children *children, const char *path,
				   const char *file)
{
	char relative[CW_CGROUP_PATH_SIZE + sizeof(CW_EXCLUSIVE_FILE) + 2];
	struct cw_cpuset cpus = { 0 };

	snprintf(relative, sizeof(relative), ".%s/%s", path, file);
	(void)cw_cgroup_read_cpus_at(children->dir_fd, relative, &cpus);
	return cpus;
}

static void visit_children(struct children *children, bool (*visit)(const char *, void *),
			   unsigned int *budget)
{
	const struct cw_cgroup_visitor visitor = { .should_enter = visit,
						   .context = children,
						   .budget = budget };

	(void)cw_cgroup_walk(children->dir_fd, "/", &visitor);
}

static bool add_exclusive(const char *path, void *context)
{
	struct children *children = context;
	struct cw_cpuset its = read_child(children, path, CW_EXCLUSIVE_FILE);

	children->cpus = cw_cpuset_or(&children->cpus, &its);
	return false;
}

static bool blame_sibling(const char *path, void *context)
{
	struct children *siblings = context;
	struct cw_cpuset cpus = read_child(siblings, path, "cpuset.cpus");
	struct cw_cpuset exclusive = read_child(siblings, path, CW_EXCLUSIVE_FILE);

	if (strcmp(path, siblings->except) == 0)
		return false;
	if (cw_cpuset_overlaps(&exclusive, &siblings->cpus))
		cw_error_format(siblings->error, "%.150s beside it claims CPUs %.100s", path + 1,
				CW_CPULIST(&exclusive));
	else if (!cw_cpuset_is_empty(&cpus) && cw_cpuset_is_subset(&cpus, &siblings->cpus))
		cw_error_format(siblings->error, "%.150s beside it has only CPUs %.100s", path + 1,
				CW_CPULIST(&cpus));
	return false;
}

static int write_exclusive(const struct cw_partition_site *site, const struct cw_cpuset *cpus,
			   struct cw_error *error)
{
	int r = cw_file_write(site->dir_fd, CW_EXCLUSIVE_FILE,
			      cw_cpuset_is_empty(cpus) ? "\n" : CW_CPULIST(cpus));
	CW_AUTO_CLOSE int parent_fd = -1;

	if (r == 0)
		return 0;
	cw_error_format(error, "%s", strerror(-r));
	if (r == -EINVAL) {
		parent_fd = openat(site->dir_fd, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		visit_children(
			&(struct children){ parent_fd, strrchr(site->path, '/'), *cpus, error },
			blame_sibling, &(unsigned int){ MOST_SIBLINGS_BLAMED });
	}
	return cw_fail(error, r, "cannot write " CW_EXCLUSIVE_FILE " of cgroup %.200s: %s",
		       site->path, error->message);
}

static int write_kind(const struct cw_partition_site *site, enum cw_partition kind,
		      struct cw_error *error)
{
	int r = cw_file_write(site->dir_fd, CW_PARTITION_FILE, cw_partition_name(kind));

	return r < 0 ? cw_fail(error, r, "cannot write " CW_PARTITION_FILE " of cgroup %.300s: %s",
			       site->path, strerror(-r))
		     : 0;
}

int cw_partition_pass_down(const struct cw_partition_site *site, const struct cw_cpuset *cpus,
			   struct cw_error *error)
{
	struct cw_kernel_partition found;
	struct cw_partition_note note;
	struct cw_cpuset lacking, all;
	int noted = cw_partition_read_note(site->dir_fd, site->agent, &note);
	int r = inspect(site, &found, error);

	if (r < 0)
		return r;
	if (noted == -EBUSY)
		return cw_fail(error, -EBUSY, "another agent has partitions in cgroup %.300s",
			       site->path);
	/* The write would restrict this partition, and everything in it, to only these CPUs. */
	if (!cw_partition_is_member(&found))
		return cw_fail(error, -EBUSY, "cgroup %.300s above it is a partition itself",
			       site->path);
	lacking = cw_cpuset_minus(cpus, &found.exclusive);
	if (noted == 0 && cw_cpuset_is_empty(&lacking))
		return 0;
	note.cpus = cw_cpuset_or(&note.cpus, &lacking);
	all = cw_cpuset_or(&found.exclusive, cpus);
	r = write_note(site, &note, error);
	return r < 0 ? r : write_exclusive(site, &all, error);
}

int cw_partition_dissolve(const struct cw_partition_site *site, struct cw_error *error)
{
	int r = write_kind(site, CW_PARTITION_NONE, error);

	return r < 0 ? r : write_exclusive(site, &(struct cw_cpuset){ 0 }, error);
}

/* The write succeeds even if the kernel cannot grant the partition; only a read shows why not. */
int cw_partition_make(const struct cw_partition_site *site, const struct cw_partition_note *wanted,
		      struct cw_error *error)
{
	struct cw_kernel_partition found = { 0 };
	int r = write_note(site, wanted, error);

	if (r == 0)
		r = write_exclusive(site, &wanted->cpus, error);
	if (r == 0)
		r = write_kind(site, wanted->kind, error);
	if (r == 0)
		r = inspect(site, &found, error);
	if (r < 0)
		return r;
	if (found.kind == CW_PARTITION_NONE)
		return cw_fail(error, -EINVAL, "the kernel says '%s'", found.state);
	if (!cw_cpuset_equal(&found.granted, &wanted->cpus))
		return cw_fail(error, -EINVAL, "the kernel grants it only CPUs '%.200s'",
			       CW_CPULIST(&found.granted));
	return 0;
}

struct walk {
	struct cw_partition_release *release;
	int result;
	struct cw_error *error;
};

static int shrink_partition(const struct cw_partition_site *site, struct cw_partition_note *note,
			    const struct cw_cpuset *kept, struct cw_error *error)
{
	note->cpus = cw_cpuset_and(&note->cpus, kept);
	if (!cw_cpuset_is_empty(&note->cpus) && write_exclusive(site, &note->cpus, error) == 0)
		return 0;
	note->cpus = (struct cw_cpuset){ 0 };
	return cw_partition_dissolve(site, error);
}

/*
 * Keeps the CPUs that a child still claims: while no agent ran, CRI-O may have made a partition on
 * CPUs that it found in this ancestor.
 */
static int shrink_ancestor(const struct cw_partition_site *site, struct cw_partition_note *note,
			   const struct cw_cpuset *kept, struct cw_error *error)
{
	struct children children = { .dir_fd = site->dir_fd, .cpus = *kept };
	struct cw_kernel_partition found;
	struct cw_cpuset dropped, left;
	int r = inspect(site, &found, error);

	visit_children(&children, add_exclusive, NULL);
	dropped = cw_cpuset_minus(&note->cpus, &children.cpus);
	note->cpus = cw_cpuset_minus(&note->cpus, &dropped);
	if (r < 0)
		return r;
	left = cw_cpuset_minus(&found.exclusive, &dropped);
	return write_exclusive(site, &left, error);
}

int cw_partition_release(const struct cw_partition_site *site, const struct cw_cpuset *kept,
			 struct cw_error *error)
{
	struct cw_partition_note note;
	int r;

	if (cw_partition_read_note(site->dir_fd, site->agent, &note) < 0 ||
	    (!cw_cpuset_is_empty(kept) && cw_cpuset_is_subset(&note.cpus, kept)))
		return 0;
	r = (note.kind ? shrink_partition : shrink_ancestor)(site, &note, kept, error);
	/* If the controller was disabled, the files are gone and there is nothing to undo. */
	if (r < 0 && !cw_cgroup_is_gone(r))
		return r;
	if (!cw_cpuset_is_empty(&note.cpus) || !cw_cpuset_is_empty(kept))
		return write_note(site, &note, error);
	cw_attribute_remove(site->dir_fd, CW_ATTRIBUTE_PARTITION);
	return note.kind != CW_PARTITION_NONE;
}

static bool has_note(const char *path, void *context)
{
	const struct cw_partition_release *release = ((struct walk *)context)->release;
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(release->hierarchy, CW_CONTROLLER_CPUSET, path);
	struct cw_partition_note note;

	return fd >= 0 && cw_partition_read_note(fd, release->agent, &note) == 0;
}

static int leave(int dir_fd, const char *path, void *context)
{
	struct walk *walk = context;
	struct cw_partition_release *release = walk->release;
	const struct cw_partition_site site = { dir_fd, path, release->agent };
	struct cw_cpuset kept = release->keeps(path, release->context);
	struct cw_error error;
	int r = cw_partition_release(&site, &kept, &error);

	if (r < 0 && !cw_cgroup_is_gone(r) && walk->result == 0)
		walk->result = cw_fail(walk->error, r, "%s", error.message);
	return 0;
}

int cw_partitions_release(struct cw_partition_release *release, struct cw_error *error)
{
	struct walk walk = { .release = release, .error = error };
	const struct cw_cgroup_visitor visitor = { .should_enter = has_note,
						   .leave = leave,
						   .context = &walk };
	CW_AUTO_CLOSE int fd = -1;
	int r;

	if (!cw_hierarchy_is_v2(release->hierarchy))
		return 0;
	fd = cw_hierarchy_open(release->hierarchy, CW_CONTROLLER_CPUSET, "/");
	r = fd < 0 ? fd : cw_cgroup_walk(fd, "/", &visitor);
	return r < 0 ? cw_fail(error, r, "cannot list the cgroups: %s", strerror(-r)) : walk.result;
}
