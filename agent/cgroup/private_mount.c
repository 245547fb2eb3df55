#include "cgroup/private_mount.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mount.h>

#include "base/host.h"

struct cloning {
	const char *path;
	int result;
};

/* Only a mount of one's own namespace can be cloned, so in a pod this thread enters the host's. */
static void *clone_mount(void *context)
{
	struct cloning *cloning = context;
	CW_AUTO_CLOSE int host_fd =
		*cw_host_root() ? open("/proc/1/ns/mnt", O_RDONLY | O_CLOEXEC) : -1;
	int fd = -1;

	if (!*cw_host_root() ||
	    (host_fd >= 0 && unshare(CLONE_FS) == 0 && setns(host_fd, CLONE_NEWNS) == 0))
		fd = open_tree(AT_FDCWD, cloning->path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	cloning->result = fd < 0 ? cw_errno() : fd;
	return NULL;
}

int cw_private_mount_open(const struct cw_hierarchy *hierarchy)
{
	struct cloning cloning = { .path = hierarchy->mounts[CW_CONTROLLER_CPUSET].path };
	pthread_t thread;
	int r = pthread_create(&thread, NULL, clone_mount, &cloning);

	if (r != 0)
		return -r;
	(void)pthread_join(thread, NULL);
	return cloning.result;
}
