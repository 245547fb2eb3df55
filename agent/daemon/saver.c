#include "daemon/saver.h"

#include <string.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/log.h"
#include "daemon/checkpoint.h"

/* The next agent would trust a stale checkpoint, so the retries never slow down. */
#define BACKOFF CW_BACKOFF(CW_SECOND, CW_SECOND)

void cw_saver_save(struct cw_saver *saver)
{
	struct cw_checkpoint checkpoint;
	int r;

	checkpoint.assignments =
		(struct cw_assignment *)cw_ledger_assignments(saver->ledger, &checkpoint.count);
	r = cw_checkpoint_save(saver->dir_fd, &checkpoint);
	saver->errors += r < 0;
	if (r == 0)
		(void)cw_retry_succeeded(&saver->retry);
	else if (cw_retry_failed(&saver->retry))
		cw_log_warning("cannot save %s/" CW_CHECKPOINT_FILE ": %s; will keep trying",
			       saver->directory, strerror(-r));
}

void cw_saver_save_if_missing(struct cw_saver *saver)
{
	if (!saver->retry.is_failing && faccessat(saver->dir_fd, CW_CHECKPOINT_FILE, F_OK, 0) < 0)
		cw_saver_save(saver);
}

static CW_CALLBACK(save_again, saver)
{
	cw_saver_save(saver);
}

static void restore_assignments(struct cw_saver *saver, const struct cw_checkpoint *checkpoint)
{
	const char *copy = NULL;
	struct cw_error error;

	for (size_t i = 0; i < checkpoint->count; i++) {
		const struct cw_assignment *each = &checkpoint->assignments[i];
		struct cw_assignment online = *each;
		/* The container keeps its online CPUs, and gets others for the offline ones. */
		bool has_any = cw_ledger_trim(saver->ledger, &online);

		if (cw_ledger_keep(saver->ledger, has_any ? &online : each, &error) == 0)
			continue;
		copy = copy ?: cw_checkpoint_keep_copy(saver->dir_fd);
		cw_log_warning("container %s of pod %s cannot keep CPUs %s: %s; it will be placed "
			       "anew, and the old checkpoint is kept as %s",
			       each->container, each->pod_uid, CW_CPULIST(&each->cpus),
			       error.message, copy);
	}
}

int cw_saver_start(struct cw_saver *saver, struct event_base *base, bool restore,
		   struct cw_error *error)
{
	CW_AUTO(cw_checkpoint_clear) struct cw_checkpoint checkpoint = { 0 };
	int r = cw_checkpoint_load(saver->dir_fd, &checkpoint, error);

	if (r == -EBADMSG) {
		const char *copy = cw_checkpoint_keep_copy(saver->dir_fd);

		cw_log_warning("%s/%s is damaged (%s); it is kept as %s, and the ledger is rebuilt "
			       "from what is running",
			       saver->directory, CW_CHECKPOINT_FILE, error->message, copy);
	} else if (r < 0 && r != -ENOENT) {
		return cw_fail(error, r, "cannot use %s/" CW_CHECKPOINT_FILE ": %s",
			       saver->directory, error->message);
	}
	if (restore)
		restore_assignments(saver, &checkpoint);
	r = cw_retry_init(&saver->retry, base, BACKOFF, save_again, saver);
	return r < 0 ? cw_fail_oom(error) : 0;
}

void cw_saver_stop(struct cw_saver *saver)
{
	cw_retry_clear(&saver->retry);
}
