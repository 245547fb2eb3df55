#include "enforce/thread_events.h"

#include <string.h>

#include "base/events.h"
#include "base/log.h"
#include "enforce/incident.h"
#include "enforce/pace.h"
#include "enforce/thread.h"

#define THREADS_PER_TURN 8
/* Within this time the kernel cannot have given a thread's id to another. */
#define FRESH_NS (10 * CW_MILLISECOND)
/* The rate limit on one container's thread events: after the burst, 5,000 a second. */
#define EVENT_BURST (2 * CW_MAX_THREADS)
#define EVENT_INTERVAL_NS (200 * CW_MICROSECOND)
#define MUTE_NS (100 * CW_MILLISECOND)

static bool is_muted(const struct cw_thread_table *table)
{
	return evtimer_pending(table->unmute_timer, NULL);
}

static int tell_bpf(struct cw_thread_table *table)
{
	const struct cw_container *container = table->container;
	enum cw_following following = table->rules ? CW_FOLLOW_ALL : CW_FOLLOW_PINNED;
	int r = 0;

	if (is_muted(table) || (!table->rules && cw_cpuset_count(&container->wanted) < 2))
		following = CW_FOLLOW_KNOWN;
	if (following != table->following)
		r = cw_bpf_follow(container->enforcer->config.bpf, container->id, following);
	if (r == 0)
		table->following = following;
	return r;
}

static void mute(struct cw_thread_table *table)
{
	if (!is_muted(table))
		(void)event_add(table->unmute_timer, CW_TIMEVAL(MUTE_NS));
	(void)tell_bpf(table);
}

static void doubt(struct cw_thread_table *table)
{
	table->pass_checks_membership = true;
	cw_thread_table_start_pass(table);
}

static CW_CALLBACK(unmute, context)
{
	struct cw_thread_table *table = context;

	(void)tell_bpf(table);
	cw_thread_table_start_pass(table);
	cw_scan_later(table->container->enforcer);
}

/*
 * Undoes our affinity and priority on a thread that has left. A thread that has exited has no BPF
 * entry and is not touched, because its tid may have been reused.
 */
static void release(struct cw_thread_table *table, struct cw_followed_thread *thread)
{
	struct cw_bpf *bpf = table->container->enforcer->config.bpf;

	if (cw_bpf_knows_thread(bpf, (pid_t)thread->tid, table->container->id) && thread->rule) {
		cw_thread_take_priority_back(table, thread);
		if (cw_enforcer_may_write(table->container->enforcer))
			(void)cw_thread_follow_cpuset((pid_t)thread->tid);
	}
	cw_thread_drop(table, thread);
}

static struct cw_incident describe(const struct cw_thread_table *table,
				   const struct cw_followed_thread *thread, uint64_t noticed_ns)
{
	struct cw_incident incident =
		cw_incident_about(table->container, CW_KIND_DRIFT, noticed_ns);
	int length = snprintf(incident.difference, sizeof(incident.difference), "thread %d (%s) ",
			      (pid_t)thread->tid, CW_PRINTABLE(thread->name));
	char *rest = incident.difference + length;
	size_t room = sizeof(incident.difference) - (size_t)length;

	incident.found = thread->affinity;
	incident.wanted = thread->asked;
	if (cw_cpuset_equal(&incident.found, &incident.wanted))
		snprintf(rest, room, "had lost the priority %d",
			 thread->rule ? thread->rule->priority : 0);
	else
		snprintf(rest, room, "could run on CPUs %.60s, not %.60s",
			 CW_CPULIST(&incident.found), CW_CPULIST(&incident.wanted));
	return incident;
}

static void set_outcome(struct cw_incident *incident, int result)
{
	struct cw_error error;

	cw_error_format(&error, "%s", strerror(-result));
	if (result == -EAGAIN)
		cw_incident_set_reported(incident, "would place the thread");
	else if (result == -ESRCH)
		cw_incident_set_reported(incident, "it has exited");
	else if (result == -EINVAL)
		cw_incident_set_reported(incident, "a cgroup within its container keeps it there");
	else
		cw_incident_set_result(incident, result, &error);
}

/* A drift counts once, however long its repair has to wait. */
static int repair(struct cw_thread_table *table, struct cw_followed_thread *thread,
		  uint64_t noticed_ns, bool is_fresh)
{
	struct cw_enforcer *enforcer = table->container->enforcer;
	struct cw_incident incident = describe(table, thread, noticed_ns);
	bool is_known = CW_TAKE(thread->has_drifted, true);
	int r = cw_thread_place(table, thread, is_fresh);

	thread->has_drifted = r < 0;
	set_outcome(&incident, r);
	if (!is_known)
		cw_incident_raise(enforcer, &incident);
	else if (r == 0)
		cw_incident_raise_late_repair(enforcer, &incident);
	return r;
}

