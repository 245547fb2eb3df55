#include "kernel/affinities.h"

#include <bpf/btf.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/process.h"
#include "cgroup/attribute.h"
#include "cgroup/cgroup.h"
#include "kernel/features.h"
#include "kernel/isolation.h"

/*
 * A process this young may not have reached its program yet, and may be in one of these launchers.
 */
#define START_NS (2 * CW_SECOND)
#define LAUNCHERS "taskset numactl chrt"

struct cw_affinity_note {
	pid_t tid;
	struct cw_cpuset cpus;
	/* The affinity comes from PID 1, so only PID 1's is saved on the cgroup. */
	bool is_inherited;
};

struct search {
	struct cw_affinities *affinities;
	const struct cw_trees *trees;
	const json_t *trimmed;
	struct cw_cpuset all, inherited;
};

/*
 * A kernel that has struct affinity_context, even by backport, remembers the affinity that a thread
 * asked for. If BTF cannot be read, assume that it forgets, which only costs time.
 */
bool cw_kernel_forgets_affinities(void)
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

bool cw_affinity_is_the_kernels(const struct cw_thread *thread)
{
	return cw_thread_has_asked_for(thread, cw_kernel_housekeeping());
}

/*
 * Loads, for each thread, the original affinity that a cpuset has narrowed and the kernel forgot.
 */
static json_t *load_trimmed(const struct cw_hierarchy *hierarchy)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, "/");
	CW_AUTO_FREE char *text = malloc(XATTR_SIZE_MAX);

	if (!text || cw_attribute_read(fd, CW_ATTRIBUTE_TRIMMED, text, XATTR_SIZE_MAX) < 0)
		return json_object();
	return json_loads(text, 0, NULL) ?: json_object();
}

static void save_trimmed(const struct cw_hierarchy *hierarchy, const json_t *trimmed)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, "/");
	CW_AUTO_FREE char *text = json_dumps(trimmed, JSON_COMPACT);

	if (!json_object_size(trimmed))
		cw_attribute_remove(fd, CW_ATTRIBUTE_TRIMMED);
	else if (text)
		(void)cw_attribute_write(fd, CW_ATTRIBUTE_TRIMMED, text);
}

/* A saved affinity is valid only as long as the thread has not set another one since. */
static bool recall(const json_t *trimmed, const struct cw_thread *thread, struct cw_cpuset *cpus)
{
	struct cw_thread_key key;

	if (!json_object_size(trimmed) || cw_thread_key(thread->tid, &key) < 0 ||
	    cw_json_to_cpuset(json_object_get(trimmed, key.text), cpus) < 0)
		return false;
	return cw_cpuset_overlaps(cpus, thread->cpuset) ? cw_thread_has_asked_for(thread, cpus)
							: !cw_thread_is_narrowed(thread);
}

struct cw_cpuset cw_affinity_of_init(const struct cw_hierarchy *hierarchy)
{
	json_auto_t *trimmed = load_trimmed(hierarchy);
	struct cw_cpuset cpuset, cpus;
	struct cw_thread init;

	if (cw_thread_read_init(hierarchy, &init, &cpuset) < 0)
		return (struct cw_cpuset){ 0 };
	if (recall(trimmed, &init, &cpus))
		return cpus;
	/*
	 * On a kernel that forgets affinities, if PID 1's cpuset has no isolated CPU, there is no
	 * way to tell whether isolcpus= still applies to PID 1.
	 */
	if (cw_affinity_is_the_kernels(&init) &&
	    (cw_thread_is_narrowed(&init) || !cw_kernel_forgets_affinities()))
		return *cw_kernel_housekeeping();
	return cw_thread_is_narrowed(&init) ? init.affinity : (struct cw_cpuset){ 0 };
}

static int add_note(struct cw_affinities *affinities, const struct cw_affinity_note *note)
{
	struct cw_affinity_note *larger =
		reallocarray(affinities->notes, affinities->count + 1, sizeof(*larger));

	if (!larger)
		return -ENOMEM;
	larger[affinities->count++] = *note;
	affinities->notes = larger;
	return 0;
}

static int save_choice(const struct cw_thread *thread, void *context)
{
	const struct search *search = context;
	struct cw_affinity_note note = { .tid = thread->tid };

	if (cw_thread_has_asked_for(thread, &search->inherited)) {
		note.cpus = search->inherited;
		note.is_inherited = thread->tid != 1;
	} else if (!recall(search->trimmed, thread, &note.cpus)) {
		if (!cw_thread_is_narrowed(thread))
			return 0;
		note.cpus = thread->affinity;
	}
	return cw_process_is_user_space(thread->tid) ? add_note(search->affinities, &note) : 0;
}

/*
 * Ends the walk with 1 at a thread that is not new, and with -EAGAIN at a thread that may be about
 * to set its affinity.
 */
