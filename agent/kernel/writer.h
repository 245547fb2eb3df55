/* Puts a name to the pid that wrote a cgroup file, whether or not the process still lives. */
#pragma once

#include "kernel/bpf.h"

/* What is not known for certain is 0 or empty. */
struct cw_writer {
	pid_t pid;
	char command[CW_ABI_COMMAND_SIZE];
	char cgroup[CW_CGROUP_PATH_SIZE];
};

/* `written_by_ns`, from cw_now(), rules out a later process that was given the same pid. */
struct cw_writer cw_writer_identify(struct cw_bpf *bpf, pid_t pid, uint64_t written_by_ns);