static void place(struct cw_thread_table *table, struct cw_followed_thread *thread, bool is_fresh)
{
	int r = thread->has_drifted ? repair(table, thread, cw_now(), is_fresh)
				    : cw_thread_place(table, thread, is_fresh);

	if (r == -ESRCH)
		release(table, thread);
	else if (r < 0 && r != -EAGAIN)
		cw_log_debug("%s: cannot place thread %d: %s", CW_NAME_OF(table->container),
			     (pid_t)thread->tid, strerror(-r));
}

static void revisit(struct cw_thread_table *table, struct cw_followed_thread *thread,
		    bool checks_membership)
{
	pid_t tid = (pid_t)thread->tid;
	struct cw_cpuset affinity;

	if (cw_thread_get_affinity(tid, &affinity) < 0 ||
	    (checks_membership && !cw_thread_is_member(table, thread->pid, tid))) {
		release(table, thread);
	} else if (thread->generation != table->generation ||
		   cw_cpuset_equal(&affinity, &thread->affinity)) {
		thread->affinity = affinity;
		place(table, thread, checks_membership);
	} else {
		/* Someone else has changed the affinity, and a scan makes BPF announce that. */
		cw_scan_later(table->container->enforcer);
	}
}

static CW_CALLBACK(take_turn, context)
{
	struct cw_thread_table *table = context;

	if (!table->cursor && CW_TAKE(table->pass_is_due, false)) {
		table->cursor = TAILQ_FIRST(&table->all);
		table->is_checking_membership = CW_TAKE(table->pass_checks_membership, false);
	}
	for (int i = 0; i < THREADS_PER_TURN && table->cursor; i++)
		revisit(table, CW_TAKE(table->cursor, TAILQ_NEXT(table->cursor, link)),
			table->is_checking_membership);
	if (table->cursor || table->pass_is_due)
		(void)event_add(table->pass_timer, CW_TIMEVAL(0));
}

/*
 * Whether the kernel may have changed the affinity itself, after a cpuset write or for a CPU that
 * is going offline. Such a CPU is still in the mask that BPF saw, but not in the mask that we read.
 */
static bool may_be_kernels_doing(const struct cw_thread_table *table,
				 const struct cw_followed_thread *thread,
				 const struct cw_thread_event *event)
{
	const struct cw_container *container = table->container;
	struct cw_cpuset effective;

	if (thread->generation != table->generation || !cw_container_is_verified(container) ||
	    (int)event->cpu_count > cw_cpuset_count(&thread->affinity))
		return true;
	return cw_cgroup_read_cpus(container->effective_fd, &effective) < 0 ||
	       !cw_cpuset_is_subset(&container->target.owned, &effective) ||
	       !cw_cpuset_is_subset(&effective, &container->wanted);
}

static void answer_move(struct cw_thread_table *table, struct cw_followed_thread *thread,
			const struct cw_thread_event *event, bool is_fresh)
{
	struct cw_container *container = table->container;

	if (container->target.is_starting || cw_cpuset_is_empty(&thread->asked)) {
		thread->asked = (struct cw_cpuset){ 0 };
		thread->priority = cw_thread_get_priority((pid_t)thread->tid) == thread->priority
					   ? thread->priority
					   : 0;
		place(table, thread, is_fresh);
	} else if (!is_muted(table) && cw_answer_is_due(&table->repair_rate)) {
		if (repair(table, thread, event->time_ns, is_fresh) == -ESRCH)
			release(table, thread);
	} else {
		/* Over the rate limit. The pass that follows unmuting places the thread again. */
		cw_thread_take_priority_back(table, thread);
		thread->asked = (struct cw_cpuset){ 0 };
		cw_thread_table_publish(table, thread);
		cw_container_count_conflict(container);
		mute(table);
	}
}

static void answer_change(struct cw_thread_table *table, struct cw_followed_thread *thread,
			  const struct cw_thread_event *event, const struct cw_cpuset *before,
			  bool is_fresh)
{
	if (may_be_kernels_doing(table, thread, event)) {
		if (!cw_cpuset_is_subset(&thread->affinity, &table->container->target.owned))
			cw_thread_take_priority_back(table, thread);
		/*
		 * Keep the old affinity, so that BPF announces the thread again until the cpuset is
		 * verified.
		 */
		thread->affinity = *before;
		thread->is_in_doubt = true;
		cw_scan_later(table->container->enforcer);
	} else if (thread->rule) {
		answer_move(table, thread, event, is_fresh);
	} else if (cw_thread_note_choice(table, thread)) {
		cw_thread_table_publish(table, thread);
	}
}

