#include "shield/kernel_threads.h"

#include <string.h>

#include "base/json.h"
#include "kernel/process.h"

/* Each new kernel thread would inherit its narrow affinity, and be on no record. */
#define KTHREADD 2

struct search {
	struct cw_shield_pass *pass;
	struct cw_error *error;
};

static int add(struct cw_shield_pass *pass, const char *path, struct cw_error *error)
{
	int r = cw_shield_pass_add(pass, path, CW_MASK_THREAD, CW_SETTING_NO_PARENT, error);
	struct cw_shield_setting *setting;
	struct cw_cpuset visible;

	if (r < 0)
		return cw_is_shortage(r) ? r : 0;
	setting = &pass->settings[r];
	/* One that could run anywhere is also to get the CPUs that are away at present. */
	if (cw_cpuset_is_subset(&pass->online, &setting->original.cpus)) {
		memset(&setting->original.cpus, 0xff, sizeof(setting->original.cpus));
		setting->wanted.cpus = cw_cpuset_minus(&setting->original.cpus, &pass->exclusive);
	}
	visible = cw_cpuset_and(&setting->wanted.cpus, &pass->online);
	if (cw_cpuset_equal(&visible, &setting->found.cpus))
		setting->found = setting->wanted;
	return 0;
}

/* An interrupt's thread follows its interrupt. */
static bool can_be_moved(pid_t tid)
{
	struct cw_process_stat stat;
	char name[32];

	return tid != KTHREADD && cw_process_read_stat(tid, &stat) == 0 &&
	       (stat.flags & (CW_PF_KTHREAD | CW_PF_NO_SETAFFINITY)) == CW_PF_KTHREAD &&
	       !cw_text_after(cw_process_name(tid, name, sizeof(name)), "irq/");
}

/* One that has a single CPU is there to serve that CPU. */
static int add_if_new(const struct cw_thread *thread, void *context)
{
	const struct search *search = context;
	struct cw_thread_key key;

	if (cw_cpuset_count(&thread->affinity) < 2 ||
	    !cw_cpuset_overlaps(&thread->affinity, &search->pass->exclusive) ||
	    !can_be_moved(thread->tid) || cw_thread_key(thread->tid, &key) < 0 ||
	    cw_json_at(search->pass->record.content, "masks", key.text))
		return 0;
	return add(search->pass, key.text, search->error);
}

int cw_shield_kernel_threads(struct cw_shield_pass *pass, struct cw_error *error)
{
	const struct cw_thread_visitor visitor = { .found = add_if_new,
						   .is_shallow = true,
						   .context = &(struct search){ pass, error } };
	const json_t *entry;
	const char *path;
	int r = 0;

	/* A partition takes its CPUs from these threads by itself. */
	pass->online = cw_cpuset_and(&pass->online, &pass->all);
	json_object_foreach(cw_json_at(pass->record.content, "masks"), path, entry)
		r = r ?: add(pass, path, error);
	r = r ?: cw_threads_walk(pass->site->hierarchy, "/", &visitor);
	if (r < 0)
		return cw_fail(error, r, "cannot list the kernel's threads: %s", strerror(-r));
	return pass->count || pass->record.content ? cw_shield_pass_carry_out(pass, error) : 0;
}
