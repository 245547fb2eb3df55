#include "enforce/thread_table.h"

#include <string.h>

#include "base/events.h"
#include "enforce/loop.h"

_Static_assert(CW_THREAD_NAME_SIZE == CW_ABI_COMMAND_SIZE, "names are copied as they are");

struct cw_thread_table *cw_thread_table_new(struct cw_container *container,
					    event_callback_fn on_pass, event_callback_fn on_unmute)
{
	CW_AUTO(cw_thread_table_free) struct cw_thread_table *table = calloc(1, sizeof(*table));
	struct event_base *base = cw_loop_base(container->enforcer->loop);

	if (!table)
		return NULL;
	table->container = container;
	TAILQ_INIT(&table->all);
	TAILQ_INIT(&table->singles);
	table->pass_timer = evtimer_new(base, on_pass, table);
	table->unmute_timer = evtimer_new(base, on_unmute, table);
	return table->pass_timer && table->unmute_timer ? CW_TAKE_PTR(table) : NULL;
}

void cw_thread_table_free(struct cw_thread_table **pointer)
{
	struct cw_thread_table *table = *pointer;

	if (!table)
		return;
	if (table->following)
		(void)cw_bpf_follow(table->container->enforcer->config.bpf, table->container->id,
				    CW_FOLLOW_NONE);
	cw_tailq_foreach_safe(thread, &table->all, link)
		cw_thread_table_remove(table, thread);
	cw_event_free(&table->pass_timer);
	cw_event_free(&table->unmute_timer);
	free(table->rules);
	cw_free(pointer);
}

struct cw_followed_thread *cw_thread_table_find(const struct cw_thread_table *table, pid_t tid)
{
	return cw_index_find(&table->by_tid, (uint64_t)tid, struct cw_followed_thread, tid);
}

struct cw_followed_thread *cw_thread_table_add(struct cw_thread_table *table, pid_t pid, pid_t tid)
{
	struct cw_enforcer *enforcer = table->container->enforcer;
	CW_AUTO_FREE struct cw_followed_thread *thread =
		enforcer->thread_count < CW_MAX_THREADS ? malloc(sizeof(*thread)) : NULL;

	if (!thread)
		return NULL;
	*thread = (struct cw_followed_thread){ (uint64_t)tid, .pid = pid, .cpu = -1,
					       .generation = table->generation };
	if (cw_index_add(&table->by_tid, &thread->tid) < 0)
		return NULL;
	TAILQ_INSERT_TAIL(&table->all, thread, link);
	enforcer->thread_count++;
	return CW_TAKE_PTR(thread);
}

void cw_thread_table_remove(struct cw_thread_table *table, struct cw_followed_thread *thread)
{
	struct cw_enforcer *enforcer = table->container->enforcer;

	if (table->cursor == thread)
		table->cursor = TAILQ_NEXT(thread, link);
	if (thread->has_entry)
		cw_bpf_forget_thread(enforcer->config.bpf, (pid_t)thread->tid);
	cw_thread_table_seat(table, thread, false, -1);
	cw_index_remove(&table->by_tid, &thread->tid);
	TAILQ_REMOVE(&table->all, thread, link);
	enforcer->thread_count--;
	free(thread);
}

/* Threads that have a CPU come first in `singles`, so a search can stop at the first that waits. */
void cw_thread_table_seat(struct cw_thread_table *table, struct cw_followed_thread *thread,
			  bool is_single, int cpu)
{
	if (thread->is_single)
		TAILQ_REMOVE(&table->singles, thread, single_link);
	if (thread->rule && thread->cpu >= 0)
		cw_cpuset_remove(&table->taken, thread->cpu);
	thread->is_single = is_single;
	thread->cpu = cpu;
	if (thread->rule && cpu >= 0)
		cw_cpuset_add(&table->taken, cpu);
	if (is_single && cpu >= 0)
		TAILQ_INSERT_HEAD(&table->singles, thread, single_link);
	else if (is_single)
		TAILQ_INSERT_TAIL(&table->singles, thread, single_link);
}

void cw_thread_table_publish(const struct cw_thread_table *table, struct cw_followed_thread *thread)
{
	struct cw_thread_entry entry = {
		.container_id = table->container->id,
		.cpu_count = (__u32)cw_cpuset_count(&thread->affinity),
		.priority = (__u32)thread->priority,
	};

	memcpy(entry.name, thread->name, strlen(thread->name));
	memcpy(entry.mask, thread->affinity.words, sizeof(entry.mask));
	thread->has_entry = cw_bpf_note_thread(table->container->enforcer->config.bpf,
					       (pid_t)thread->tid, &entry) == 0;
}

/* A pass in progress finishes before the next begins, so that restarts cannot starve any thread. */
void cw_thread_table_start_pass(struct cw_thread_table *table)
{
	table->pass_is_due = true;
	if (!evtimer_pending(table->pass_timer, NULL))
		(void)event_add(table->pass_timer, CW_TIMEVAL(0));
}
