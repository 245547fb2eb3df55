#include "daemon/memory_watch.h"

#include "base/clock.h"
#include "base/events.h"
#include "base/index.h"
#include "enforce/worker.h"
#include "kernel/memory.h"

#define PATIENCE_NS CW_SECOND

struct reading {
	uint64_t cgroup_id;
	char cgroup[CW_CGROUP_PATH_SIZE];
	int result;
	struct cw_memory_map map;
};

struct look {
	struct cw_job job;
	struct cw_memory_watch *watch;
	size_t count;
	struct reading readings[];
};

struct cw_memory_watch {
	struct event_base *base;
	const struct cw_hierarchy *hierarchy;
	void (*on_done)(void *context);
	void *context;
	struct cw_worker *worker; /* NULL until the first look */
	struct event *patience_timer;
	struct look *last;
	bool is_looking;
	uint64_t began_ns;
};

static struct look *look_of(struct cw_job *job)
{
	return cw_container_of(job, struct look, job);
}

static void run(struct cw_job *job)
{
	struct look *look = look_of(job);

	for (struct reading *each = look->readings; each < look->readings + look->count; each++)
		each->result =
			cw_cgroup_memory_used(look->watch->hierarchy, each->cgroup, &each->map);
}

static void take_result(struct cw_job *job)
{
	struct cw_memory_watch *watch = look_of(job)->watch;

	free(CW_TAKE(watch->last, look_of(job)));
	watch->is_looking = false;
	(void)event_del(watch->patience_timer);
	watch->on_done(watch->context);
}

static void discard(struct cw_job *job)
{
	free(look_of(job));
}

static CW_CALLBACK(lose_patience, context)
{
	const struct cw_memory_watch *watch = context;

	watch->on_done(watch->context);
}

/* Returns NULL if there is no owner, or for want of memory. */
static struct look *list_owners(struct cw_memory_watch *watch, const struct cw_allocator *allocator)
{
	const struct cw_allocation *each = NULL;
	struct look *look;
	size_t count = 0;

	while ((each = cw_allocator_next(allocator, each)))
		count += cw_target_is_owner(&each->target);
	look = count ? calloc(1, sizeof(*look) + count * sizeof(*look->readings)) : NULL;
	if (!look)
		return NULL;
	look->job = (struct cw_job){ run, take_result, discard };
	look->watch = watch;
	while ((each = cw_allocator_next(allocator, each))) {
		if (!cw_target_is_owner(&each->target))
			continue;
		look->readings[look->count].cgroup_id = each->target.cgroup_id;
		(void)cw_text_copy(look->readings[look->count++].cgroup, CW_CGROUP_PATH_SIZE,
				   each->info.cgroup);
	}
	return look;
}

void cw_memory_watch_refresh(struct cw_memory_watch *watch, const struct cw_allocator *allocator,
			     uint64_t max_age_ns)
{
	CW_AUTO_FREE struct look *look = NULL;

	if (watch->is_looking || cw_now() - watch->began_ns < max_age_ns)
		return;
	look = list_owners(watch, allocator);
	if (!look || (!watch->worker &&
		      cw_worker_new(watch->base, &watch->worker, &(struct cw_error){ "" }) < 0))
		return;
	watch->is_looking = true;
	watch->began_ns = cw_now();
	(void)event_add(watch->patience_timer, CW_TIMEVAL(PATIENCE_NS));
	cw_worker_post(watch->worker, &CW_TAKE_PTR(look)->job);
}

bool cw_memory_watch_is_busy(const struct cw_memory_watch *watch)
{
	return evtimer_pending(watch->patience_timer, NULL);
}

const struct cw_memory_map *cw_memory_watch_find(const struct cw_memory_watch *watch,
						 uint64_t cgroup_id)
{
	for (size_t i = 0; watch->last && i < watch->last->count; i++)
		if (watch->last->readings[i].cgroup_id == cgroup_id &&
		    watch->last->readings[i].result == 0)
			return &watch->last->readings[i].map;
	return NULL;
}

struct cw_memory_watch *cw_memory_watch_new(struct event_base *base,
					    const struct cw_hierarchy *hierarchy,
					    void (*on_done)(void *context), void *context)
{
	CW_AUTO_FREE struct cw_memory_watch *watch = malloc(sizeof(*watch));

	if (!watch)
		return NULL;
	*watch = (struct cw_memory_watch){ base, hierarchy, on_done, context,
					   .patience_timer =
						   evtimer_new(base, lose_patience, watch) };
	return watch->patience_timer ? CW_TAKE_PTR(watch) : NULL;
}

void cw_memory_watch_free(struct cw_memory_watch **watch)
{
	if (!*watch)
		return;
	cw_worker_free(&(*watch)->worker);
	cw_event_free(&(*watch)->patience_timer);
	free((*watch)->last);
	cw_free(watch);
}
