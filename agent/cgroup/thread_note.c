#include "cgroup/thread_note.h"

#include "base/thread.h"
#include "cgroup/attribute.h"
#include "cgroup/tasks.h"

void cw_thread_note_read(int dir_fd, char text[CW_THREAD_RULES_SIZE])
{
	if (cw_attribute_read(dir_fd, CW_ATTRIBUTE_THREADS, text, CW_THREAD_RULES_SIZE) < 0)
		*text = '\0';
}

int cw_thread_note_write(int dir_fd, const char *text)
{
	return cw_attribute_write(dir_fd, CW_ATTRIBUTE_THREADS, text);
}

static int put_back(pid_t tid, void *rules)
{
	char name[CW_THREAD_NAME_SIZE];
	const struct cw_thread_rule *rule =
		cw_thread_get_name(tid, name) < 0 ? NULL : cw_thread_rule_for(rules, name);

	if (!rule)
		return 0;
	if (rule->priority && cw_thread_get_priority(tid) == rule->priority)
		(void)cw_thread_set_priority(tid, 0);
	(void)cw_thread_follow_cpuset(tid);
	return 0;
}

int cw_thread_note_put_back(int dir_fd)
{
	char text[CW_THREAD_RULES_SIZE];
	struct cw_thread_rules rules;
	int r;

	cw_thread_note_read(dir_fd, text);
	cw_thread_rules_parse(text, &rules);
	r = cw_cgroup_each_thread(dir_fd, put_back, &rules);
	if (r == 0)
		cw_attribute_remove(dir_fd, CW_ATTRIBUTE_THREADS);
	return r;
}
