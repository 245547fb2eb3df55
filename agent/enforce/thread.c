#include "enforce/thread.h"

#include <string.h>

#include "cgroup/thread_note.h"
#include "enforce/container.h"
#include "enforce/loop.h"
#include "enforce/seating.h"

/* Iterates over the threads that have been given a single CPU ("seated"). */
#define foreach_seated(thread, table)                                                              \
	for (struct cw_followed_thread * (thread) = TAILQ_FIRST(&(table)->singles);                \
	     (thread) && (thread)->cpu >= 0; (thread) = TAILQ_NEXT(thread, single_link))

static int only_cpu(const struct cw_cpuset *cpus)
{
	return cw_cpuset_count(cpus) == 1 ? cw_cpuset_next(cpus, -1) : -1;
}

/* The owner's CPUs that no rule names and no thread has to itself. */
static struct cw_cpuset rest_of(const struct cw_thread_table *table)
{
	struct cw_cpuset unlisted =
		cw_thread_rules_unlisted(table->rules, &table->container->target.owned);

	return cw_cpuset_minus(&unlisted, &table->taken);
}

static bool has_room(const struct cw_thread_table *table)
{
	return cw_cpuset_count(&table->taken) <
	       cw_thread_rules_capacity(table->rules, &table->container->target.owned);
}

static int cpu_of_sibling(const struct cw_thread_table *table, int vcpu, int threads_per_core)
{
	foreach_seated(other, table) {
		int its = cw_vcpu_of_thread(other->name);

		if (its >= 0 && its / threads_per_core == vcpu / threads_per_core)
			return other->cpu;
	}
	return -1;
}

static int choose_cpu(const struct cw_thread_table *table, const struct cw_followed_thread *thread)
{
	int threads_per_core = table->container->target.vcpus_per_core,
	    vcpu = cw_vcpu_of_thread(thread->name);
	struct cw_seating seating = { table->container->enforcer->cores, rest_of(table),
				      table->taken,
				      .needs_sibling = threads_per_core > 1 && vcpu >= 0,
				      .sibling_cpu = -1 };

	if (seating.needs_sibling)
		seating.sibling_cpu = cpu_of_sibling(table, vcpu, threads_per_core);
	return cw_seating_choose(&seating);
}

/*
 * If a rule's thread takes or frees a CPU, starts a pass to move the other threads off or onto it.
 */
static void seat(struct cw_thread_table *table, struct cw_followed_thread *thread, bool is_single,
		 int cpu)
{
	if (thread->rule && thread->cpu != cpu)
		cw_thread_table_start_pass(table);
	cw_thread_table_seat(table, thread, is_single, cpu);
}

static void seat_those_who_wait(struct cw_thread_table *table)
{
	while (table->is_listed && table->rules && has_room(table)) {
		struct cw_followed_thread *first = TAILQ_FIRST(&table->singles);

		foreach_seated(thread, table)
			first = TAILQ_NEXT(thread, single_link);
		if (!first)
			return;
		seat(table, first, true, choose_cpu(table, first));
	}
}

/*
 * Until all threads are listed, a thread that is already on one free CPU keeps that CPU. An earlier
 * agent may have placed it there.
 */
static int cpu_to_keep(const struct cw_thread_table *table, const struct cw_followed_thread *thread)
{
	struct cw_cpuset rest = rest_of(table);
	int cpu = only_cpu(&thread->affinity);

	return !table->is_listed && cpu >= 0 && cw_cpuset_has(&rest, cpu) && has_room(table) ? cpu
											     : -1;
}

void cw_thread_rename(struct cw_thread_table *table, struct cw_followed_thread *thread,
		      const char *name)
{
	const struct cw_thread_rule *rule =
		table->rules ? cw_thread_rule_for(table->rules, name) : NULL;
	bool wants_cpu = rule && rule->where == CW_WHERE_OWN;
	bool keeps_cpu = wants_cpu && thread->rule && thread->is_single;

	(void)cw_text_copy(thread->name, sizeof(thread->name), name);
	if (rule == thread->rule)
		return;
	if (!keeps_cpu)
		seat(table, thread, false, -1);
	thread->rule = rule;
	if (wants_cpu && !keeps_cpu)
		seat(table, thread, true, cpu_to_keep(table, thread));
	seat_those_who_wait(table);
}

