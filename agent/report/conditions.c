#include "report/conditions.h"

#include <string.h>

#include "base/json.h"
#include "base/process.h"
#include "cgroup/cgroup.h"
#include "kernel/threads.h"
#include "report/memory.h"
#include "report/neighbours.h"
#include "report/thread_faults.h"

enum verdict {
	IS_FALSE,
	IS_TRUE,
	IS_UNKNOWN,
};

#define SAY(verdict, message, ...) (cw_error_format(message, __VA_ARGS__), verdict)

/* What one look at a workload's threads has found. */
struct look {
	const struct cw_subject *subject;
	struct cw_cpuset allowed;
	int result; /* -errno if the look has failed */
	size_t count;
	struct cw_cpuset reach; /* the union of the threads' affinities */
	bool differ;
	pid_t stray, early;
	struct cw_thread_survey threads;
};

static int look_at_thread(const struct cw_thread *thread, void *context)
{
	struct look *look = context;
	struct cw_process_stat stat;

	look->differ |= look->count++ && !cw_cpuset_equal(&look->reach, &thread->affinity);
	cw_thread_survey_add(&look->threads, thread);
	look->reach = cw_cpuset_or(&look->reach, &thread->affinity);
	if (!cw_cpuset_is_subset(&thread->affinity, &look->allowed))
		look->stray = look->stray ?: thread->tid;
	if (look->subject->placed_ticks > 0 && !look->early &&
	    cw_process_read_stat(thread->tid, &stat) == 0 &&
	    stat.start_ticks <= look->subject->placed_ticks)
		look->early = thread->tid;
	return 0;
}

static struct look look_at(const struct cw_conditions_input *input,
			   const struct cw_subject *subject)
{
	struct look look = { subject, .allowed = cw_cpuset_or(&subject->own, &subject->mixed),
			     .threads = { subject, .topology = input->topology } };
	const struct cw_thread_visitor visitor = { .found = look_at_thread, .context = &look };

	cw_thread_rules_parse(subject->thread_rules ?: "", &look.threads.rules);
	if (*subject->cgroup && !cw_cpuset_is_empty(&subject->own))
		look.result = cw_threads_walk(input->hierarchy, subject->cgroup, &visitor);
	if (cw_cgroup_is_gone(look.result))
		look.result = 0;
	return look;
}

/* The topmost cgroup that withholds some of its CPUs is the cause. */
static bool is_held_back(const struct cw_hierarchy *hierarchy, const struct cw_subject *subject,
			 struct cw_error *message)
{
	char path[CW_CGROUP_PATH_SIZE];
	bool is_found = false;

	(void)cw_text_copy(path, sizeof(path), subject->cgroup);
	while (cw_cgroup_path_ascend(path)) {
		CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, path);
		struct cw_cpuset cpus;

		if (cw_cgroup_read_cpus_at(fd, "cpuset.cpus", &cpus) < 0 ||
		    cw_cpuset_is_empty(&cpus) || cw_cpuset_is_subset(&subject->own, &cpus))
			continue;
		cw_error_format(message,
				"cgroup %.300s above it allows only CPUs %.100s, and its own are "
				"%.100s; widen that, or move the workload out of it",
				path, CW_CPULIST(&cpus), CW_CPULIST(&subject->own));
		is_found = true;
	}
	return is_found;
}

static enum verdict judge_absence(const struct look *look, struct cw_error *message)
{
	if (look->result < 0)
		return SAY(IS_UNKNOWN, message, "its threads cannot be listed: %s",
			   strerror(-look->result));
	return SAY(IS_UNKNOWN, message, "it is not running");
}

static enum verdict judge_placed(const struct cw_hierarchy *hierarchy, const struct look *look,
				 struct cw_error *message)
{
	const struct cw_subject *subject = look->subject;
	bool has_all = cw_cpuset_is_subset(&subject->own, &look->reach);
	struct cw_cpuset cpuset = { 0 };

	if (subject->shortage || subject->why_elsewhere)
		return SAY(IS_FALSE, message, "%s", subject->shortage ?: subject->why_elsewhere);
	if (*subject->cgroup && (look->stray || !has_all) &&
	    is_held_back(hierarchy, subject, message))
		return IS_FALSE;
	if (look->result < 0 || !look->count)
		return judge_absence(look, message);
	if (look->stray)
		return SAY(IS_FALSE, message, "it can run on CPUs %.200s, and its own are %.200s",
			   CW_CPULIST(&look->reach), CW_CPULIST(&subject->own));
	if (cw_thread_survey_find_fault(&look->threads, message))
		return IS_FALSE;
	if (subject->thread_rules && !cw_cpuset_overlaps(&subject->own, &look->reach))
		return SAY(IS_FALSE, message,
			   "none of its threads can run on its own CPUs; compare their names with "
			   "its rules");
	(void)cw_effective_cpus(hierarchy, subject->cgroup, &cpuset);
	cpuset = cw_cpuset_or(&cpuset, &look->reach);
	/* Threads with different affinities were placed on purpose, and may leave a CPU idle. */
	if (!has_all && (!(look->differ || subject->thread_rules) ||
			 !cw_cpuset_is_subset(&subject->own, &cpuset)))
		return SAY(IS_FALSE, message,
			   "it can use only CPUs %.200s of its %.200s; look for a taskset, or an "
			   "affinity in its settings",
			   CW_CPULIST(&look->reach), CW_CPULIST(&subject->own));
	if (cw_cgroup_quota_is_below(hierarchy, subject->cgroup, cw_cpuset_count(&subject->own),
				     message))
		return IS_FALSE;
	return SAY(IS_TRUE, message, "it is confined to CPUs %.200s", CW_CPULIST(&look->allowed));
}

