#include "cgroup/thread_note.h"

#include <linux/limits.h>
#include <linux/sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

#include "base/process.h"
#include "base/text.h"
#include "base/thread.h"
#include "cgroup/attribute.h"
#include "cgroup/cgroup.h"
#include "cgroup/tasks.h"

/* With this flag, new threads do not inherit the priority. */
#define OUR_POLICY (SCHED_FIFO | SCHED_RESET_ON_FORK)

#define NAME_SIZE 64
#define NAME_OF(tid, topic) name_of((char[NAME_SIZE]){ "" }, tid, topic)

/* A thread's key, which guards against the reuse of its id, followed by its original value. */
struct original {
	char text[sizeof(struct cw_thread_key) + sizeof(struct cw_cpulist)];
};

void cw_thread_note_read(int dir_fd, char text[CW_THREAD_RULES_SIZE])
{
	if (cw_attribute_read(dir_fd, CW_ATTRIBUTE_THREADS, text, CW_THREAD_RULES_SIZE) < 0)
		*text = '\0';
}

int cw_thread_note_write(int dir_fd, const char *text)
{
	return cw_attribute_write(dir_fd, CW_ATTRIBUTE_THREADS, text);
}

static const char *name_of(char name[NAME_SIZE], pid_t tid, const char *topic)
{
	snprintf(name, NAME_SIZE, CW_ATTRIBUTE_THREAD_PREFIX "%d.%s", tid, topic);
	return name;
}

static int remember(int dir_fd, pid_t tid, const char *topic, const char *value)
{
	struct original original;
	struct cw_thread_key key;
	int r = cw_thread_key(tid, &key);

	if (r < 0)
		return r;
	snprintf(original.text, sizeof(original.text), "%s %s", key.text, value);
	return cw_attribute_write(dir_fd, NAME_OF(tid, topic), original.text);
}

/* Returns the value, or NULL. */
static const char *recall(int dir_fd, pid_t tid, const char *topic, struct original *original)
{
	struct cw_thread_key key;
	const char *rest;

	if (cw_attribute_read(dir_fd, NAME_OF(tid, topic), original->text, sizeof(original->text)) <
		    0 ||
	    cw_thread_key(tid, &key) < 0)
		return NULL;
	rest = cw_text_after(original->text, key.text);
	return rest ? cw_text_after(rest, " ") : NULL;
}

int cw_thread_give_priority(int dir_fd, pid_t tid, int priority, bool is_first)
{
	struct cw_thread_policy found;
	char value[32];
	int r = cw_thread_get_policy(tid, &found);

	if (r < 0 || (found.policy == OUR_POLICY && found.priority == priority))
		return r;
	/* A deadline reservation could not be restored later, and outranks every priority. */
	if ((found.policy & ~SCHED_RESET_ON_FORK) == SCHED_DEADLINE)
		return -EBUSY;
	snprintf(value, sizeof(value), "%d %d", found.policy, found.priority);
	if (is_first)
		r = remember(dir_fd, tid, "policy", value);
	return r ?: cw_thread_set_policy(tid, (struct cw_thread_policy){ OUR_POLICY, priority });
}

int cw_thread_given_priority(int dir_fd, pid_t tid)
{
	struct cw_thread_policy found;
	struct original original;

	if (cw_thread_get_policy(tid, &found) < 0 || found.policy != OUR_POLICY)
		return 0;
	return recall(dir_fd, tid, "policy", &original) ? found.priority : 0;
}

void cw_thread_put_policy_back(int dir_fd, pid_t tid, int priority)
{
	struct cw_thread_policy found, had;
	struct original original;
	char *rest;

	had.policy = (int)strtol(recall(dir_fd, tid, "policy", &original) ?: "", &rest, 10);
	had.priority = (int)strtol(rest, NULL, 10);
	if (cw_thread_get_policy(tid, &found) == 0 && found.policy == OUR_POLICY &&
	    found.priority == priority && cw_thread_set_policy(tid, had) < 0)
		(void)cw_thread_set_policy(tid, (struct cw_thread_policy){ SCHED_NORMAL, 0 });
	cw_thread_forget_policy(dir_fd, tid);
}