/*
 * The name in a scan's event may predate a rename that we have already handled, so read it again.
 */
static void update_name(struct cw_thread_table *table, struct cw_followed_thread *thread,
			const struct cw_thread_event *event)
{
	char name[CW_THREAD_NAME_SIZE] = "";

	memcpy(name, event->name, sizeof(name) - 1);
	if (event->type == CW_THREAD_CHANGED && *thread->name && strcmp(name, thread->name) != 0)
		(void)cw_thread_get_name((pid_t)thread->tid, name, sizeof(name));
	cw_thread_rename(table, thread, name);
}

static bool has_lost_priority(const struct cw_followed_thread *thread)
{
	return thread->priority && cw_thread_get_priority((pid_t)thread->tid) != thread->priority;
}

static void look_at(struct cw_thread_table *table, struct cw_followed_thread *thread,
		    const struct cw_thread_event *event, bool is_fresh)
{
	const struct cw_thread_rule *rule = thread->rule;
	const struct cw_cpuset before = thread->affinity;
	bool is_new = cw_cpuset_is_empty(&before), has_moved;

	if (cw_thread_get_affinity((pid_t)thread->tid, &thread->affinity) < 0) {
		cw_thread_drop(table, thread);
		return;
	}
	has_moved = !cw_cpuset_equal(&before, &thread->affinity);
	update_name(table, thread, event);
	if (!is_new && rule == thread->rule && event->type == CW_THREAD_CHANGED &&
	    (has_moved || has_lost_priority(thread))) {
		answer_change(table, thread, event, &before, is_fresh);
		return;
	}
	/* A cpuset that someone has cut down to one CPU makes every thread look bound to it. */
	if (is_new && !thread->rule && cw_cpuset_count(&thread->affinity) == 1 &&
	    may_be_kernels_doing(table, thread, event)) {
		cw_thread_drop(table, thread);
		return;
	}
	if (has_moved && thread->rule)
		thread->asked = (struct cw_cpuset){ 0 };
	if (!has_moved || thread->rule || cw_thread_note_choice(table, thread))
		place(table, thread, is_fresh);
}

/*
 * Moves a thread by binding it to the new CPU and then restoring its affinity. Without load
 * balancing, the thread stays there.
 */
static void spread(const struct cw_thread_table *table, const struct cw_thread_event *event)
{
	const struct cw_container *container = table->container;
	struct cw_cpuset affinity, one = { 0 }, now;
	pid_t tid = (pid_t)event->tid;

	cw_cpuset_add(&one, event->cpu % CW_MAX_CPUS);
	if (!cw_enforcer_may_write(container->enforcer) || !cw_container_is_verified(container) ||
	    !cw_cpuset_is_subset(&one, &container->target.owned) ||
	    cw_thread_get_affinity(tid, &affinity) < 0 || !cw_cpuset_is_subset(&one, &affinity) ||
	    cw_thread_set_affinity(tid, &one) < 0)
		return;
	if (cw_thread_get_affinity(tid, &now) < 0 || !cw_cpuset_equal(&now, &one))
		return;
	(void)(cw_cpuset_equal(&affinity, &container->wanted)
		       ? cw_thread_follow_cpuset(tid)
		       : cw_thread_set_affinity(tid, &affinity));
}

static void answer(struct cw_thread_table *table, const struct cw_thread_event *event,
		   bool is_fresh)
{
	struct cw_followed_thread *thread = cw_thread_table_find(table, (pid_t)event->tid);

	switch ((enum cw_thread_event_type)event->type) {
	case CW_THREAD_ARRIVED:
		table->generation++;
		cw_thread_table_start_pass(table);
		cw_scan_later(table->container->enforcer);
		__attribute__((fallthrough));
	case CW_THREAD_NAMED:
	case CW_THREAD_CHANGED:
		thread = thread ?: cw_thread_table_add(table, (pid_t)event->pid, (pid_t)event->tid);
		if (thread)
			look_at(table, thread, event, is_fresh);
		break;
	case CW_THREAD_LEFT:
		/* The kernel names only the leader when a whole process moves. */
		doubt(table);
		break;
	case CW_THREAD_ENDED:
		if (thread)
			cw_thread_drop(table, thread);
		break;
	case CW_THREAD_CROWDED:
		if (is_fresh || cw_thread_is_member(table, (pid_t)event->pid, (pid_t)event->tid))
			spread(table, event);
		break;
	}
}