bool cw_thread_note_choice(struct cw_thread_table *table, struct cw_followed_thread *thread)
{
	/*
	 * If the cpuset has only one CPU, every thread looks as if it had bound itself to that CPU.
	 */
	int cpu = cw_cpuset_count(&table->container->wanted) > 1 ? only_cpu(&thread->affinity) : -1;

	thread->asked = (struct cw_cpuset){ 0 };
	if (cpu < 0 && !table->rules) {
		cw_thread_table_remove(table, thread);
		return false;
	}
	cw_thread_table_seat(table, thread, cpu >= 0, cpu);
	return true;
}

void cw_thread_drop(struct cw_thread_table *table, struct cw_followed_thread *thread)
{
	if (thread->priority)
		cw_thread_forget_policy(table->container->dir_fd, (pid_t)thread->tid);
	seat(table, thread, false, -1);
	cw_thread_table_remove(table, thread);
	seat_those_who_wait(table);
}

/*
 * Finds a replacement for each CPU that the container has lost. Threads that were bound to the same
 * CPU move together. If no CPU is free, they keep waiting for their old one.
 */
static void replace_lost_cpus(struct cw_thread_table *table)
{
	const struct cw_container *container = table->container;
	struct cw_seating seating = { container->enforcer->cores, .sibling_cpu = -1 };
	struct cw_cpuset lost;

	foreach_seated(thread, table)
		cw_cpuset_add(&seating.taken, thread->cpu);
	lost = cw_cpuset_minus(&seating.taken, &container->wanted);
	cw_cpuset_foreach(gone, &lost) {
		int cpu;

		seating.free = cw_cpuset_minus(&container->target.owned, &seating.taken);
		cpu = cw_seating_choose(&seating);
		if (cpu < 0)
			return;
		cw_cpuset_add(&seating.taken, cpu);
		foreach_seated(thread, table)
			if (thread->cpu == gone)
				thread->cpu = cpu;
	}
}

static void unseat_the_homeless(struct cw_thread_table *table)
{
	const struct cw_cpuset *owned = &table->container->target.owned;
	int capacity = cw_thread_rules_capacity(table->rules, owned);

	/*
	 * First unseat the threads whose CPU is gone. Then unseat the newest, until the remaining
	 * threads are within capacity.
	 */
	for (int round = 0; round < 2; round++)
		cw_tailq_foreach_safe(thread, &table->singles, single_link)
			if (thread->rule && thread->cpu >= 0 &&
			    (round ? cw_cpuset_count(&table->taken) > capacity
				   : !cw_cpuset_has(owned, thread->cpu))) {
				cw_thread_take_priority_back(table, thread);
				seat(table, thread, true, -1);
			}
}

void cw_threads_reseat(struct cw_thread_table *table)
{
	if (table->rules)
		unseat_the_homeless(table);
	seat_those_who_wait(table);
	replace_lost_cpus(table);
}

/*
 * Works out the thread's affinity, which is empty if we do not manage it. Returns whether the
 * thread gets what its rule asks for.
 */
static bool find_cpus(const struct cw_thread_table *table, const struct cw_followed_thread *thread,
		      struct cw_cpuset *cpus)
{
	const struct cw_container *container = table->container;
	const struct cw_thread_rule *rule = thread->rule;

	*cpus = (struct cw_cpuset){ 0 };
	if (thread->cpu >= 0 && cw_cpuset_has(&container->wanted, thread->cpu))
		cw_cpuset_add(cpus, thread->cpu);
	else if (rule && rule->where == CW_WHERE_REST)
		*cpus = rest_of(table);
	else if (rule && rule->where == CW_WHERE_MIXED)
		*cpus = cw_cpuset_minus(&container->wanted, &container->target.owned);
	else if (rule && rule->where == CW_WHERE_LIST)
		*cpus = cw_cpuset_and(&rule->cpus, &container->wanted);
	if (!rule || !cw_cpuset_is_empty(cpus))
		return rule;

