/* Notes the cpuset that a container would have without us, for `unpin` and `uninstall`. */
#pragma once

#include "enforce/state.h"

/* Call this after each read of the cpuset, and before writing it. */
void cw_original_note(struct cw_container *container, const struct cw_kernel_cpus *found);

/* Call it after each write of ours. */
void cw_original_note_own_write(struct cw_container *container, struct cw_original *original,
				const struct cw_cpuset *cpus);

/* Call this for each write by another process, even one that left the CPUs unchanged. */
void cw_original_note_write(struct cw_container *container, enum cw_file_id file, pid_t writer);