/*
 * Whether the thread's event may be acknowledged. BPF would announce an unsettled thread again at
 * its very next context switch.
 */
static bool is_settled(const struct cw_thread_table *table, pid_t tid)
{
	struct cw_followed_thread *thread = cw_thread_table_find(table, tid);

	if (!thread)
		return table->container->enforcer->thread_count < CW_MAX_THREADS &&
		       cw_container_is_verified(table->container);
	return !CW_TAKE(thread->is_in_doubt, false) && thread->has_entry && !is_muted(table);
}

void cw_answer_thread_event(const void *record, void *context)
{
	const struct cw_thread_event *event = record;
	struct cw_enforcer *enforcer = context;
	struct cw_container *container = cw_container_find(enforcer, event->container_id);
	struct cw_thread_table *table = container ? container->threads : NULL;
	uint64_t now = cw_now();

	if (!table)
		return;
	if (!cw_rate_allows(&table->event_rate, now, EVENT_INTERVAL_NS, EVENT_BURST))
		mute(table);
	answer(table, event, now - event->time_ns < FRESH_NS);
	if (event->type == CW_THREAD_CHANGED && is_settled(table, (pid_t)event->tid))
		cw_bpf_acknowledge(enforcer->config.bpf, (pid_t)(event->tid | CW_THREAD_REPORT));
}

static int make_table(struct cw_container *container, const char *rules)
{
	CW_AUTO(cw_thread_table_free)
	struct cw_thread_table *table = cw_thread_table_new(container, take_turn, unmute);

	if (!table || (*rules && !(table->rules = malloc(sizeof(*table->rules)))))
		return -ENOMEM;
	if (*rules)
		cw_thread_rules_parse(rules, table->rules);
	container->threads = CW_TAKE_PTR(table);
	return 0;
}

int cw_threads_follow(struct cw_container *container, const char *rules)
{
	int r = container->threads ? 0 : make_table(container, rules);
	struct cw_thread_table *table = container->threads;

	r = r ?: tell_bpf(table);
	if (r < 0 || table->followed_since_ns)
		return r;
	table->followed_since_ns = cw_now();
	/* Existing threads have to be listed by a scan only if there are rules to apply to them. */
	table->is_listed = !table->rules || !(cw_cgroup_has_children(container->dir_fd) ||
					      cw_cgroup_is_populated(container->dir_fd));
	if (!table->is_listed)
		cw_enqueue_scan(container->enforcer);
	return 0;
}

/* A thread that calls exec takes its leader's tid, and no event reports the end of its old tid. */
static void drop_vanished_singles(struct cw_thread_table *table)
{
	cw_tailq_foreach_safe(thread, &table->singles, single_link)
		if (thread->rule && thread->cpu >= 0 &&
		    cw_thread_get_priority((pid_t)thread->tid) == -ESRCH) {
			doubt(table);
			return;
		}
}

void cw_threads_finish_listing(struct cw_enforcer *enforcer, uint64_t began_ns)
{
	struct cw_container *container;

	TAILQ_FOREACH(container, &enforcer->containers, link) {
		struct cw_thread_table *table = container->threads;

		if (!table || !table->followed_since_ns || began_ns < table->followed_since_ns ||
		    is_muted(table))
			continue;
		drop_vanished_singles(table);
		if (CW_TAKE(table->is_listed, true))
			continue;
		cw_threads_reseat(table);
		cw_thread_table_start_pass(table);
	}
}

void cw_threads_doubt_all(struct cw_enforcer *enforcer)
{
	struct cw_container *container;

	TAILQ_FOREACH(container, &enforcer->containers, link)
		if (container->threads)
			doubt(container->threads);
}

void cw_threads_follow_cpuset(struct cw_container *container, bool was_written)
{
	struct cw_thread_table *table = container->threads;

	if (!table || !cw_enforcer_may_write(container->enforcer))
		return;
	if (was_written || !cw_cpuset_equal(&table->cpuset, &container->wanted) ||
	    !cw_cpuset_equal(&table->owned, &container->target.owned)) {
		table->cpuset = container->wanted;
		table->owned = container->target.owned;
		table->generation++;
		table->is_behind = true;
		cw_threads_reseat(table);
	}
	if (CW_TAKE(table->is_behind, false))
		cw_thread_table_start_pass(table);
}

void cw_threads_take_priorities_back(struct cw_container *container)
{
	struct cw_followed_thread *thread;

	if (container->threads)
		TAILQ_FOREACH(thread, &container->threads->all, link)
			cw_thread_take_priority_back(container->threads, thread);
}
