#include "cgroup/device_filter.h"

#include <bpf/bpf.h>
#include <string.h>

#include "base/cleanup.h"

#define SYSTEMD_PROGRAM "sd_devices"
/* The kernel's limit for one cgroup. */
#define MAX_PROGRAMS 64

/* Returns a descriptor for systemd's program, or -errno; -ENOENT if it is not attached. */
static int open_systemds(int dir_fd)
{
	__u32 ids[MAX_PROGRAMS], count = MAX_PROGRAMS;
	int r = bpf_prog_query(dir_fd, BPF_CGROUP_DEVICE, 0, NULL, ids, &count);

	for (__u32 i = 0; r == 0 && i < count; i++) {
		CW_AUTO_CLOSE int fd = bpf_prog_get_fd_by_id(ids[i]);
		struct bpf_prog_info info = { 0 };
		__u32 size = sizeof(info);

		r = fd < 0 ? fd : bpf_obj_get_info_by_fd(fd, &info, &size);
		if (r == 0 && strcmp(info.name, SYSTEMD_PROGRAM) == 0)
			return CW_TAKE_FD(fd);
		/* It was replaced under us. */
		if (r == -ENOENT)
			r = -EAGAIN;
	}
	return r < 0 ? r : -ENOENT;
}

bool cw_device_filter_is_systemds(int dir_fd)
{
	CW_AUTO_CLOSE int fd = open_systemds(dir_fd);

	/* In doubt, a filter stays. */
	return fd != -ENOENT;
}

void cw_device_filter_drop_systemds(int dir_fd)
{
	CW_AUTO_CLOSE int fd = open_systemds(dir_fd);

	if (fd >= 0)
		(void)bpf_prog_detach2(fd, dir_fd, BPF_CGROUP_DEVICE);
}
