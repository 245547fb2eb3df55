/* Keeps the checkpoint in step with the ledger, through a full or failing disk. */
#pragma once

#include "base/retry.h"
#include "policy/ledger.h"

struct cw_saver {
	/* Set these, and zero the rest. */
	struct cw_ledger *ledger;
	const char *directory;
	int dir_fd;

	struct cw_retry retry;
	uint64_t errors;
};

/*
 * Reads the last agent's checkpoint, and with `restore` fills the ledger from it. Fails only if the
 * file must not be overwritten. A damaged file, or an assignment that no longer fits, is set aside
 * with a warning.
 */
int cw_saver_start(struct cw_saver *saver, struct event_base *base, bool restore,
		   struct cw_error *error);
void cw_saver_stop(struct cw_saver *saver);

/* A failure is logged, counted and tried again. */
void cw_saver_save(struct cw_saver *saver);
void cw_saver_save_if_missing(struct cw_saver *saver);
