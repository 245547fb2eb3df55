/* The agent's state directory: its lock, and the checkpoint of the ledger. */
#pragma once

#include "policy/ledger.h"

#define CW_CHECKPOINT_FILE "checkpoint.json"
#define CW_PAUSE_FILE "paused"
#define CW_ANNOTATION_PAUSE_FILE "paused-by-annotation"

struct cw_checkpoint {
	struct cw_assignment *assignments;
	size_t count;
};

/* Opens the directory and locks it. Returns the descriptor; -EBUSY if another agent has it. */
int cw_state_dir_lock(const char *path, struct cw_error *error);

/* Removes our files, and then the directory if it is empty. */
void cw_state_dir_remove(int dir_fd, const char *path);

int cw_checkpoint_save(int dir_fd, const struct cw_checkpoint *checkpoint);

/*
 * Returns -ENOENT if there is none, -EBADMSG if it is damaged, and -EPROTONOSUPPORT if a newer
 * release wrote it.
 */
int cw_checkpoint_load(int dir_fd, struct cw_checkpoint *checkpoint, struct cw_error *error);
void cw_checkpoint_clear(struct cw_checkpoint *checkpoint);

/* Keeps a copy of a checkpoint that could not be used whole, under the name that it returns. */
const char *cw_checkpoint_keep_copy(int dir_fd);

/* The CPUs that have owners by the checkpoint there; none if it cannot be read. */
struct cw_cpuset cw_checkpoint_peek(const char *state_dir);
