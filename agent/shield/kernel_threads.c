#include "shield/kernel_threads.h"

#include <fcntl.h>
#include <string.h>

#include "base/json.h"
#include "base/process.h"
#include "cgroup/cgroup.h"
#include "kernel/choices.h"

/* Never moved: each new kernel thread would inherit its narrow affinity, and be on no record. */
#define KTHREADD 2

struct search {
	struct cw_shield_pass *pass;
	struct cw_error *error;
};

/* Whether `affinity` is exactly `cpus`, less the CPUs of partitions and of isolcpus=. */
static bool has_rest_of(const struct cw_shield_pass *pass, const struct cw_cpuset *affinity,
			const struct cw_cpuset *cpus)
{
	struct cw_cpuset rest = cw_cpuset_and(cpus, &pass->all);

	rest = cw_cpuset_minus(&rest, &pass->isolated);
	return cw_cpuset_equal(affinity, &rest);
}

/*
 * A kernel thread's affinity is normally the whole machine or one NUMA node. If `affinity` is what
 * remains of either, this returns the full set, including CPUs that are offline or in partitions
 * now, so that the thread gets those back later.
 */
static struct cw_cpuset natural_affinity(const struct cw_shield_pass *pass,
					 const struct cw_cpuset *affinity)
{
	struct cw_cpuset cpus, nodes = { 0 };

	memset(&cpus, 0xff, sizeof(cpus));
	if (cw_cpuset_is_subset(&pass->all, affinity))
		return cpus;
	if (has_rest_of(pass, affinity, &cpus))
		return cw_cpuset_minus(&cpus, &pass->isolated);
	(void)cw_cgroup_read_cpus_at(AT_FDCWD, "/sys/devices/system/node/has_cpu", &nodes);
	cw_cpuset_foreach(id, &nodes) {
		struct cw_cpuset node = { 0 };

		cw_cpuset_add(&node, id);
		cpus = cw_kernel_cpus_of_nodes(&node);
		if (has_rest_of(pass, affinity, &cpus))
			return cw_cpuset_minus(&cpus, &pass->isolated);
	}
	return *affinity;
}

static void assume_natural_affinity(const struct cw_shield_pass *pass,
				    struct cw_shield_setting *setting)
{
	struct cw_cpuset natural = natural_affinity(pass, &setting->found.cpus);
	struct cw_cpuset rest = cw_cpuset_minus(&natural, &pass->exclusive);

	setting->original.cpus = natural;
	if (!cw_cpuset_equal(&natural, &setting->found.cpus) &&
	    cw_cpuset_overlaps(&rest, &pass->online))
		setting->wanted.cpus = rest;
}

static int add(struct cw_shield_pass *pass, const char *path, struct cw_error *error)
{
	int r = cw_shield_pass_add(pass, path, CW_MASK_THREAD, CW_SETTING_NO_PARENT, error);
	struct cw_shield_setting *setting;
	struct cw_cpuset visible;

	if (r < 0)
		return cw_is_shortage(r) ? r : 0;
	setting = &pass->settings[r];
	if (cw_cpuset_equal(&setting->original.cpus, &setting->found.cpus))
		assume_natural_affinity(pass, setting);
	visible = cw_cpuset_and(&setting->wanted.cpus, &pass->online);
	if (cw_cpuset_equal(&visible, &setting->found.cpus) && !cw_shield_pass_lifts(pass))
		setting->found = setting->wanted;
	return 0;
}

/* Returns 1, 0 or -errno. An interrupt's thread follows its interrupt. */
static int can_be_moved(pid_t tid)
{
	struct cw_process_stat stat;
	char name[32];
	int r = cw_process_read_stat(tid, &stat);

	if (r < 0)
		return r;
	return tid != KTHREADD &&
	       (stat.flags & (CW_PF_KTHREAD | CW_PF_NO_SETAFFINITY)) == CW_PF_KTHREAD &&
	       !cw_text_after(cw_process_name(tid, name, sizeof(name)), "irq/");
}

/* A thread with a single CPU exists to serve that CPU, and is left there. */
static int add_if_new(const struct cw_thread *thread, void *context)
{
	const struct search *search = context;
	struct cw_thread_key key;

	if (cw_cpuset_count(&thread->affinity) < 2 ||
	    !cw_cpuset_overlaps(&thread->affinity, &search->pass->exclusive) ||
	    can_be_moved(thread->tid) <= 0 || cw_thread_key(thread->tid, &key) < 0 ||
	    cw_json_at(search->pass->record.content, "masks", key.text))
		return 0;
	return add(search->pass, key.text, search->error);
}

static int add_recorded(struct cw_shield_pass *pass, struct cw_error *error)
{
	const json_t *entry;
	const char *path;
	int r = 0;

	/* The kernel itself moves these threads off a partition's CPUs. */
	pass->online = cw_cpuset_and(&pass->online, &pass->all);
	/* A new worker looks movable until the kernel binds it. Then it leaves the record. */
	json_object_foreach(cw_json_at(pass->record.content, "masks"), path, entry)
		if (can_be_moved((pid_t)strtol(path, NULL, 10)) != 0)
			r = r ?: add(pass, path, error);
	return r;
}

int cw_shield_kernel_threads(struct cw_shield_pass *pass, struct cw_error *error)
{
	const struct cw_thread_visitor visitor = { .found = add_if_new,
						   .is_shallow = true,
						   .context = &(struct search){ pass, error } };
	struct cw_cpuset hidden = cw_cpuset_minus(&pass->online, &pass->all);
	bool lifts = cw_shield_pass_lifts(pass);
	int r;

	/* A partition's CPUs cannot be given back until it ends, so the record must outlast it. */
	pass->exclusive = cw_cpuset_or(&pass->exclusive, &hidden);
	r = add_recorded(pass, error);
	if (r == 0 && !lifts)
		r = cw_threads_walk(pass->site->hierarchy, "/", &visitor);
	if (r < 0)
		return cw_fail(error, r, "cannot list the kernel's threads: %s", strerror(-r));
	return pass->count || pass->record.content ? cw_shield_pass_carry_out(pass, error) : 0;
}

int cw_shield_release_kernel_threads(struct cw_shield_pass *pass, struct cw_error *error)
{
	return add_recorded(pass, error) ?: cw_shield_pass_carry_out(pass, error);
}