void cw_thread_forget_policy(int dir_fd, pid_t tid)
{
	cw_attribute_remove(dir_fd, NAME_OF(tid, "policy"));
}

void cw_thread_put_affinity_back(int dir_fd, pid_t tid)
{
	struct original original;
	struct cw_cpuset cpus;

	if (cw_cpuset_parse(recall(dir_fd, tid, "cpus", &original) ?: "", &cpus) < 0 ||
	    cw_cpuset_is_empty(&cpus) || cw_thread_set_affinity(tid, &cpus) < 0)
		(void)cw_thread_follow_cpuset(tid);
}

struct survey {
	int dir_fd, effective_fd;
	struct cw_cpuset cpuset;
	struct cw_cpuset inherited; /* a pin records this affinity, and restores it itself */
};

/* The cpuset may be changing, so a thread that chose nothing has either the old or the new CPUs. */
static int remember_affinity(pid_t tid, void *context)
{
	const struct survey *survey = context;
	struct cw_cpuset affinity, cpuset, inherited;

	if (cw_thread_get_affinity(tid, &affinity) < 0 ||
	    cw_cpuset_is_subset(&survey->cpuset, &affinity) ||
	    cw_cgroup_read_cpus(survey->effective_fd, &cpuset) < 0 ||
	    cw_cpuset_is_subset(&cpuset, &affinity))
		return 0;
	inherited = cw_cpuset_and(&survey->inherited, &cpuset);
	if (!cw_cpuset_equal(&affinity, &inherited) &&
	    !cw_cpuset_equal(&affinity, &survey->inherited))
		(void)remember(survey->dir_fd, tid, "cpus", CW_CPULIST(&affinity));
	return 0;
}

int cw_thread_note_affinities(int dir_fd, int effective_fd, const struct cw_cpuset *cpuset)
{
	struct survey survey = { dir_fd, effective_fd, .cpuset = *cpuset };
	struct cw_cpulist note;

	if (cw_attribute_read(dir_fd, CW_ATTRIBUTE_AFFINITY, note.text, sizeof(note.text)) == 0)
		(void)cw_cpuset_parse(note.text, &survey.inherited);
	return cw_cgroup_each_thread(dir_fd, remember_affinity, &survey);
}

struct undo {
	int dir_fd;
	struct cw_thread_rules rules;
};

static int put_back(pid_t tid, void *context)
{
	const struct undo *undo = context;
	const struct cw_thread_rule *rule = NULL;
	int given = cw_thread_given_priority(undo->dir_fd, tid);
	char name[CW_THREAD_NAME_SIZE];

	if (cw_thread_get_name(tid, name, sizeof(name)) == 0)
		rule = cw_thread_rule_for(&undo->rules, name);
	/* The name of a thread may have changed since a rule gave it a priority. */
	if (given || (rule && rule->priority))
		cw_thread_put_policy_back(undo->dir_fd, tid, given ?: rule->priority);
	if (given || rule)
		cw_thread_put_affinity_back(undo->dir_fd, tid);
	cw_attribute_remove(undo->dir_fd, NAME_OF(tid, "cpus"));
	return 0;
}

/* The notes that remain belong to threads that have ended. */
static void forget_originals(int dir_fd)
{
	CW_AUTO_FREE char *names = malloc(XATTR_LIST_MAX);
	ssize_t size = names ? flistxattr(dir_fd, names, XATTR_LIST_MAX) : 0;

	for (ssize_t at = 0; at < size; at += (ssize_t)strlen(names + at) + 1)
		if (cw_text_after(names + at, CW_ATTRIBUTE_THREAD_PREFIX))
			cw_attribute_remove(dir_fd, names + at);
}

int cw_thread_note_put_back(int dir_fd)
{
	struct undo undo = { .dir_fd = dir_fd };
	char text[CW_THREAD_RULES_SIZE];
	int r;

	cw_thread_note_read(dir_fd, text);
	cw_thread_rules_parse(text, &undo.rules);
	r = *text ? cw_cgroup_each_thread(dir_fd, put_back, &undo) : 0;
	if (r < 0)
		return r;
	forget_originals(dir_fd);
	cw_attribute_remove(dir_fd, CW_ATTRIBUTE_THREADS);
	return 0;
}
