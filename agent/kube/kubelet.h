/* The kubelet that runs on this machine, if one does. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

struct cw_kubelet {
	pid_t pid;     /* 0 unless it was found running */
	char **argv;   /* of the running kubelet, else from its distribution's files, else NULL */
	char root[32]; /* its root directory, as we can reach it */
	char directory[PATH_MAX]; /* where it keeps its state, likewise */
	char checkpoint[PATH_MAX + 32];
	const char *unseen_flags; /* where it may have been given more than `argv`, or NULL */
};

/* `directory` is what the operator said, or NULL. Fails only for want of memory. */
int cw_kubelet_find(const char *directory, struct cw_kubelet *kubelet);
void cw_kubelet_clear(struct cw_kubelet *kubelet);

/* Whether this is a Kubernetes node, even one whose kubelet is down. */
bool cw_kubelet_is_present(const struct cw_kubelet *kubelet);

/* Whether the process that was found is still there. */
bool cw_kubelet_is_running(const struct cw_kubelet *kubelet);
