#include "source/pin/affinity.h"

#include "base/process.h"
#include "cgroup/attribute.h"

struct census {
	struct cw_cpuset usual; /* the affinity that its manager gives a new process */
	bool has_usual;
	size_t count;
	struct cw_cpuset first;
	bool is_uniform; /* all threads have the first one's affinity, and that is narrow */
};

static int count_thread(const struct cw_thread *thread, void *context)
{
	struct census *census = context;

	if (census->count++ == 0) {
		census->first = thread->affinity;
		census->is_uniform = true;
	}
	census->is_uniform &=
		cw_thread_is_narrowed(thread) && cw_cpuset_equal(&census->first, &thread->affinity);
	census->has_usual |= cw_thread_has_asked_for(thread, &census->usual);
	return 0;
}

static bool read_note(int dir_fd, struct cw_cpuset *cpus)
{
	struct cw_cpulist note;

	return cw_attribute_read(dir_fd, CW_ATTRIBUTE_AFFINITY, note.text, sizeof(note.text)) ==
		       0 &&
	       cw_cpuset_parse(note.text, cpus) == 0;
}

/*
 * If the threads' affinities differ, someone has set them on purpose. Then only the manager's
 * default affinity counts as inherited.
 */
void cw_pin_note_affinity(struct cw_pin *pin, int dir_fd, bool has_run_unpinned)
{
	const struct cw_hierarchy *hierarchy = pin->pins->config.hierarchy;
	struct census census = { .usual = pin->terms.managers_affinity };
	const struct cw_thread_visitor visitor = { .found = count_thread, .context = &census };
	struct cw_cpuset had = { 0 };

	if (!has_run_unpinned && read_note(dir_fd, &had))
		return;
	if (cw_cpuset_is_empty(&census.usual))
		census.usual = cw_affinity_of_init(hierarchy);
	(void)cw_threads_walk(hierarchy, pin->terms.cgroup, &visitor);
	/* A workload that started on the pin's CPUs may have chosen among them since. */
	if (!has_run_unpinned || !census.count) {
		pin->inherited =
			census.is_uniform && census.has_usual && !pin->terms.chooses_affinity
				? census.usual
				: had;
		return;
	}
	if (census.has_usual)
		had = census.usual;
	else if (census.is_uniform)
		had = census.first;
	(void)cw_attribute_write(dir_fd, CW_ATTRIBUTE_AFFINITY, CW_CPULIST(&had));
	pin->inherited =
		census.has_usual || !pin->terms.chooses_affinity ? had : (struct cw_cpuset){ 0 };
}

static int widen(const struct cw_thread *thread, void *inherited)
{
	if (cw_thread_is_narrowed(thread) && cw_thread_has_asked_for(thread, inherited))
		cw_thread_replace_affinity(thread, NULL);
	return 0;
}

void cw_pin_widen_affinity(const struct cw_pin *pin)
{
	struct cw_cpuset inherited = pin->inherited;
	const struct cw_thread_visitor visitor = { .found = widen, .context = &inherited };

	if (pin->cgroup_id && !cw_cpuset_is_empty(&inherited) && cw_pins_may_write(pin->pins))
		(void)cw_threads_walk(pin->pins->config.hierarchy, pin->terms.cgroup, &visitor);
}

/*
 * The affinity of PID 1; or none if the cgroup's cpuset lacks some of PID 1's CPUs, since the
 * kernel then gives its threads the whole cpuset.
 */
static struct cw_cpuset default_affinity(const struct cw_pin *pin)
{
	const struct cw_hierarchy *hierarchy = pin->pins->config.hierarchy;
	struct cw_cpuset cpus = cw_affinity_of_init(hierarchy), cpuset, inits;

	if (cw_effective_cpus(hierarchy, pin->terms.cgroup, &cpuset) < 0 ||
	    cw_thread_get_affinity(1, &inits) < 0 || !cw_cpuset_is_subset(&inits, &cpuset))
		return (struct cw_cpuset){ 0 };
	return cpus;
}

void cw_pin_restore_affinity(const struct cw_pin *pin, int dir_fd)
{
	struct cw_cpuset cpus;

	/* If there is no note, the workload started while it was pinned. */
	if (pin->terms.chooses_affinity || !read_note(dir_fd, &cpus))
		cpus = cw_cpuset_is_empty(&pin->terms.managers_affinity)
			       ? default_affinity(pin)
			       : pin->terms.managers_affinity;
	cw_affinities_set_default(pin->pins->config.hierarchy, pin->terms.cgroup, &cpus);
	cw_attribute_remove(dir_fd, CW_ATTRIBUTE_AFFINITY);
}