	/* The rule cannot be met, so put the thread where it disturbs the fewest others. */
	*cpus = rest_of(table);
	if (cw_cpuset_is_empty(cpus))
		*cpus = cw_cpuset_minus(&container->wanted, &table->taken);
	if (cw_cpuset_is_empty(cpus))
		*cpus = container->wanted;
	return false;
}

void cw_thread_take_priority_back(const struct cw_thread_table *table,
				  struct cw_followed_thread *thread)
{
	int priority = CW_TAKE(thread->priority, 0);

	if (priority)
		cw_thread_put_policy_back(table->container->dir_fd, (pid_t)thread->tid, priority);
}

bool cw_thread_is_member(const struct cw_thread_table *table, pid_t pid, pid_t tid)
{
	return cw_container_has_thread(
		       table->container,
		       &(struct cw_violation){ .pid = (__u32)pid, .tid = (__u32)tid }) > 0;
}

/* A child cgroup may grant the thread only some of `cpus`, and then asking again would not help. */
static bool needs_affinity(const struct cw_thread_table *table,
			   const struct cw_followed_thread *thread, const struct cw_cpuset *cpus)
{
	if (cw_cpuset_is_empty(cpus))
		return !thread->is_single && !cw_cpuset_is_empty(&thread->asked);
	return !cw_cpuset_equal(cpus, &thread->affinity) &&
	       (!cw_cpuset_equal(cpus, &thread->asked) || thread->has_drifted ||
		thread->generation != table->generation);
}

static int set_affinity(const struct cw_thread_table *table, struct cw_followed_thread *thread,
			const struct cw_cpuset *cpus)
{
	pid_t tid = (pid_t)thread->tid;
	int r = 0;

	if (cw_cpuset_is_empty(cpus))
		cw_thread_put_affinity_back(table->container->dir_fd, tid);
	else
		r = cw_thread_set_affinity(tid, cpus);
	return r ?: cw_thread_get_affinity(tid, &thread->affinity);
}

/*
 * Raises the loop's own priority first, so that the loop can always preempt the thread to undo
 * this.
 */
static int set_priority(struct cw_thread_table *table, struct cw_followed_thread *thread,
			int priority)
{
	int r = cw_loop_outrank(table->container->enforcer->loop, priority);

	if (r == 0)
		r = cw_thread_give_priority(table->container->dir_fd, (pid_t)thread->tid, priority,
					    !thread->priority);
	thread->priority = r < 0 ? 0 : priority;
	return r;
}

static int correct(struct cw_thread_table *table, struct cw_followed_thread *thread, bool is_fresh)
{
	const struct cw_cpuset *owned = &table->container->target.owned;
	struct cw_cpuset cpus;
	bool is_met = find_cpus(table, thread, &cpus), moves = needs_affinity(table, thread, &cpus);
	int priority = is_met && cw_cpuset_is_subset(&cpus, owned) ? thread->rule->priority : 0,
	    r = 0;

	if (!is_fresh && (moves || priority != thread->priority) &&
	    !cw_thread_is_member(table, thread->pid, (pid_t)thread->tid))
		return -ESRCH;
	/* An earlier agent may have given the thread a priority, even under another thread name. */
	if (!priority && !thread->priority && table->rules && cw_cpuset_is_empty(&thread->asked))
		thread->priority =
			cw_thread_given_priority(table->container->dir_fd, (pid_t)thread->tid);
	if (!priority)
		cw_thread_take_priority_back(table, thread);
	if (moves)
		r = set_affinity(table, thread, &cpus);
	thread->asked = cpus;
	thread->generation = table->generation;
	if (!cw_cpuset_is_subset(&thread->affinity, owned))
		cw_thread_take_priority_back(table, thread);
	else if (r == 0 && priority && (priority != thread->priority || thread->has_drifted))
		r = set_priority(table, thread, priority);
	return r;
}

int cw_thread_place(struct cw_thread_table *table, struct cw_followed_thread *thread, bool is_fresh)
{
	const struct cw_container *container = table->container;
	int r = -EAGAIN;

	if (table->is_listed && cw_enforcer_may_write(container->enforcer) &&
	    cw_container_is_verified(container))
		r = correct(table, thread, is_fresh);
	else
		table->is_behind = true;
	if (r != -ESRCH)
		cw_thread_table_publish(table, thread);
	return r;
}
