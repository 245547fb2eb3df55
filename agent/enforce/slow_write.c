#include "enforce/slow_write.h"

#include <fcntl.h>

static void run(struct cw_job *job)
{
	struct cw_slow_write *slow = cw_container_of(job, struct cw_slow_write, job);

	slow->result = slow->write(slow->dir_fd, slow->fd, &slow->list);
}

static void discard(struct cw_job *job)
{
	struct cw_slow_write *slow = cw_container_of(job, struct cw_slow_write, job);

	slow->is_done = true;
	cw_slow_write_free(&slow);
}

int cw_slow_write_begin(struct cw_container *container, struct cw_look *look, int dir_fd, int fd,
			const struct cw_cpuset *list)
{
	CW_AUTO(cw_slow_write_free) struct cw_slow_write *slow = malloc(sizeof(*slow));

	if (!slow)
		return -ENOMEM;
	*slow = (struct cw_slow_write){
		.job = { .run = run, .discard = discard },
		.dir_fd = fcntl(dir_fd, F_DUPFD_CLOEXEC, 0),
		.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0),
		.list = *list,
		.container = container,
	};
	if (slow->dir_fd < 0 || slow->fd < 0)
		return cw_errno();
	container->drift[look->property].slow = CW_TAKE_PTR(slow);
	return -EINPROGRESS;
}

bool cw_slow_write_take_result(struct cw_look *look, int *result)
{
	*result = look->slow_result;
	return CW_TAKE(look->has_slow_result, false);
}

void cw_slow_write_free(struct cw_slow_write **pointer)
{
	struct cw_slow_write *slow = CW_TAKE_PTR(*pointer);

	if (!slow)
		return;
	slow->container = NULL;
	if (slow->is_posted && !slow->is_done)
		return;
	cw_close(&slow->dir_fd);
	cw_close(&slow->fd);
	free(slow);
}