static int check_start(const struct cw_thread *thread, CW_UNUSED void *context)
{
	struct cw_process_stat stat;
	char name[32];

	if (cw_process_read_stat(thread->tid, &stat) < 0)
		return 0;
	if (stat.start_ticks + cw_process_ticks(START_NS) <
	    cw_process_ticks(cw_clock_read(CLOCK_BOOTTIME)))
		return 1;
	/* systemd puts a process's name in brackets while it applies a unit's settings to it. */
	if ((stat.flags & CW_PF_FORKNOEXEC && thread->tid == thread->first_tid) ||
	    *cw_process_name(thread->tid, name, sizeof(name)) == '(' ||
	    cw_text_has_word(LAUNCHERS, name))
		return -EAGAIN;
	return 0;
}

/* systemd makes a service's cgroup first, and forks the service a moment later. */
static bool awaits_first_process(const struct cw_hierarchy *hierarchy, const char *cgroup)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, cgroup);
	struct stat status;

	return fd >= 0 && !cw_cgroup_is_populated(fd) && fstat(fd, &status) == 0 &&
	       labs(time(NULL) - status.st_ctime) <= (long)(START_NS / CW_SECOND);
}

bool cw_affinity_is_being_chosen(const struct cw_hierarchy *hierarchy, const char *cgroup)
{
	const struct cw_thread_visitor visitor = { .found = check_start };

	return awaits_first_process(hierarchy, cgroup) ||
	       cw_threads_walk(hierarchy, cgroup, &visitor) == -EAGAIN;
}

static int save_new_choice(const struct cw_thread *thread, void *context)
{
	struct cw_affinities *affinities = context;
	int r = check_start(thread, NULL);

	if (r != 0)
		return r;
	for (size_t i = 0; i < affinities->count; i++)
		if (affinities->notes[i].tid == thread->tid &&
		    cw_thread_has_asked_for(thread, &affinities->notes[i].cpus))
			return 0;
	if (!cw_thread_is_narrowed(thread))
		return 0;
	return add_note(affinities,
			&(struct cw_affinity_note){ thread->tid, .cpus = thread->affinity });
}

bool cw_affinities_save_new(struct cw_affinities *affinities, const char *cgroup)
{
	const struct cw_thread_visitor visitor = { .found = save_new_choice,
						   .context = affinities };

	return !affinities->hierarchy || !cw_kernel_forgets_affinities() ||
	       cw_threads_walk(affinities->hierarchy, cgroup, &visitor) != -EAGAIN;
}

/*
 * Explicitly sets the affinity that isolcpus= gave the thread. The kernel then preserves it across
 * cpuset changes, for the thread and its future children.
 */
static int confirm_isolation(const struct cw_thread *thread, void *context)
{
	const struct search *search = context;

	if (cw_cpuset_is_subset(&search->all, thread->cpuset) &&
	    cw_affinity_is_the_kernels(thread) && cw_process_is_user_space(thread->tid))
		cw_thread_replace_affinity(thread, cw_kernel_housekeeping());
	return 0;
}

/*
 * Once is enough, since children inherit the request. Each repeat could overwrite the affinity that
 * a starting task is just setting.
 */
static bool must_confirm_isolation(const struct cw_hierarchy *hierarchy,
				   const struct cw_cpuset *all)
{
	static bool is_done;
	struct cw_cpuset cpuset;

	/* If the host shield already covers PID 1, an earlier agent has done this. */
	return !CW_TAKE(is_done, true) &&
	       (cw_thread_read_init(hierarchy, &(struct cw_thread){ 0 }, &cpuset) < 0 ||
		cw_cpuset_is_subset(all, &cpuset));
}

static bool is_the_hosts(const char *path, void *context)
{
	const struct search *search = context;

	if (strcmp(path, search->affinities->except ?: "") == 0)
		return false;
	return !search->trees || !cw_trees_contain(search->trees, path);
}

/* The visitor's context is `search`. */
static void save_choices(struct search *search, const char *cgroup,
			 const struct cw_thread_visitor *visitor)
{
	const struct cw_hierarchy *hierarchy = search->affinities->hierarchy;
	json_auto_t *trimmed = load_trimmed(hierarchy);

	search->trimmed = trimmed;
	search->inherited = cw_affinity_of_init(hierarchy);
	(void)cw_threads_walk(hierarchy, cgroup, visitor);
}

