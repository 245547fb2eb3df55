#include "kernel/affinities.h"

#include <bpf/btf.h>
#include <string.h>

#include "base/file.h"
#include "cgroup/cgroup.h"
#include "kernel/features.h"
#include "kernel/process.h"

#define LIST_LIMIT (64 * 1024 * 1024)

struct cw_affinity_note {
	pid_t tid;
	struct cw_cpuset cpus;
};

struct search {
	struct cw_affinities *affinities;
	const struct cw_hierarchy *hierarchy;
	const struct cw_trees *trees;
	const struct cw_cpuset *default_cpus;
	/* `has_chosen` says that its affinity is less than its cpuset. */
	int (*found)(const struct search *search, const struct cw_affinity_note *thread,
		     bool has_chosen);
};

/*
 * The kernel has kept a thread's choice since it gained struct affinity_context, also where that
 * was backported. Without an answer the affinities are saved, which costs only time.
 */
static bool kernel_forgets(void)
{
	static bool is_known, forgets = true;
	struct btf *btf = is_known ? NULL : btf__parse_raw(CW_KERNEL_BTF);

	if (btf) {
		forgets = btf__find_by_name_kind(btf, "affinity_context", BTF_KIND_STRUCT) < 0;
		is_known = true;
		btf__free(btf);
	}
	return forgets;
}

/* A cgroup that lacks the controller has the CPUs of the nearest that has it. */
static int read_cpuset(const struct cw_hierarchy *hierarchy, const char *cgroup,
		       struct cw_cpuset *cpus)
{
	char path[CW_CGROUP_PATH_SIZE];
	int r;

	(void)cw_text_copy(path, sizeof(path), cgroup);
	do {
		CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, path);

		r = fd < 0 ? fd
			   : cw_cgroup_read_cpus_at(fd, cw_cgroup_effective_file(hierarchy), cpus);
	} while (r == -ENOENT && cw_cgroup_path_ascend(path));
	return r;
}

static int add(struct cw_affinities *affinities, const struct cw_affinity_note *note)
{
	struct cw_affinity_note *larger =
		reallocarray(affinities->notes, affinities->count + 1, sizeof(*larger));

	if (!larger)
		return -ENOMEM;
	larger[affinities->count++] = *note;
	affinities->notes = larger;
	return 0;
}

static int save_choice(const struct search *search, const struct cw_affinity_note *thread,
		       bool has_chosen)
{
	return has_chosen && cw_process_is_user_space(thread->tid) ? add(search->affinities, thread)
								   : 0;
}

static int set_default(const struct search *search, const struct cw_affinity_note *thread,
		       bool has_chosen)
{
	if (!has_chosen)
		(void)cw_thread_set_affinity(thread->tid, search->default_cpus);
	return 0;
}

static int visit(int dir_fd, const char *path, void *context)
{
	const struct search *search = context;
	const char *file = cw_hierarchy_is_v2(search->hierarchy) ? "cgroup.threads" : "tasks";
	CW_AUTO_FREE char *list = NULL;
	struct cw_cpuset cpuset;
	int r = 0;

	if (cw_file_read(dir_fd, file, LIST_LIMIT, &list, NULL) < 0 || !*list ||
	    read_cpuset(search->hierarchy, path, &cpuset) < 0)
		return 0;
	for (char *rest = list, *id; r == 0 && (id = strsep(&rest, "\n")) && *id;) {
		struct cw_affinity_note note = { .tid = (pid_t)strtol(id, NULL, 10) };

		if (cw_thread_get_affinity(note.tid, &note.cpus) == 0)
			r = search->found(search, &note, !cw_cpuset_is_subset(&cpuset, &note.cpus));
	}
	return r;
}

static bool is_the_hosts(const char *path, void *context)
{
	const struct search *search = context;

	if (strcmp(path, search->affinities->except ?: "") == 0)
		return false;
	return !search->trees || !cw_trees_contain(search->trees, path);
}

void cw_affinities_save(struct cw_affinities *affinities, const struct cw_hierarchy *hierarchy,
			const struct cw_trees *trees)
{
	struct search search = { affinities, hierarchy, .trees = trees, .found = save_choice };
	const struct cw_cgroup_visitor visitor = { .enter = visit,
						   .should_enter = is_the_hosts,
						   .context = &search };
	CW_AUTO_CLOSE int fd = -1;

	if (CW_TAKE(affinities->is_saved, true) || !kernel_forgets())
		return;
	fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, "/");
	if (fd >= 0 && visit(fd, "/", &search) == 0)
		(void)cw_cgroup_walk(fd, "/", &visitor);
}

void cw_affinities_restore(struct cw_affinities *affinities)
{
	for (size_t i = 0; i < affinities->count; i++) {
		const struct cw_affinity_note *note = &affinities->notes[i];
		struct cw_cpuset cpus;

		/* The kernel refuses it for one whose cpuset has none of those CPUs left. */
		if (cw_thread_get_affinity(note->tid, &cpus) == 0 &&
		    !cw_cpuset_is_subset(&cpus, &note->cpus))
			(void)cw_thread_set_affinity(note->tid, &note->cpus);
	}
	free(affinities->notes);
	*affinities = (struct cw_affinities){ 0 };
}

void cw_affinities_set_default(const struct cw_hierarchy *hierarchy, const char *cgroup,
			       const struct cw_cpuset *cpus)
{
	struct search search = { .hierarchy = hierarchy,
				 .default_cpus = cpus,
				 .found = set_default };
	const struct cw_cgroup_visitor visitor = { .enter = visit, .context = &search };
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, cgroup);

	if (fd >= 0 && visit(fd, cgroup, &search) == 0)
		(void)cw_cgroup_walk(fd, cgroup, &visitor);
}