static enum verdict judge_alone(const struct cw_neighbours *neighbours,
				const struct cw_subject *subject, struct cw_error *message)
{
	const char *intruder = cw_neighbours_intruder(neighbours, subject);

	if (cw_cpuset_is_empty(&subject->own))
		return SAY(IS_FALSE, message, "it has no CPUs of its own");
	if (intruder)
		return SAY(IS_FALSE, message, "%s", intruder);
	if (neighbours->result < 0)
		return SAY(IS_UNKNOWN, message, "the host's threads cannot be listed: %s",
			   strerror(-neighbours->result));
	return SAY(IS_TRUE, message, "nothing else can run on its CPUs");
}

static enum verdict judge_start(const struct look *look, struct cw_error *message)
{
	const struct cw_subject *subject = look->subject;

	if (cw_cpuset_is_empty(&subject->own) || subject->why_elsewhere || look->stray)
		return SAY(IS_FALSE, message, "it is not confined to CPUs of its own");
	if (look->result < 0 || !look->count)
		return judge_absence(look, message);
	if (subject->placed_ticks == CW_PLACED_UNKNOWN)
		return SAY(IS_UNKNOWN, message, "no agent saw it start");
	if (look->early)
		return SAY(
			IS_FALSE, message,
			"it began before it got its CPUs, or before they last changed; restart it "
			"if it counts its CPUs or pins its threads");
	return SAY(IS_TRUE, message, "it began on these CPUs");
}

static enum verdict judge_memory(const struct cw_topology *topology, const struct look *look,
				 struct cw_error *message)
{
	const struct cw_subject *subject = look->subject;

	if (cw_cpuset_is_empty(&subject->own))
		return SAY(IS_UNKNOWN, message, "it has no CPUs of its own");
	if (look->result < 0 || !look->count)
		return judge_absence(look, message);
	if (!subject->memory)
		return SAY(IS_UNKNOWN, message, "its memory has not been measured");
	return cw_memory_is_local(subject, topology, message) ? IS_TRUE : IS_FALSE;
}

static void add(struct cw_subject *subject, const char *type, enum verdict verdict,
		const struct cw_error *message)
{
	(void)json_array_append_new(
		subject->conditions,
		json_pack("{ss so so}", "type", type, "status",
			  verdict == IS_UNKNOWN ? json_null() : json_boolean(verdict), "message",
			  cw_json_from_text(message->message)));
}

void cw_conditions_read(const struct cw_conditions_input *input, struct cw_subjects *subjects)
{
	CW_AUTO(cw_neighbours_clear) struct cw_neighbours neighbours = { .input = input };

	cw_neighbours_find(&neighbours, subjects);
	cw_subjects_foreach(subject, subjects) {
		const struct look look = look_at(input, subject);
		struct cw_error message;

		subject->conditions = json_array();
		add(subject, "Placed", judge_placed(input->hierarchy, &look, &message), &message);
		add(subject, "Alone", judge_alone(&neighbours, subject, &message), &message);
		add(subject, "FromStart", judge_start(&look, &message), &message);
		add(subject, "MemoryLocal", judge_memory(input->topology, &look, &message),
		    &message);
	}
}

const char *cw_condition_fault(const json_t *conditions, const char *type)
{
	const json_t *each;
	size_t i;

	json_array_foreach(conditions, i, each)
		if (json_is_false(cw_json_at(each, "status")) &&
		    strcmp(cw_json_text(each, "type"), type) == 0)
			return cw_json_text(each, "message");
	return NULL;
}

static void add_to_container(const struct cw_subjects *subjects, json_t *container)
{
	const struct cw_subject *subject = cw_subjects_find(
		subjects, cw_json_text(container, "pod_uid"), cw_json_text(container, "name"));

	if (subject)
		(void)json_object_set(container, "conditions", subject->conditions);
}

void cw_conditions_add_to_status(const struct cw_subjects *subjects, json_t *status)
{
	const struct cw_subject *subject;
	json_t *each;
	size_t i;

	json_array_foreach(cw_json_at(status, "containers"), i, each)
		if (cw_text_has_word("exclusive unplaced", cw_json_text(each, "placement")))
			add_to_container(subjects, each);
	json_array_foreach(cw_json_at(status, "waiting"), i, each)
		add_to_container(subjects, each);
	json_array_foreach(cw_json_at(status, "pins"), i, each) {
		const char *fault;

		subject = cw_subjects_find(subjects, cw_json_text(each, "target"), NULL);
		fault = subject ? cw_condition_fault(subject->conditions, "Placed") : NULL;
		(void)json_object_set_new(each, "conditions",
					  subject ? json_incref(subject->conditions)
						  : json_array());
		if (fault && json_is_null(cw_json_at(each, "problem")))
			(void)json_object_set_new(each, "problem", json_string(fault));
	}
}
