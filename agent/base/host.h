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

/* For cw_file_open() and its users. Lasts to the end of the enclosing block. */
#define CW_HOST_PATH(path) cw_host_path((char[PATH_MAX]){ "" }, path)
const char *cw_host_path(char buffer[PATH_MAX], const char *path);

bool cw_host_shares_namespace(pid_t pid, const char *kind);

/*
 * Whether root chose what this process is called and what its arguments are: root started its
 * program, it is root still, and it is in our user and PID namespaces.
 */
bool cw_host_process_is_roots(pid_t pid);
