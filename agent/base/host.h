/* The host, as seen from the host itself or from a privileged pod that shares its PID namespace. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"

/* Fails unless we are root in the host's PID namespace, whose ids BPF reports. */
int cw_host_check_access(struct cw_error *error);

/*
 * In a container, joins the host's cgroup namespace and has cw_host_path() lead to the host's
 * files. Call it before any thread starts.
 */
int cw_host_enter(struct cw_error *error);

/* What to put in front of an absolute path of the host's; empty outside a container. */
const char *cw_host_root(void);

/*
 * The path to a file of the host, for cw_file_open() and the readers that are built on it. The
 * string lasts to the end of the enclosing block.
 */
#define CW_HOST_PATH(path) cw_host_path((char[PATH_MAX]){ "" }, path)
const char *cw_host_path(char buffer[PATH_MAX], const char *path);

bool cw_host_shares_namespace(pid_t pid, const char *kind);

/*
 * Whether this process's name and arguments can be trusted because root chose them: root started
 * the program, it still runs as root, and it is in our user and PID namespaces.
 */
bool cw_host_process_is_roots(pid_t pid);
