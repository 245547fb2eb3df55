/* The life of a tracked container, in the enforcer and in BPF. */
#include "enforce/internal.h"

static void cpus_written(struct cw_watched_file *file, pid_t writer)
{
	struct cw_container *container = cw_container_of(file, struct cw_container, cpus);

	cw_incident_note_writer(container, writer);
	if (cw_may_answer(container))
		(void)cw_look_now(container);
}

static void quota_written(struct cw_watched_file *file, CW_UNUSED pid_t writer)
{
	struct cw_container *container = cw_container_of(file, struct cw_container, quota);

	if (cw_may_answer(container))
		(void)cw_look_now(container);
}

struct cw_container *cw_container_find(const struct cw_enforcer *enforcer, uint64_t id)
{
	return cw_index_find(&enforcer->containers_by_id, id, struct cw_container, id);
}

int cw_container_allow(struct cw_container *container, const struct cw_cpuset *cpus)
{
	int r;

	if (cw_cpuset_equal(cpus, &container->allowed))
		return 0;
	r = cw_bpf_allow(container->enforcer->config.bpf, container->id, container->info.cgroup,
			 CW_FULL_NAME(&container->info.identity), cpus);
	if (r == 0)
		container->allowed = *cpus;
	return r;
}

int cw_container_track(struct cw_enforcer *enforcer, const struct cw_container_info *info,
		       struct cw_container **result)
{
	uint64_t id;
	CW_AUTO_CLOSE int fd = cw_cgroup_open(enforcer->config.hierarchy, info->cgroup, &id);
	CW_AUTO(cw_container_untrack) struct cw_container *container = NULL;
	char parent[CW_CGROUP_PATH_SIZE];
	int r;

	if (fd < 0)
		return fd;
	*result = cw_container_find(enforcer, id);
	if (*result) {
		(*result)->info = *info;
		return 0;
	}
	if (enforcer->container_count >= CW_MAX_CONTAINERS)
		return -E2BIG;

	container = malloc(sizeof(*container));
	if (!container)
		return -ENOMEM;
	*container = (struct cw_container){
		.enforcer = enforcer,
		.info = *info,
		.id = id,
		.dir_fd = CW_TAKE_FD(fd),
		.effective_fd = -1,
		.cpus = CW_WATCHED_FILE(cpus_written),
		.quota = CW_WATCHED_FILE(quota_written),
	};
	TAILQ_INSERT_TAIL(&enforcer->containers, container, link);
	enforcer->container_count++;

	(void)cw_text_copy(parent, sizeof(parent), info->cgroup);
	(void)cw_cgroup_path_ascend(parent);
	r = cw_index_add(&enforcer->containers_by_id, &container->id);
	if (r == 0)
		r = cw_branch_acquire(enforcer, parent, info->tree_length, &container->parent);
	/* Until its cpuset is written, no CPU is a wrong one. */
	if (r == 0 && cw_enforcer_manages_cpus(enforcer))
		r = cw_container_allow(container, &enforcer->online);
	if (r < 0)
		return r;
	*result = CW_TAKE_PTR(container);
	return 0;
}

void cw_container_close_files(struct cw_container *container)
{
	cw_watch_close(&container->enforcer->watch, &container->cpus);
	cw_watch_close(&container->enforcer->watch, &container->quota);
	cw_close(&container->effective_fd);
}

void cw_container_untrack(struct cw_container **pointer)
{
	struct cw_container *container = *pointer;
	struct cw_enforcer *enforcer;

	if (!container)
		return;
	enforcer = container->enforcer;
	cw_look_never(container);
	cw_container_close_files(container);
	cw_close(&container->dir_fd);
	cw_branch_release(&container->parent);
	cw_index_remove(&enforcer->containers_by_id, &container->id);
	TAILQ_REMOVE(&enforcer->containers, container, link);
	enforcer->container_count--;
	cw_free(pointer);
}
