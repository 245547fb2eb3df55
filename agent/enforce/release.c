#include "enforce/release.h"

#include "base/events.h"
#include "base/log.h"
#include "cgroup/partition.h"
#include "enforce/partition.h"
#include "enforce/worker.h"

#define FIRST_RETRY_NS (100 * CW_MILLISECOND)
#define LONGEST_RETRY_NS (10 * CW_SECOND)

struct kept {
	struct cw_cpuset cpus;
	char cgroup[CW_CGROUP_PATH_SIZE];
};

struct release {
	struct cw_job job;
	struct cw_enforcer *enforcer; /* of which the worker reads only the config */
	int result;
	struct cw_error error;
	size_t count;
	struct kept kept[];
};

static struct release *release_of(struct cw_job *job)
{
	return cw_container_of(job, struct release, job);
}

static struct cw_cpuset kept_within(const char *path, void *context)
{
	const struct release *release = context;
	struct cw_cpuset cpus = { 0 };

	for (size_t i = 0; i < release->count; i++)
		if (cw_cgroup_path_is_within(release->kept[i].cgroup, path))
			cpus = cw_cpuset_or(&cpus, &release->kept[i].cpus);
	return cpus;
}

static void run(struct cw_job *job)
{
	struct release *release = release_of(job);
	const struct cw_enforcer_config *config = &release->enforcer->config;
	struct cw_partition_release walk = { config->hierarchy, config->agent, kept_within,
					     .context = release };

	release->result = cw_partitions_release(&walk, &release->error);
}

static void discard(struct cw_job *job)
{
	free(release_of(job));
}

static void note_failure(struct cw_enforcer *enforcer, const char *message)
{
	if (cw_retry_failed(&enforcer->release))
		cw_log_warning("%s; will keep trying", message);
}

static void done(struct cw_job *job)
{
	CW_AUTO_FREE struct release *release = release_of(job);
	struct cw_enforcer *enforcer = release->enforcer;

	enforcer->is_releasing = false;
	if (release->result < 0)
		note_failure(enforcer, release->error.message);
	else
		(void)cw_retry_succeeded(&enforcer->release);
	cw_release_catch_up(enforcer);
}

static struct release *release_new(struct cw_enforcer *enforcer)
{
	const struct cw_container *container;
	struct release *release;
	size_t count = 0;

	TAILQ_FOREACH(container, &enforcer->containers, link)
		count += cw_partition_wanted(container) != CW_PARTITION_NONE;
	release = malloc(sizeof(*release) + count * sizeof(struct kept));
	if (!release)
		return NULL;
	*release = (struct release){ { run, done, discard }, .enforcer = enforcer };
	TAILQ_FOREACH(container, &enforcer->containers, link) {
		struct kept *kept = &release->kept[release->count];

		if (!cw_partition_wanted(container))
			continue;
		kept->cpus = cw_container_newest_target(container)->owned;
		(void)cw_text_copy(kept->cgroup, sizeof(kept->cgroup), container->cgroup);
		release->count++;
	}
	return release;
}

void cw_release_catch_up(struct cw_enforcer *enforcer)
{
	struct cw_container *container;
	struct release *release;

	if (!enforcer->release_is_owed || enforcer->is_releasing ||
	    !cw_enforcer_may_write(enforcer))
		return;
	enforcer->release_is_owed = false;
	TAILQ_FOREACH(container, &enforcer->containers, link)
		cw_partition_expect_release(container);
	release = release_new(enforcer);
	if (!release) {
		note_failure(enforcer, "cannot release partitions: out of memory");
		return;
	}
	enforcer->is_releasing = true;
	cw_worker_post(cw_enforcer_mover(enforcer), &release->job);
}

void cw_release_follow_targets(struct cw_enforcer *enforcer)
{
	cw_partitions_find_contested(enforcer);
	enforcer->release_is_owed = cw_hierarchy_is_v2(enforcer->config.hierarchy);
	cw_release_catch_up(enforcer);
}

static CW_CALLBACK(try_again, enforcer)
{
	cw_release_follow_targets(enforcer);
}

int cw_release_start(struct cw_enforcer *enforcer, struct event_base *base)
{
	return cw_retry_init(&enforcer->release, base, CW_BACKOFF(FIRST_RETRY_NS, LONGEST_RETRY_NS),
			     try_again, enforcer);
}

void cw_release_stop(struct cw_enforcer *enforcer)
{
	cw_retry_clear(&enforcer->release);
}
