#include "settings/watch.h"

#include "base/clock.h"

/* A search reads the name of every process. */
#define SEARCH_INTERVAL_NS (5 * CW_SECOND)
/* A kubelet that has never been seen is unlikely to come. */
#define LONGEST_SEARCH_INTERVAL_NS (80 * CW_SECOND)

static const struct cw_kubelet *latest(const struct cw_settings_watch *watch)
{
	return watch->later.argv ? &watch->later : &watch->settings->kubelet;
}

/*
 * Once a kubelet process has been seen, only another process replaces it. A guess from the
 * distribution's files would lack the flags that kubelet is about to come back with.
 */
static void search(struct cw_settings_watch *watch)
{
	CW_AUTO(cw_kubelet_clear) struct cw_kubelet found = { 0 };

	if (cw_now() - watch->searched_ns <
	    (latest(watch)->pid ? SEARCH_INTERVAL_NS : watch->backoff.last_ns))
		return;
	(void)cw_backoff_next(&watch->backoff);
	watch->searched_ns = cw_now();
	if (cw_kubelet_find(watch->settings->kubelet_dir, &found) == 0 && found.argv &&
	    (found.pid || !latest(watch)->pid))
		found = CW_TAKE(watch->later, found);
}

const struct cw_kubelet *cw_settings_watch_poll(struct cw_settings_watch *watch)
{
	const struct cw_node_settings *settings = watch->settings;
	const struct cw_kubelet *kubelet;
	uint32_t digest;

	if (settings->has_other_flags)
		return NULL;
	if (settings->watches_pods && !cw_kubelet_is_running(latest(watch)))
		search(watch);
	kubelet = latest(watch);
	/* Kubelet's files may be reachable only through its process. */
	if (kubelet->pid && !cw_kubelet_is_running(kubelet))
		return NULL;

	digest = cw_settings_digest(settings->flags, kubelet->argv, kubelet->root);
	if (CW_TAKE(watch->seen, digest) != digest || !digest)
		return NULL;
	return CW_TAKE(watch->told, digest) == digest ? NULL : kubelet;
}

void cw_settings_watch_start(struct cw_settings_watch *watch,
			     const struct cw_node_settings *settings)
{
	*watch = (struct cw_settings_watch){
		.settings = settings,
		.searched_ns = cw_now(),
		.backoff = { SEARCH_INTERVAL_NS, LONGEST_SEARCH_INTERVAL_NS, SEARCH_INTERVAL_NS },
		/* The bad settings may have been fixed already, so report a change at once. */
		.told = settings->record ? 0 : settings->digest,
	};
	cw_setting_flags_recall(settings->flags, NULL);
}

void cw_settings_watch_stop(struct cw_settings_watch *watch)
{
	cw_kubelet_clear(&watch->later);
}