void cw_affinities_save(struct cw_affinities *affinities, const struct cw_hierarchy *hierarchy,
			const struct cw_trees *trees)
{
	struct search search = { affinities, .trees = trees };
	struct cw_thread_visitor visitor = { .should_enter = is_the_hosts, .context = &search };

	if (CW_TAKE(affinities->hierarchy, hierarchy))
		return;
	if (cw_kernel_forgets_affinities()) {
		visitor.found = save_choice;
		save_choices(&search, "/", &visitor);
	} else if (!cw_cpuset_is_empty(cw_kernel_housekeeping()) &&
		   cw_effective_cpus(hierarchy, "/", &search.all) == 0 &&
		   must_confirm_isolation(hierarchy, &search.all)) {
		/* The second round finds those that were born during the first. */
		visitor.found = confirm_isolation;
		for (int round = 0; round < 2; round++)
			(void)cw_threads_walk(hierarchy, "/", &visitor);
	}
}

void cw_affinities_save_for_controller(struct cw_affinities *affinities,
				       const struct cw_hierarchy *hierarchy,
				       const struct cw_trees *trees)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, "/");

	if (cw_hierarchy_is_v2(hierarchy) && !cw_cgroup_passes_cpuset(fd) &&
	    cw_kernel_forgets_affinities())
		cw_affinities_save(affinities, hierarchy, trees);
}

static int save_afresh(const struct cw_thread *thread, void *context)
{
	struct cw_affinities *affinities = ((struct search *)context)->affinities;
	size_t kept = 0;

	for (size_t i = 0; i < affinities->count; i++)
		if (affinities->notes[i].tid != thread->tid)
			affinities->notes[kept++] = affinities->notes[i];
	affinities->count = kept;
	return save_choice(thread, context);
}

void cw_affinities_save_again(struct cw_affinities *affinities, const char *cgroup)
{
	struct search search = { .affinities = affinities };
	const struct cw_thread_visitor visitor = { .found = save_afresh, .context = &search };

	if (affinities->hierarchy && cw_kernel_forgets_affinities())
		save_choices(&search, cgroup, &visitor);
}

static void forget_the_dead(json_t *trimmed)
{
	struct cw_thread_key key;
	const char *name;
	json_t *cpus;
	void *next;

	json_object_foreach_safe(trimmed, next, name, cpus)
		if (cw_thread_key((pid_t)strtol(name, NULL, 10), &key) < 0 ||
		    strcmp(key.text, name) != 0)
			(void)json_object_del(trimmed, name);
}

static void restore(const struct cw_affinity_note *note, const struct cw_cpuset *all,
		    json_t *trimmed)
{
	struct cw_cpuset wanted = cw_cpuset_and(&note->cpus, all), has;
	struct cw_thread_key key;

	/* This fails if the thread's cpuset has none of the saved CPUs left. */
	if (cw_thread_get_affinity(note->tid, &has) == 0 && !cw_cpuset_is_subset(&has, &wanted))
		(void)cw_thread_set_affinity(note->tid, &note->cpus);
	if (note->is_inherited || cw_thread_get_affinity(note->tid, &has) < 0 ||
	    cw_thread_key(note->tid, &key) < 0)
		return;
	if (cw_cpuset_equal(&has, &wanted))
		(void)json_object_del(trimmed, key.text);
	else
		(void)json_object_set_new(trimmed, key.text, cw_json_from_cpuset(&note->cpus));
}

void cw_affinities_restore(struct cw_affinities *affinities)
{
	json_auto_t *trimmed = NULL, *before = NULL;
	struct cw_cpuset all;

	if (affinities->hierarchy && cw_kernel_forgets_affinities() &&
	    cw_effective_cpus(affinities->hierarchy, "/", &all) == 0) {
		trimmed = load_trimmed(affinities->hierarchy);
		before = json_copy(trimmed);
		forget_the_dead(trimmed);
		for (size_t i = 0; i < affinities->count; i++)
			restore(&affinities->notes[i], &all, trimmed);
		if (!json_equal(trimmed, before))
			save_trimmed(affinities->hierarchy, trimmed);
	}
	free(affinities->notes);
	*affinities = (struct cw_affinities){ 0 };
}

static int set_default(const struct cw_thread *thread, void *cpus)
{
	/*
	 * On an old kernel, we may have kept the thread off the isolated CPUs while restoring its
	 * cpuset. That is not the thread's own choice.
	 */
	if (!cw_thread_is_narrowed(thread) ||
	    (cw_kernel_forgets_affinities() && cw_affinity_is_the_kernels(thread)))
		cw_thread_replace_affinity(thread, cpus);
	return 0;
}

void cw_affinities_set_default(const struct cw_hierarchy *hierarchy, const char *cgroup,
			       const struct cw_cpuset *cpus)
{
	struct cw_cpuset copy = *cpus;
	const struct cw_thread_visitor visitor = { .found = set_default, .context = &copy };

	if (*cgroup && !cw_cpuset_is_empty(cpus))
		(void)cw_threads_walk(hierarchy, cgroup, &visitor);
}
