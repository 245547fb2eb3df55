#include "kernel/task_records.h"

#include <bpf/bpf.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/process.h"
#include "cpuwarden/abi.h"

#define COMMON_SIZE offsetof(struct cw_task_entry, mover_pid)

void cw_task_records_copy(int from_fd, int to_fd)
{
	CW_AUTO_CLOSEDIR DIR *proc = opendir("/proc");
	CW_AUTO_FREE void *theirs = NULL;
	struct bpf_map_info map = { 0 };

	if (bpf_obj_get_info_by_fd(from_fd, &map, &(__u32){ sizeof(map) }) < 0 ||
	    map.type != BPF_MAP_TYPE_TASK_STORAGE || map.value_size < COMMON_SIZE)
		return;
	theirs = malloc(map.value_size);

	for (pid_t pid; theirs && (pid = cw_process_next(proc));) {
		CW_AUTO_CLOSE int pidfd = cw_process_open(pid);
		struct cw_task_entry ours = { 0 };

		if (pidfd < 0 || bpf_map_lookup_elem(from_fd, &pidfd, theirs) < 0)
			continue;
		memcpy(&ours, theirs, COMMON_SIZE);
		(void)bpf_map_update_elem(to_fd, &pidfd, &ours, BPF_NOEXIST);
	}
}
