/* The threads and the processes in a cgroup and below it. */
#pragma once

#include <sys/types.h>

/* A result other than 0 ends the walk and is its result. */
typedef int cw_task_visitor(pid_t id, void *context);

int cw_cgroup_each_thread(int dir_fd, cw_task_visitor *visit, void *context);
int cw_cgroup_each_process(int dir_fd, cw_task_visitor *visit, void *context);

/* Only the cgroup's own threads, without its descendants'. An unreadable list counts as empty. */
int cw_cgroup_each_own_thread(int dir_fd, cw_task_visitor *visit, void *context);
