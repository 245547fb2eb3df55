#include "enforce/container.h"

#include <fcntl.h>
#include <string.h>

#include "base/descriptors.h"
#include "enforce/ancestor.h"
#include "enforce/slow_write.h"
#include "enforce/thread_table.h"
#include "enforce/watch.h"

/* Takes `dir_fd` over, if it succeeds. */
static struct cw_container *container_new(struct cw_enforcer *enforcer, const char *cgroup,
					  uint64_t id, int *dir_fd)
{
	size_t size = strlen(cgroup) + 1;
	struct cw_container *container = malloc(sizeof(*container) + size);

	if (!container)
		return NULL;
	*container = (struct cw_container){
		.enforcer = enforcer,
		.id = id,
		.dir_fd = CW_TAKE_FD(*dir_fd),
		.effective_fd = -1,
		.procs_fd = -1,
	};
	cw_watch_init(container->files, false);
	memcpy(container->cgroup, cgroup, size);
	TAILQ_INSERT_TAIL(&enforcer->containers, container, link);
	enforcer->container_count++;
	return container;
}

/*
 * Reopens the cgroup through the mount that the write watch ignores, so that our own writes cause
 * no events. Without that mount they do cause events, which are dropped.
 */
static void reopen_quietly(const struct cw_enforcer *enforcer, const struct cw_tracking *tracking,
			   int *dir_fd)
{
	CW_AUTO_CLOSE int fd = openat(enforcer->watch.quiet_fd, tracking->cgroup + 1,
				      O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	uint64_t id;

	if (fd < 0 || cw_cgroup_read_id(fd, &id) < 0 || id != tracking->cgroup_id)
		return;
	cw_close(dir_fd);
	*dir_fd = CW_TAKE_FD(fd);
}

static int add(struct cw_enforcer *enforcer, struct cw_tracking *tracking, int *dir_fd,
	       struct cw_error *error)
{
	CW_AUTO(cw_container_free) struct cw_container *container = NULL;
	int r;

	if (enforcer->container_count >= CW_MAX_CONTAINERS)
		return cw_fail(error, -E2BIG,
			       "this node has %d containers, the most that can be tracked",
			       CW_MAX_CONTAINERS);
	r = cw_descriptors_check_room(error);
	if (r < 0)
		return r;
	reopen_quietly(enforcer, tracking, dir_fd);
	container = container_new(enforcer, tracking->cgroup, tracking->cgroup_id, dir_fd);
	if (!container || cw_index_add(&enforcer->containers_by_id, &container->id) < 0)
		return cw_fail_oom(error);
	r = cw_ancestor_acquire(enforcer, tracking->cgroup, tracking->tree_length,
				&container->parent, error);
	if (r < 0)
		return r;
	/*
	 * Open these files now, so that the next container's check for free descriptors counts
	 * them. A failure is reported by a later reconcile.
	 */
	(void)cw_watch_open(enforcer, container->files, CW_FILE_CPUS, container->dir_fd);
	container->effective_fd =
		openat(container->dir_fd, cw_cgroup_effective_file(enforcer->config.hierarchy),
		       O_RDONLY | O_CLOEXEC);
	(void)CW_TAKE_PTR(container);
	return 0;
}

int cw_container_track(struct cw_enforcer *enforcer, struct cw_tracking *tracking,
		       struct cw_error *error)
{
	CW_AUTO_CLOSE int fd =
		cw_cgroup_open(enforcer->config.hierarchy, tracking->cgroup, &tracking->cgroup_id);
	CW_AUTO_FREE char *identity = NULL;
	struct cw_container *container;
	int r;

	if (fd < 0)
		return cw_fail(error, fd, "cannot open cgroup %.500s: %s", tracking->cgroup,
			       strerror(-fd));
	identity = cw_identity_pack(tracking->identity);
	if (!identity)
		return cw_fail_oom(error);
	if (tracking->found_cpus)
		(void)cw_cgroup_read_cpus_at(fd, "cpuset.cpus", tracking->found_cpus);
	r = cw_container_find(enforcer, tracking->cgroup_id) ? 0
							     : add(enforcer, tracking, &fd, error);
	if (r < 0)
		return r;
	container = cw_container_find(enforcer, tracking->cgroup_id);
	free(container->identity);
	container->identity = CW_TAKE_PTR(identity);
	container->needs_scan |= tracking->has_tasks;
	return 0;
}

void cw_container_close_files(struct cw_container *container)
{
	cw_watch_close_all(container->enforcer, container->files);
	cw_close(&container->effective_fd);
}

void cw_container_open_procs(struct cw_container *container)
{
	if (container->procs_fd < 0 && cw_target_is_owner(&container->target))
		container->procs_fd =
			openat(container->dir_fd, "cgroup.procs", O_WRONLY | O_CLOEXEC);
}

void cw_container_free(struct cw_container **pointer)
{
	struct cw_container *container = *pointer;
	struct cw_enforcer *enforcer;

	if (!container)
		return;
	enforcer = container->enforcer;
	for (int id = 0; id < CW_PROPERTY_COUNT; id++)
		cw_slow_write_free(&container->drift[id].slow);
	cw_thread_table_free(&container->threads);
	free(container->thread_rules);
	cw_container_close_files(container);
	cw_close(&container->procs_fd);
	cw_close(&container->dir_fd);
	cw_ancestor_release(&container->parent);
	cw_index_remove(&enforcer->containers_by_id, &container->id);
	TAILQ_REMOVE(&enforcer->containers, container, link);
	enforcer->container_count--;
	free(container->identity);
	cw_free(pointer);
}

/* Tells BPF whether the container's tasks may leave. If this fails, the next call tries again. */
static void let_leave(struct cw_container *container)
{
	const struct cw_enforcer_config *config = &container->enforcer->config;
	bool may_leave =
		config->on_escape == CW_ON_ESCAPE_AUTO && container->target.tasks_may_leave;

	if (may_leave != container->may_leave &&
	    cw_bpf_let_leave(config->bpf, container->id, may_leave) == 0)
		container->may_leave = may_leave;
}

int cw_container_allow(struct cw_container *container, const struct cw_cpuset *cpus,
		       struct cw_error *error)
{
	int r;

	let_leave(container);
	if (!container->target.watches_tasks && !cw_cpuset_is_empty(&container->allowed)) {
		cw_bpf_forget(container->enforcer->config.bpf, container->id);
		container->allowed = (struct cw_cpuset){ 0 };
	}
	if (!container->target.watches_tasks || cw_cpuset_equal(cpus, &container->allowed))
		return 0;
	r = cw_bpf_allow(container->enforcer->config.bpf, container->id, container->cgroup,
			 CW_NAME_OF(container), cpus);
	if (r < 0)
		return cw_fail(error, r, "cannot put cgroup %.500s in the BPF map cgroups: %s",
			       container->cgroup, strerror(-r));
	container->allowed = *cpus;
	container->has_had_records = true;
	return 0;
}

int cw_container_has_thread(const struct cw_container *container,
			    const struct cw_violation *violation)
{
	char path[CW_CGROUP_PATH_SIZE];
	int r = cw_hierarchy_locate(container->enforcer->config.hierarchy, (pid_t)violation->pid,
				    (pid_t)violation->tid, path);

	return r < 0 ? r : cw_cgroup_path_is_within(path, container->cgroup);
}
