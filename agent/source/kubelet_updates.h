/*
 * Tells whether kubelet has replaced its checkpoint, so that the real-time thread need not wait for
 * a disk to find out.
 */
#pragma once

#include <stdint.h>

#include "base/file.h"
#include "kube/kubelet.h"

struct cw_kubelet_updates {
	const struct cw_kubelet *kubelet;
	int inotify_fd; /* readable when there may be an update; -errno if nothing is watched */
	_Atomic bool is_watching;
	_Atomic bool is_taking;
	_Atomic uint64_t latest; /* a digest of the stamp that was last taken */
};

#define CW_KUBELET_UPDATES_OFF ((struct cw_kubelet_updates){ .inotify_fd = -EBADF })

void cw_kubelet_updates_start(struct cw_kubelet_updates *updates, const struct cw_kubelet *kubelet);
void cw_kubelet_updates_stop(struct cw_kubelet_updates *updates);

/* For the main thread. Returns the checkpoint's stamp. */
struct cw_file_stamp cw_kubelet_updates_take(struct cw_kubelet_updates *updates);

/* For any thread. It goes to the disk only if there is no watch. */
bool cw_kubelet_has_update(const struct cw_kubelet_updates *updates,
			   const struct cw_file_stamp *since);
